// The stream of pictures and states. The next is asked for once this one is on screen, so a hidden tab asks for none.

import { showBasis } from "./basis.js";
import { $, setText, toast } from "./common.js";
import { nameFace, showNaming } from "./naming.js";
import { showGallery } from "./people.js";
import { explainFace, showTransport } from "./replay.js";
import { showFaces, showPicture, showVisits } from "./scene.js";

const STATUS = { live: "Live", file: "Playing a file", replay: "Replay" };
const socket = new WebSocket(new URL("stream", location.href.replace(/^http/, "ws")));
let picture = null;
let people = null;

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message);
});

socket.onopen = () => socket.send("next");

socket.onmessage = async ({ data }) => {
  if (data instanceof Blob) {
    picture = createImageBitmap(data);
    return;
  }
  try {
    if (picture) showPicture(await picture);
    if (socket.readyState === WebSocket.OPEN) show(JSON.parse(data));
  } finally {
    picture = null;
    requestAnimationFrame(() => socket.readyState === WebSocket.OPEN && socket.send("next"));
  }
};

socket.onclose = () => {
  // A camera's last picture must not pass for the present. A file's stays, with its labels.
  const file = document.body.dataset.mode === "file";
  document.body.dataset.mode = "stopped";
  setText($("status"), "Stopped");
  for (const id of ["rate", "delay", "hint", "notice"]) setText($(id), "");
  setText($(file ? "hint" : "notice"), "streamfaces has stopped. Run it again for a new link.");
  if (!file) for (const id of ["faces", "present"]) $(id).replaceChildren();
  for (const control of document.querySelectorAll("main button, main input")) control.disabled = true;
};

function show(state) {
  const replay = state.mode === "replay";
  const choose = replay ? explainFace : nameFace;
  const lost = state.stalled && !replay;
  document.body.dataset.mode = lost ? "stalled" : state.mode;
  setText($("status"), lost ? "No signal" : STATUS[state.mode]);
  setText($("notice"), lost ? "No frames arrive. Waiting for the source…" : state.seeking ? "Seeking…" : "");
  setText($("source"), state.source);
  setText($("rate"), state.rate && state.playing !== false ? `${Math.round(state.rate)} frames/s` : "");
  setText($("delay"), state.delay && state.mode === "live" && !lost ? `${Math.ceil(state.delay * 1000)} ms delay` : "");
  setText($("hint"), hint(state));
  showFaces(state, choose);
  showVisits(state, choose);
  (replay ? showTransport : showNaming)(state);
  if (state.new_gallery) showGallery(!replay).then((total) => (people = total));
  if (state.new_basis) showBasis();
}

function hint({ mode, faces, unready }) {
  if (mode === "replay") return "Click a face to see how it was decided. Space pauses, ← and → step.";
  if (people === 0) {
    if (faces.length) return "Nobody is enrolled yet. Click a face and type a name.";
    return "Nobody is enrolled yet. When a face comes into view, click it and type a name.";
  }
  if (unready) return unready;
  return "Click an unknown face to name it, or a named one to correct it.";
}
