// All cameras side by side, each a link to its own page.

import { $, counted, get, isolated, make, setText, sync } from "./common.js";

const REFRESH = 1000; // ms

export async function showCameras(chosen) {
  for (;;) {
    const cameras = await get("api/cameras").catch(() => null); // the status line tells of a lost connection
    $("cameras").classList.toggle("stale", !cameras);
    if (cameras) sync($("cameras"), cameras, (camera) => camera.id, (camera) => tile(camera, chosen), update);
    await new Promise((resolve) => setTimeout(resolve, REFRESH));
    await new Promise(requestAnimationFrame); // which waits while the tab is hidden
  }
}

function tile({ id, name }, chosen) {
  const words = make("span", { className: "words" }, make("bdi", {}, name), make("small"));
  const link = make("a", { href: `?camera=${id}`, title: name }, make("img", { alt: "" }), words);
  if (id === chosen) link.ariaCurrent = "page";
  return link;
}

function update(link, camera) {
  link.className = camera.online ? "" : "offline";
  setText(link.querySelector("small"), note(camera));
  const picture = link.querySelector("img");
  if (camera.frame === null || !picture.complete || picture.dataset.frame === String(camera.frame)) return;
  picture.dataset.frame = camera.frame;
  picture.src = `api/cameras/${camera.id}/picture?width=480&frame=${camera.frame}`;
}

function note({ online, live, overloaded, people, strangers }) {
  if (!online) return live ? "No signal" : "Ended";
  const seen = [...people.map(isolated), ...(strangers ? [counted(strangers, "stranger")] : [])].join(", ") || "Nobody";
  return overloaded ? `${seen} · dropping frames` : seen;
}
