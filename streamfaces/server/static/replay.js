// Play, pause, step and seek, and what must be said about a rerun.

import { $, clock, isolated, make, post, setText } from "./common.js";

let active = false;
let playing = false;
let drag = null; // while the slider is held: whether to play on afterwards
let unsent = null; // the slider's latest request, while an earlier one is on its way
let sending = false;
let drawnMarks = "";

export function showTransport(state) {
  active = true;
  playing = state.playing;
  $("transport").hidden = false;
  setText($("play"), state.playing ? "Pause" : "Play");
  if (!drag && !sending) Object.assign($("seek"), { min: state.start, max: state.stop - 1, value: state.wanted });
  const [day, time] = [state.clock.slice(0, 10), state.clock.slice(11, 19)];
  setText($("place"), `${day} ${time} · ${clock(state.time)} / ${clock(state.last_time)} · frame ${state.frame}`);
  setText($("caution"), state.caution ?? "");
  setText($("ending"), state.ending ?? "");
  const changes = state.changed_names.map(([then, now]) => `${isolated(now)} was recorded as ${isolated(then)}`);
  setText($("changed"), changes.length ? `In this frame, ${changes.join(", and ")}.` : "");
  showMarks(state.marks);
}

function showMarks(marks) {
  if (JSON.stringify(marks) === drawnMarks) return;
  drawnMarks = JSON.stringify(marks);
  const mark = (className, from, to) => {
    const element = make("span", { className });
    element.style.left = `${100 * from}%`;
    if (to) element.style.width = `${100 * (to - from)}%`;
    return element;
  };
  const visits = marks.visits.map(([from, to]) => mark("visit", from, to));
  $("marks").replaceChildren(...visits, ...marks.gaps.map((at) => mark("gap", at)));
}

// One request at a time, so that the last position is the one that counts.
async function seek(play) {
  unsent = { position: $("seek").valueAsNumber, play };
  if (sending) return;
  sending = true;
  try {
    while (unsent) {
      const request = unsent;
      unsent = null;
      await post("seek", request);
    }
  } finally {
    sending = false;
  }
}

function release() {
  if (drag) seek(drag.playOn);
  drag = null;
}

const toggle = () => post("toggle");
const step = (frames) => post("step", { frames });

$("play").onclick = toggle;
$("back").onclick = () => step(-1);
$("forward").onclick = () => step(1);
$("seek").oninput = () => seek(playing && !drag);
$("seek").onpointerdown = () => (drag = { playOn: playing });
$("seek").onpointerup = $("seek").onpointercancel = release;

addEventListener("keydown", (event) => {
  if (!active || event.target.closest("#find") || event.altKey || event.ctrlKey || event.metaKey) return;
  const dialog = document.querySelector("dialog[open]");
  const frames = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === " ") {
    dialog?.close();
    if (!event.repeat) toggle();
  } else if (frames && !dialog) step(frames * (event.shiftKey ? 30 : 1));
  else return;
  event.preventDefault();
});
// Some browsers press the focused button when Space comes up.
addEventListener("keyup", (event) => active && event.key === " " && event.preventDefault());
