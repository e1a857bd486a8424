// One day of the history: a row for each who came, with a bar for each stay.

import { $, address, counted, make, post, row, setText, sync } from "./common.js";
import { openVisits } from "./history-visits.js";

const LABELLED_HOURS = 3;
let chosen = ""; // none means the latest day on which somebody came
let latestRequest = 0;

export async function showDay() {
  const request = ++latestRequest;
  const { day, earlier, later, hours, rows, left_out } = await post("history/timeline", { day: chosen });
  if (request !== latestRequest) return;
  if (document.activeElement !== $("day")) $("day").value = day;
  for (const [id, other] of Object.entries({ earlier, later })) {
    $(id).disabled = !other;
    $(id).onclick = () => choose(other);
  }
  Object.assign($("sheet-of-day"), { href: address("history/attendance.csv", { day }), download: `attendance-${day}.csv` });
  $("hours").replaceChildren(...hours.map((hour) => make("span", {}, hour % LABELLED_HOURS ? "" : hour)));
  sync($("day-rows"), rows, ({ name, group, visit }) => `${name} ${group} ${visit}`, create, fill);
  setText($("left-out"), left_out ? `And ${counted(left_out, "other")}. The sheet has all enrolled people.` : "");
}

function choose(day) {
  chosen = day;
  showDay();
}

function create({ name, group, visit }) {
  const item = row(address("history/face", { visit }), name ?? `Stranger ${group}`, "", () => openVisits({ name, group }));
  item.classList.toggle("unknown", !name);
  item.querySelector("img").loading = "lazy";
  item.querySelector(".action").className = "stays";
  return item;
}

function fill(item, { first, last, present, stays }) {
  setText(item.querySelector("small"), (first === last ? first : `${first}–${last}`) + (present ? ` · ${present}` : ""));
  const bars = stays.map(([start, end]) => {
    const bar = make("span");
    Object.assign(bar.style, { left: `${100 * start}%`, width: `${100 * (end - start)}%` });
    return bar;
  });
  item.querySelector(".stays").replaceChildren(...bars);
}

// While a year is being typed, the field holds years such as 0002.
$("day").onchange = () => $("day").validity.valid && choose($("day").value);
$("sheet-of-all").href = address("history/attendance.csv");
