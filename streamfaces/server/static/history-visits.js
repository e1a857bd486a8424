// The dialog with the faces of one group or person: taking a wrong one out, and naming the rest.

import { $, address, counted, get, isolated, make, post, setError, setText, sync, toast } from "./common.js";
import { samplesOf } from "./question.js";

const FACES_AT_ONCE = 60;
let shown = null;

export async function openVisits({ name, group }) {
  shown = { name: name ?? "", group: group ?? 0, count: FACES_AT_ONCE };
  setText($("visits-title"), name ?? `Stranger ${group}`);
  setError($("visits-error"), "");
  $("visit-faces").replaceChildren();
  $("group-naming").reset();
  $("group-naming").hidden = Boolean(name);
  $("group-question").hidden = $("more-faces").hidden = $("taken-out").hidden = true;
  $("visits").showModal();
  if (!name) $("group-name").focus();
  await showVisits();
}

export async function showVisits() {
  const mine = shown;
  if (!$("visits").open) return;
  const { visits, more } = await post("history/visits", mine);
  if (mine !== shown) return;
  sync($("visit-faces"), visits, ({ visit }) => visit, face);
  $("more-faces").hidden = !more;
}

function face({ visit, when, where }) {
  const label = "This is somebody else";
  return make(
    "li",
    { title: where },
    make("img", { src: address("history/face", { visit }), alt: "", loading: "lazy" }),
    make("button", { ariaLabel: `${label}: ${when}`, title: label, onclick: () => takeOut(visit) }, "×"),
    make("small", {}, when),
    make("small", { className: "where" }, make("bdi", {}, where.split(/[\\/]/).pop())),
  );
}

// The dialog covers the toast, so it has an Undo of its own.
async function takeOut(visit) {
  const { undo } = await post("history/take_out", { visit });
  $("taken-out").hidden = false;
  $("put-back").onclick = async () => {
    $("taken-out").hidden = true;
    await post("undo", { number: undo });
    await showVisits();
  };
  await showVisits();
}

async function save(sure) {
  if ($("group-naming").ariaBusy === "true") return;
  const { group } = shown;
  setError($("visits-error"), "");
  $("group-naming").ariaBusy = true;
  const saving = post("history/name", { group, name: $("group-name").value, sure });
  const { question, name, samples, undo } = await saving.finally(() => ($("group-naming").ariaBusy = false));
  if (question) return ask(question);
  if (shown.group === group) $("visits").close();
  toast(`Stranger ${group} is now ${isolated(name)}, who has ${counted(samples, "sample")}.`, undo);
}

function ask({ name, doubt, target }) {
  const who = isolated(name);
  const reason = doubt === "beside" ? `${who} was seen beside this face, or was set apart from it.` : `These faces do not look like ${who}.`;
  setText($("group-question-text"), `${reason} Is it the same person?`);
  $("group-question-faces").replaceChildren(...samplesOf(target));
  $("group-question").hidden = false;
}

function retype() {
  $("group-question").hidden = true;
  $("group-name").select();
}

$("group-naming").onsubmit = (event) => {
  event.preventDefault();
  save(false);
};
$("group-name").oninput = async () => {
  $("group-question").hidden = true;
  const { people } = await get("people", { find: $("group-name").value });
  sync($("known-names"), people, ({ name }) => name, ({ name }) => make("option", { value: name }));
};
$("group-yes").onclick = () => save(true);
$("group-no").onclick = retype;
$("more-faces").onclick = () => {
  shown = { ...shown, count: shown.count + FACES_AT_ONCE };
  showVisits();
};
