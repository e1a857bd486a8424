// Requests, and building elements. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);
// Every request is about the camera that the page's own address names, if any.
const camera = new URLSearchParams(location.search).get("camera");
export function address(path, query) {
  const parameters = new URLSearchParams({ ...(camera && { camera }), ...query });
  return parameters.size ? `${path}?${parameters}` : path;
}
export const counted = (number, word) => `${number.toLocaleString("en")} ${word}${number === 1 ? "" : "s"}`;
// Keeps a right-to-left name from reordering the sentence around it.
export const isolated = (name) => `\u2068${name}\u2069`;

async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("streamfaces does not answer, so this may not have been done.");
  });
  if (response.status === 401) location.replace(address("login"));
  const answer = await response.json().catch(() => ({ error: `${response.statusText}.` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const get = (path, query = {}) => request(address(path, query));
export const post = (action, body = {}) => request(address(action), { method: "POST", body: JSON.stringify(body) });
export const upload = (path, query, file) => request(address(path, query), { method: "POST", body: file });
export const sampleAddress = (name, id) => address("sample", { name, id });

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
  const focused = document.activeElement;
  const focusedAt = [...parent.children].findIndex((child) => child.contains(focused));
  const existing = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  for (const [key, child] of existing) if (!keys.includes(key)) child.remove();
  items.forEach((item, index) => {
    const child = existing.get(keys[index]) ?? create(item);
    child.dataset.key = keys[index];
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    update(child, item);
  });
  if (focusedAt < 0 || document.activeElement === focused) return;
  const heir = parent.children[focusedAt] ?? parent.lastChild;
  focusFirst(focused, heir?.querySelector("button") ?? heir, parent.closest("[tabindex]"));
}

// Focuses the first of these that can still take it.
export function focusFirst(...elements) {
  for (const element of elements) {
    element?.focus({ preventScroll: true });
    if (element && element !== document.body && document.activeElement === element) return;
  }
}

// A list's row: a picture, a name, a note and what pressing it does.
export function row(picture, name, action, onclick) {
  const words = make("span", { className: "words" }, make("bdi", {}, name), make("small"));
  const parts = [make("img", { src: picture, alt: "" }), words, make("span", { className: "action" }, action)];
  return make("li", {}, make("button", { onclick }, ...parts));
}

export function clock(seconds) {
  const tenths = Math.floor(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export function setError(line, text) {
  setText(line, text);
  if (text) line.scrollIntoView({ block: "nearest" });
}

// A dialog covers the toast, so it has a line of its own.
export function showError(text) {
  const line = document.querySelector("dialog[open] .error");
  if (line) setError(line, text);
  else toast(text);
}

let toastTimer;

// `undo` is the number of an edit that may be taken back.
export function toast(text, undo = null) {
  if ($("toast").contains(document.activeElement)) $("viewer").focus({ preventScroll: true });
  $("toast-text").textContent = text;
  $("undo").hidden = undo === null;
  $("undo").onclick = async () => {
    toast("");
    await post("undo", { number: undo });
    toast("Undone.");
  };
  const fade = () => ($("toast").matches(":hover, :focus-within") ? (toastTimer = setTimeout(fade, 1000)) : toast(""));
  clearTimeout(toastTimer);
  if (text) toastTimer = setTimeout(fade, undo === null ? 8000 : 20000);
}

// The second half of a double click would land on whatever the first has brought up.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest(":is(dialog, #naming, #toast) button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
