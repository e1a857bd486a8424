// Hands each state to the parts of the page, and says how the program is doing.

import { showBasis } from "./basis.js";
import { showCameras } from "./cameras.js";
import { $, address, counted, get, post, setText, showError } from "./common.js";
import { connect } from "./connection.js";
import { explainFace, explainVisit, showExplanation } from "./explaining.js";
import { nameFace, nameVisit, showNaming } from "./naming.js";
import { showGallery } from "./people.js";
import { showTransport } from "./replay.js";
import { clearScene, showFaces, showPicture, showVisits } from "./scene.js";

// The word at the top, and what is written across the picture.
const STATUS = {
  waiting: ["Starting", "Waiting for the first frame…"],
  live: ["Live", ""],
  file: ["Playing a file", ""],
  finished: ["End of the file", ""],
  replay: ["Replay", ""],
  review: ["No camera", ""],
  stalled: ["No signal", "No frames arrive. Waiting for the source…"],
  silent: ["Not responding", "streamfaces does not answer. It may be suspended or busy. Still waiting…"],
  reconnecting: ["Reconnecting", "The connection was lost. Trying again…"],
  gone: ["Not reachable", "streamfaces did not end in order. It was killed, or the way to it is cut. Still trying…"],
  stopped: ["Stopped", "streamfaces was stopped. Run it again for a new link."],
  away: ["Stopped", "streamfaces was stopped. This page goes on when it is back."],
  failed: ["Failed", "streamfaces ended with an error: "],
};
let people = null;

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showError(event.reason.message);
});

connect({ onPicture: showPicture, onState: show, onTrouble: showAbsence, onStop: stop });
get("layout").then(({ camera, cameras, login, scripts }) => {
  if (cameras > 1) showCameras(camera);
  $("log-out").hidden = !login;
  for (const script of scripts) import(`./${script}`);
});
$("log-out").onclick = () => post("logout").then(() => location.replace(address("login")));

function setStatus(mode, detail = "") {
  document.body.dataset.mode = mode;
  setText($("status"), STATUS[mode][0]);
  setText($("notice"), STATUS[mode][1] + detail);
}

// The last picture and its figures must not pass for the present.
function showAbsence(mode, detail) {
  setStatus(mode, detail);
  for (const id of ["rate", "delay", "hint"]) setText($(id), "");
  clearScene();
}

function stop(error) {
  // With a login the address stays the same, so the page waits for the service to come back.
  if (!$("log-out").hidden) return reloadWhenBack(error);
  showAbsence(error ? "failed" : "stopped", error ?? "");
  for (const button of document.querySelectorAll("button:not(.closes), #seek")) button.disabled = true;
}

function reloadWhenBack(error) {
  showAbsence(error ? "failed" : "away", error ?? "");
  setInterval(() => get("layout").then(() => location.reload(), () => {}), 2000);
}

function show(state) {
  if (!state.mode) return setStatus("waiting");
  const replay = state.mode === "replay";
  const mode = state.stalled && state.mode === "live" ? "stalled" : state.mode;
  const moving = ["live", "file"].includes(mode) || state.playing;
  setStatus(mode, replay ? seeking(state) : mode === "stalled" && state.problem ? `\n${state.problem}` : "");
  document.body.classList.toggle("no-camera", mode === "review");
  setText($("source"), replay ? state.recording : (state.source ?? ""));
  setText($("rate"), moving && state.rate ? `${Math.round(state.rate)} frames/s` : "");
  setText($("delay"), mode === "live" && state.delay ? `${Math.ceil(state.delay * 1000)} ms delay` : "");
  setText($("unready"), state.unready ?? "");
  setText($("hint"), hint(state));
  const shown = mode === "stalled" ? { ...state, faces: [] } : state;
  showFaces(shown, replay ? explainFace : nameFace);
  showVisits(shown, replay ? explainVisit : nameVisit);
  for (const part of replay ? [showTransport, showExplanation] : [showNaming]) part(state);
  if (state.new_gallery) showGallery(!replay).then((total) => (people = total));
  if (state.new_basis) showBasis();
  dispatchEvent(new CustomEvent("state", { detail: state }));
}

function seeking({ frames_to_run }) {
  return frames_to_run > 30 ? `Seeking… ${counted(frames_to_run, "frame")} to go.` : "";
}

function hint({ mode, faces }) {
  if (mode === "replay") return "Click a face to see how it was decided. Space plays and pauses, ← and → step.";
  if (mode === "finished") return "The file has ended. Its faces can be named for as long as this page is open.";
  if (people !== 0) return "Click an unknown face to name it, or a named one to correct it.";
  if (faces.length) return "Nobody is enrolled yet. Click a face and type a name.";
  return "Nobody is enrolled yet. When a face comes into view, click it and type a name.";
}
