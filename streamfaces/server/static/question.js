// What is asked before a name is saved that may be a correction or a mistake.

import { $, counted, isolated, make, sampleAddress, setText } from "./common.js";

const SHOWN_SAMPLES = 5;

export function samplesOf({ name, samples }) {
  return samples.slice(0, SHOWN_SAMPLES).map((id) => make("img", { src: sampleAddress(name, id), alt: "" }));
}

// `answer` is called with "misspelt", "other" or "add", or with nothing if another name is to be typed.
export function showQuestion(question, answer) {
  const choice = (value, title, ...details) =>
    make("button", { type: "button", onclick: () => answer(value) }, make("b", {}, title), ...details);
  const { text, choices } = (question.current ? correction : addition)(question, choice);
  setText($("question-text"), text);
  $("answers").replaceChildren(...choices);
  // Not on an answer, so that a second press of Enter chooses none.
  $("question").focus({ preventScroll: true });
  $("question").scrollIntoView({ block: "nearest" });
}

const note = (text) => make("small", {}, text);
const faces = (person) => make("span", { className: "faces" }, ...samplesOf(person));

function doubtOf({ name, doubt }) {
  if (doubt === "beside") return `${isolated(name)} is another face in the same picture.`;
  return doubt === "unlike" ? `This face does not look like ${isolated(name)}.` : "";
}

function correction(question, choice) {
  const { current, target, moving } = question;
  const [old, name] = [isolated(current.name), isolated(question.name)];
  const all = moving.length === current.samples.length;
  const moves = all
    ? `Every sample of ${old} shows this face, so they move to ${name} and ${old} goes.`
    : `${counted(moving.length, "sample")} of this face would move from ${old} to ${name}. ${old} stays.`;
  return {
    text: `This face is called ${old}. What went wrong? ${doubtOf(question)}`,
    choices: [
      choice(
        "misspelt",
        "The name was misspelt",
        note(target ? `Merges ${old} into ${name}, who is enrolled already:` : `Renames ${old} to ${name}.`),
        ...(target ? [faces(target)] : []),
      ),
      choice(
        "other",
        "This is someone else",
        note(moving.length ? moves : `Saves this face as ${name}. ${old} stays as they are.`),
        faces({ name: current.name, samples: moving }),
      ),
    ],
  };
}

function addition(question, choice) {
  const name = isolated(question.name);
  return {
    text: `${doubtOf(question)} Is it the same person?`,
    choices: [
      choice(null, "No, type another name"),
      choice("add", `Yes, add it to ${name}`, note("Who is known from:"), faces(question.target)),
    ],
  };
}
