// Pause, step and seek, and the explanation of one decision.

import { $, address, isolated, post, setText } from "./common.js";

let state = null;
let moving = false; // the slider, by hand

export function showTransport(next) {
  state = next;
  $("transport").hidden = false;
  setText($("play"), state.playing ? "Pause" : "Play");
  if (!moving) Object.assign($("seek"), { min: state.start, max: state.stop - 1, value: state.wanted });
  setText($("place"), `${clock(state.time)} / ${clock(state.times[1])} · frame ${state.frame}`);
}

export async function explainFace({ track, name, position }) {
  const { frame } = state;
  await post("pause");
  await post("seek", { position });
  const picture = $("explanation");
  setText($("explaining-title"), `Why ${name ? isolated(name) : "no name"}, in frame ${frame}?`);
  setText($("explaining-note"), "Drawing…");
  picture.hidden = true;
  picture.onload = () => {
    picture.hidden = false;
    setText($("explaining-note"), "");
  };
  picture.onerror = () => setText($("explaining-note"), "This face is not in this frame. Step to one that shows it.");
  picture.src = address("explanation", { position, track });
  $("explaining").showModal();
}

function clock(seconds) {
  const tenths = Math.floor(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const toggle = () => post(state.playing ? "pause" : "play");
const step = (frames) => post("step", { frames });

$("play").onclick = toggle;
$("back").onclick = () => step(-1);
$("forward").onclick = () => step(1);
$("seek").oninput = () => (moving = true);
$("seek").onchange = () => post("seek", { position: $("seek").valueAsNumber }).finally(() => (moving = false));
$("seek").addEventListener("pointerup", () => (moving = false));

addEventListener("keydown", (event) => {
  const elsewhere = event.target.closest("dialog, #find") || event.altKey || event.ctrlKey || event.metaKey;
  if (!state || elsewhere) return;
  const frames = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (frames) step(frames * (event.shiftKey ? 30 : 1));
  else if (event.key === " " && !event.target.closest("button")) toggle();
  else return;
  event.preventDefault();
});
