// Requests, and building elements. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);
export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;
export const counted = (number, word) => `${number.toLocaleString("en")} ${word}${number === 1 ? "" : "s"}`;
// Keeps a right-to-left name from reordering the sentence around it.
export const isolated = (name) => `\u2068${name}\u2069`;

async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("streamfaces is no longer running.");
  });
  const answer = await response.json().catch(() => ({ error: `${response.statusText}.` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const get = (path, query = {}) => request(address(path, query));
export const post = (action, body = {}) => request(action, { method: "POST", body: JSON.stringify(body) });

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Writing the same text again would make a screen reader repeat it, and clear a selection.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Makes the children match the items. An item's element lives on, so that focus and clicks survive.
export function sync(parent, items, keyOf, create, update = () => {}) {
  const keys = items.map((item) => String(keyOf(item)));
  const existing = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  for (const [key, child] of existing) if (!keys.includes(key)) child.remove();
  items.forEach((item, index) => {
    const child = existing.get(keys[index]) ?? create(item);
    child.dataset.key = keys[index];
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    update(child, item);
  });
}

// A list's row: a picture, a name, a note and what pressing it does.
export function row(picture, name, action, onclick) {
  const words = make("span", { className: "words" }, make("bdi", {}, name), make("small"));
  const parts = [make("img", { src: picture, alt: "" }), words, make("span", { className: "action" }, action)];
  return make("li", {}, make("button", { onclick }, ...parts));
}

let toastTimer;

export function toast(text) {
  $("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), 5000);
}
