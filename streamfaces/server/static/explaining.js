// How one face of a replay was decided, as text and charts.

import { $, make, post, setText } from "./common.js";

const dialog = $("explaining");
let awaited = null; // the face to explain, until its frame is shown

export async function explainFace({ track, position }) {
  await post("seek", { position, play: false });
  awaited = { position, track };
}

// At the frame in which the visit's face was last seen.
export const explainVisit = ({ face: [position, track] }) => explainFace({ position, track });

export async function showExplanation({ position, wanted }) {
  if (!awaited || position !== awaited.position || wanted !== position) return;
  const face = awaited;
  awaited = null;
  show(await post("explain", face));
}

function show(decision) {
  const { pictures, closest, votes, vote, threshold, full_scale } = decision;
  const at = (className, score) => {
    const element = make("span", { className, title: score.toFixed(3) });
    element.style.setProperty("--share", `${(100 * Math.max(score, 0)) / full_scale}%`);
    return element;
  };
  const bar = (score, needed) => at(score >= needed ? "score enough" : "score", score);
  const figure = ({ title, image }) => make("figure", {}, make("img", { src: image, alt: "" }), make("figcaption", {}, title));
  const person = ({ name, portrait, opinions, score, threshold }) =>
    make(
      "li",
      {},
      make("img", { src: portrait, alt: "" }),
      make("span", { className: "words" }, make("bdi", {}, name), make("small", {}, opinions)),
      make("span", { className: "bar", role: "img", ariaLabel: `Needs ${threshold.toFixed(3)}` }, bar(score, threshold), at("threshold", threshold)),
      make("span", {}, score.toFixed(3)),
    );
  const chart = () =>
    make(
      "div",
      { className: "votes", role: "img", ariaLabel: `Scores from ${Math.min(...votes).toFixed(2)} to ${Math.max(...votes).toFixed(2)}` },
      ...votes.map((score) => bar(score, threshold)),
      at("threshold", threshold),
      at("vote", vote),
    );
  setText($("explaining-title"), decision.headline);
  $("explaining-title").className = decision.outcome;
  $("explanation").replaceChildren(
    make("p", {}, `${decision.place}. ${decision.note}`),
    make("div", { className: "pictures" }, ...pictures.map(figure)),
    make("h3", {}, decision.closest_title),
    make("ul", {}, ...closest.map(person)),
    make("h3", {}, decision.votes_title),
    ...(votes.length ? [chart()] : []),
  );
  setText(dialog.querySelector(".error"), "");
  dialog.showModal();
  dialog.scrollTop = 0;
}
