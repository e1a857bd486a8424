// One person's dialog: their samples, renaming, merging and forgetting.

import { $, counted, focusFirst, get, isolated, make, post, sampleAddress, setError, setText, sync, toast } from "./common.js";
import { namePhotos } from "./naming.js";
import { samplesOf } from "./question.js";

const ARMED_AFTER = 500; // ms, so that no hasty second press confirms
const dialog = $("person");
let editable = false;
let person = null;
let listed = []; // samples in the order in which they are shown; a removed one keeps its place
let removed = new Map(); // each of those with the number that undoes its removal
let turn = Promise.resolve();
let arming;

export async function openPerson(id, mayEdit) {
  const found = await get("person", { id });
  if (!found) return toast("That person has just been forgotten.");
  [editable, person, listed, removed] = [mayEdit, found, [], new Map()];
  $("new-name").value = person.name;
  for (const line of ["person-news", "person-error"]) setText($(line), "");
  $("samples").replaceChildren();
  show();
  stopAsking();
  dialog.showModal();
}

// Takes in what has been edited elsewhere.
export function refreshPerson() {
  if (dialog.open) inTurn(reload);
}

// Edits and reloads run one after the other, so that none is dropped or overtaken.
function inTurn(work) {
  turn = turn.then(work).catch((error) => (dialog.open ? setError($("person-error"), error.message) : toast(error.message)));
}

function edit(change) {
  setError($("person-error"), "");
  inTurn(change);
}

async function reload() {
  const before = person;
  const now = dialog.open && (await get("person", { id: before.id }));
  if (!dialog.open || person !== before) return;
  if (!now) return showGone();
  person = now;
  if (now.name !== before.name) {
    const verb = now.id === before.id ? "renamed to" : "merged into";
    setText($("person-news"), `${isolated(before.name)} has been ${verb} ${isolated(now.name)} elsewhere.`);
    if ($("new-name").value === before.name) $("new-name").value = now.name;
    stopAsking();
  }
  show();
}

function showGone() {
  setText($("person-news"), `${isolated(person.name)} has been forgotten elsewhere.`);
  for (const id of ["person-note", "samples"]) $(id).replaceChildren();
  $("renaming").hidden = $("confirming").hidden = true;
  dialog.querySelector(".closes").focus();
}

function show() {
  setText($("person-name"), person.name);
  const advice = editable ? " Remove any that show someone else." : "";
  setText($("person-note"), `Known from ${counted(person.samples.length, "sample")}.${advice}`);
  listed = [...new Set([...listed, ...person.samples])].filter((id) => person.samples.includes(id) || removed.has(id));
  const create = (id) => {
    const picture = make("img", { src: sampleAddress(person.name, id), alt: "Sample" });
    return make("li", {}, picture, ...(editable ? [make("button")] : []));
  };
  sync($("samples"), listed, (id) => id, create, (item, id) => {
    if (!editable) return;
    const gone = removed.has(id);
    item.className = gone ? "removed" : "";
    setText(item.lastChild, gone ? "Undo" : "×");
    item.lastChild.ariaLabel = `${gone ? "Restore" : "Remove"} sample ${listed.indexOf(id) + 1}`;
    item.lastChild.onclick = () => edit(() => (gone ? restore(id) : remove(id)));
  });
}

async function remove(sample) {
  if (removed.has(sample)) return;
  if (person.samples.length === 1) return askToForget("That is the last sample. ");
  removed.set(sample, (await post("remove_sample", { name: person.name, sample })).undo);
  await reload();
}

async function restore(sample) {
  if (!removed.has(sample)) return;
  await post("undo", { number: removed.get(sample) });
  removed.delete(sample);
  await reload();
}

function ask({ text, faces = [], no, yes, change }) {
  setText($("confirming-text"), text);
  $("confirming-faces").replaceChildren(...faces);
  setText($("keep"), no);
  setText($("confirm"), yes);
  $("confirm").onclick = () => edit(() => dialog.open && change());
  $("confirm").disabled = true;
  clearTimeout(arming);
  arming = setTimeout(() => ($("confirm").disabled = false), ARMED_AFTER);
  $("renaming").hidden = true;
  $("confirming").hidden = false;
  $("keep").focus();
}

function stopAsking() {
  const hadFocus = $("confirming").contains(document.activeElement);
  $("renaming").hidden = !editable;
  $("confirming").hidden = true;
  if (hadFocus) $("new-name").focus();
}

function finish(text, undo) {
  dialog.close();
  toast(text, undo);
}

function askToForget(reason = "") {
  ask({
    text: `${reason}This deletes the name, every sample and their visits in the history, and cannot be undone. Recordings are not changed.`,
    no: "Keep",
    yes: "Forget for good",
    change: async () => {
      await post("forget", { name: person.name });
      finish(`Forgot ${isolated(person.name)}.`);
    },
  });
}

function askToMerge(other) {
  const [name, into] = [isolated(person.name), isolated(other.name)];
  ask({
    text: `${into} is enrolled already, and is shown below. If ${name} is the same person, merge the two.`,
    faces: samplesOf(other),
    no: "Choose another name",
    yes: "Merge",
    change: async () => {
      const { undo } = await post("merge", { name: person.name, into: other.name });
      finish(`Merged ${name} into ${into}.`, undo);
    },
  });
}

$("renaming").onsubmit = (event) => {
  event.preventDefault();
  edit(async () => {
    if (!dialog.open) return;
    const { taken, name, undo } = await post("rename", { old: person.name, new: $("new-name").value });
    if (taken) askToMerge(taken);
    else finish(`Renamed ${isolated(person.name)} to ${isolated(name)}.`, undo);
  });
};

// The row that opened it may have been replaced by then.
dialog.onclose = () => document.activeElement.closest("main") || focusFirst($("people").querySelector("button"), $("viewer"));
$("forget").onclick = () => askToForget();
$("keep").onclick = stopAsking;
$("add-photos").onclick = () => namePhotos(person.name);
