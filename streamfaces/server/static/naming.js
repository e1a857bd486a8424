// Naming a face that was clicked. The server holds on to it, and gathers views while the name is typed.

import { $, address, counted, isolated, post, setText, toast } from "./common.js";
import { opinionsOf } from "./scene.js";

let held = null;

export async function nameFace({ track, name, position }) {
  const opener = document.activeElement;
  const key = await post("hold", { track, frame: position });
  close();
  held = { key, opener, track };
  $("naming").reset();
  $("naming-face").removeAttribute("src");
  $("naming-save").disabled = false;
  setText($("naming-title"), name ? `Not ${isolated(name)}? Who is this?` : "Who is this?");
  setText($("naming-error"), "");
  setText($("naming-opinions"), "");
  $("naming").hidden = false;
  $("name").focus();
}

export function showNaming(state) {
  const face = held && state.held[held.key];
  if (!face) return;
  if (face.views && !$("naming-face").src) $("naming-face").src = address("held", { key: held.key });
  $("naming-progress").value = face.progress;
  setText($("naming-views"), counted(face.views, "view"));
  setText($("naming-advice"), advice(face, state.mode));
  const inView = state.faces.find(({ track }) => track === held.track);
  if (inView && !inView.flaw) setText($("naming-opinions"), opinionsOf(inView));
}

function advice({ progress, instruction, in_view, views }, mode) {
  if (progress >= 1) return "That is plenty of views.";
  if (!in_view) return views ? "Out of view, but the face is kept." : "Out of view. Click the face when it is back.";
  return mode === "live" ? `${instruction}.` : "Gathering views of this face.";
}

function close() {
  if (!held) return;
  if ($("naming").contains(document.activeElement)) held.opener?.focus();
  $("naming").hidden = true;
  post("release", { key: held.key });
  held = null;
}

$("naming").onsubmit = async (event) => {
  event.preventDefault();
  const mine = held;
  $("naming-save").disabled = true;
  try {
    toast(`Saved this face as ${isolated(await post("enroll", { key: mine.key, name: $("name").value }))}.`);
    if (held === mine) close();
  } catch (error) {
    if (held !== mine) throw error;
    setText($("naming-error"), error.message);
    $("naming-save").disabled = false;
    $("name").focus();
  }
};

$("naming-cancel").onclick = close;
addEventListener("keydown", (event) => event.key === "Escape" && !event.target.closest("dialog") && close());
