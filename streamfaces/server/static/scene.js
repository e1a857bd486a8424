// The picture, its boxes, and who is and was in it.

import { $, address, clock, counted, isolated, make, row, setText, sync } from "./common.js";

export function showPicture(bitmap) {
  const { width, height } = bitmap;
  const canvas = $("picture");
  if (canvas.width !== width || canvas.height !== height) {
    Object.assign(canvas, { width, height });
    $("stage").style.setProperty("--shape", width / height);
  }
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
}

export function showFaces({ faces, size, position }, choose) {
  const create = () => {
    const box = make("button", {}, make("bdi"));
    // The face may move from under the pointer between press and release.
    box.onpointerdown = (event) => box.setPointerCapture(event.pointerId);
    return box;
  };
  sync($("faces"), faces, (face) => face.track, create, (box, face) => {
    const [left, top, width, height] = face.box.map((pixels, index) => (100 * pixels) / size[index % 2]);
    Object.assign(box.style, { left: `${left}%`, top: `${top}%`, width: `${width}%`, height: `${height}%` });
    box.className = face.name ? "named" : face.flaw ? "poor" : "unknown";
    box.classList.toggle("label-inside", top + height > 88);
    box.classList.toggle("at-left", left < 8);
    box.classList.toggle("at-right", left + width > 92);
    setText(box.firstChild, face.name ?? face.flaw ?? "Unknown");
    box.title = opinionsOf(face);
    box.onclick = () => choose({ track: face.track, name: face.name, position });
  });
}

export function opinionsOf({ best, score, threshold, opinions, flaw }) {
  if (!opinions || flaw) return "";
  const parts = [`eigenfaces ${opinions.eigenfaces.toFixed(2)}`];
  if (opinions.network !== null) parts.push(`network ${opinions.network.toFixed(2)}`);
  return `Closest: ${isolated(best)}, at ${score.toFixed(2)} of the ${threshold.toFixed(2)} needed (${parts.join(", ")}).`;
}

export function showVisits({ present, lately, faces, now, mode }, choose) {
  const key = ({ visit }) => visit;
  const create = ({ visit }) => row(address("portrait", { visit }), "", "");
  const noting = (note) => (item, visit) => {
    item.className = visit.name ? "named" : "unknown";
    item.firstChild.onclick = () => choose(visit);
    setText(item.querySelector("bdi"), visit.name ?? "Stranger");
    setText(item.querySelector("small"), note(visit));
    setText(item.querySelector(".action"), mode === "replay" ? "Explain" : visit.name ? "Wrong?" : "Name");
  };
  const left = ({ last_seen }) => (mode === "finished" ? `until ${clock(last_seen)}` : `left ${duration(now - last_seen)} ago`);
  sync($("present"), present, key, create, noting((visit) => `for ${duration(now - visit.first_seen)}`));
  sync($("lately"), lately, key, create, noting(left));
  setText($("nobody"), mode === "finished" ? "The file has ended." : withoutVisits(faces));
}

export function clearScene() {
  for (const id of ["faces", "present"]) sync($(id), []);
  setText($("nobody"), "Not known at the moment.");
}

function withoutVisits(faces) {
  if (!faces.length) return "Nobody is in view.";
  const flaws = [...new Set(faces.map((face) => face.flaw))];
  const inView = `${counted(faces.length, "face")} in view`;
  return flaws.includes(null) ? `${inView}. Looking…` : `${inView}, but ${flaws.join(" or ")}.`;
}

function duration(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}
