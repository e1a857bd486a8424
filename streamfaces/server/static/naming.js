// Naming a face that was clicked, or the one in some photos. The server holds it, and gathers views meanwhile.

import { $, address, counted, focusFirst, get, isolated, make, post, setError, setText, sync, toast, upload } from "./common.js";
import { showQuestion } from "./question.js";
import { opinionsOf } from "./scene.js";

const SUGGESTIONS = 6;
let held = null;

export const nameFace = ({ track, name, position }) => openWhileAsking(post("hold", { track, frame: position }), name);
export const nameVisit = ({ visit, name }) => openWhileAsking(post("hold_visit", { visit }), name);

// The form does not wait for the server, or the first letters that somebody types would be lost.
async function openWhileAsking(holding, called) {
  const mine = open(holding, called);
  try {
    mine.key = await holding;
  } catch (error) {
    if (held === mine) close();
    throw error;
  }
}

// Opens the file picker. `name` is filled in afterwards.
export function namePhotos(name = "") {
  $("photos").value = "";
  $("photos").onchange = () => $("photos").files.length && readPhotos([...$("photos").files], name);
  $("photos").click();
}

async function readPhotos(files, name) {
  const key = await post("hold_photos");
  document.querySelector("dialog[open]")?.close();
  const mine = Object.assign(open(Promise.resolve(key), null, true), { key });
  $("name").value = name;
  setBusy(true);
  for (const [place, file] of files.entries()) {
    setText($("naming-advice"), `Reading photo ${place + 1} of ${files.length}…`);
    const problem = await upload("photo", { key }, file).then(() => null, (error) => error.message);
    if (held !== mine) return;
    if (problem) $("naming-problems").append(make("li", {}, `${isolated(file.name)}: ${problem}`));
  }
  const usable = files.length - $("naming-problems").children.length;
  setText($("naming-advice"), `${usable} of ${counted(files.length, "photo")} can be used.`);
  setBusy(false);
  if (mine.pressedSave && usable === files.length) save("");
}

// `holding` promises the key under which the server holds the face.
function open(holding, called, photos = false) {
  const opener = $("naming").contains(document.activeElement) ? held.opener : document.activeElement;
  close();
  held = { holding, opener, called: called ?? "", photos };
  $("naming").reset();
  $("naming-face").removeAttribute("src");
  setText($("naming-title"), called ? `Not ${isolated(called)}? Who is this?` : "Who is this?");
  for (const id of ["naming-error", "naming-opinions", "naming-problems", "naming-advice", "suggestions"]) {
    $(id).replaceChildren();
  }
  setQuestion(null);
  setBusy(false);
  $("naming-meter").hidden = photos;
  $("naming").hidden = false;
  $("naming").scrollIntoView({ block: "nearest" });
  $("name").focus();
  return held;
}

export function showNaming(state) {
  const face = held && state.held[held.key];
  if (!face) return;
  if (face.views && !$("naming-face").src) $("naming-face").src = address("held", { key: held.key });
  if (held.photos) return;
  $("naming-progress").value = face.progress;
  setText($("naming-views"), counted(face.views, "view"));
  setText($("naming-advice"), advice(face, state.mode));
  const inView = face.in_view && state.faces.find(({ track }) => track === face.track);
  if (inView && !inView.flaw) setText($("naming-opinions"), opinionsOf(inView));
}

function advice({ progress, instruction, in_view, views }, mode) {
  if (progress >= 1) return "That is plenty of views.";
  if (mode === "finished") return views ? "The file has ended, but the face is kept." : "The file has no clear view of it.";
  if (!in_view) return views ? "Out of view, but the face is kept." : "Out of view. Click the face when it is back.";
  return mode === "live" ? `${instruction}.` : "Gathering views of this face.";
}

function close() {
  if (!held) return;
  const { holding, opener } = held;
  held = null;
  if ($("naming").contains(document.activeElement)) focusFirst(opener, $("viewer"));
  $("naming").hidden = true;
  holding.then((key) => post("release", { key })).catch(() => {}); // the server lets go of old ones by itself
}

// The button keeps the focus, which a disabled one would lose.
function setBusy(busy) {
  held.busy = busy;
  $("naming").ariaBusy = busy;
  setText($("naming-save"), busy ? "Wait…" : "Save");
}

function setQuestion(question) {
  $("question").hidden = !question;
  $("naming-save").hidden = $("suggestions").hidden = Boolean(question);
  if (question) showQuestion(question, (answer) => (answer ? save(answer) : retype()));
}

function retype() {
  setQuestion(null);
  $("name").focus();
  $("name").select();
}

async function save(answer) {
  const mine = held;
  mine.pressedSave = true;
  if (mine.busy) return;
  setBusy(true);
  setError($("naming-error"), "");
  const request = { name: $("name").value, called: mine.called, answer };
  const outcome = await mine.holding.then((key) => post("enroll", { key, ...request })).catch((error) => ({ error }));
  if (mine.cancelled) {
    if (outcome.undo) await post("undo", { number: outcome.undo }); // the cancel came too late for the server
    return toast("Cancelled. Nothing was saved.");
  }
  if (outcome.undo) {
    toast(saved(outcome, mine, answer), outcome.undo);
    if (held === mine) close();
  } else if (held !== mine) {
    toast(`${isolated(request.name)} was not saved, since another face was chosen.`);
  } else {
    setBusy(false);
    if (outcome.error) retype();
    else if (request.name === $("name").value) setQuestion(outcome.question);
    setError($("naming-error"), outcome.error?.message ?? "");
  }
}

function saved({ name, samples }, { called, photos }, answer) {
  if (answer === "misspelt") return `${isolated(called)} is now ${isolated(name)}.`;
  return `Saved ${photos ? "the photos" : "this face"} as ${isolated(name)}, who has ${counted(samples, "sample")}.`;
}

function cancel() {
  if (held) held.cancelled = true;
  close();
}

// From the whole gallery, however large, and whatever accents the names have.
async function suggest() {
  const find = $("name").value;
  const { people } = find.trim() ? await get("people", { find }).catch(() => ({ people: [] })) : { people: [] };
  if (find !== $("name").value) return;
  const choose = (name) => {
    $("name").value = name;
    $("name").focus();
    $("suggestions").replaceChildren();
  };
  const names = people.map((person) => person.name).slice(0, SUGGESTIONS);
  sync($("suggestions"), names, (name) => name, (name) =>
    make("button", { type: "button", dir: "auto", onclick: () => choose(name) }, name),
  );
}

$("naming").onsubmit = (event) => {
  event.preventDefault();
  save("");
};
$("name").oninput = () => {
  setQuestion(null);
  setText($("naming-error"), "");
  suggest();
};
$("naming-cancel").onclick = cancel;
addEventListener("keydown", (event) => event.key === "Escape" && !document.querySelector("dialog[open]") && cancel());
