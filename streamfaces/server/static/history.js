// The history: the strangers' groups, with the most frequent first, and a day's timeline.

import { $, address, counted, make, post, setText, sync, toast } from "./common.js";
import { showDay } from "./history-day.js";
import { openVisits, showVisits } from "./history-visits.js";

const GROUPS_AT_ONCE = 24;
const REFRESH_SECONDS = 4;
const selected = new Set();
let count = GROUPS_AT_ONCE;
let latestRequest = 0;

function refresh() {
  return Promise.all([$("strangers").hidden ? showDay() : showStrangers(), showVisits()]);
}

async function showStrangers() {
  const request = ++latestRequest;
  const dismissed = $("show-dismissed").checked;
  const { groups, more } = await post("history/strangers", { dismissed, count });
  if (request !== latestRequest) return;
  sync($("groups"), groups, ({ group }) => `${group} ${dismissed}`, (one) => card(one, dismissed), fill);
  for (const group of selected) if (!groups.some((one) => one.group === group)) select(group, false);
  $("more-groups").hidden = !more;
  setText($("no-groups"), dismissed ? "No group has been dismissed." : "No stranger waits for a name.");
}

function card({ group }, dismissed) {
  const title = `Stranger ${group}`;
  const open = () => openVisits({ group });
  const box = make("input", { type: "checkbox", ariaLabel: `Select ${title}`, onchange: () => select(group, box.checked) });
  const dismiss = async () => {
    const { undo } = await post("history/dismiss", { group, dismissed: !dismissed });
    toast(`${title} is ${dismissed ? "back in the list" : "dismissed"}.`, undo);
  };
  return make(
    "li",
    {},
    make("button", { className: "mosaic", ariaLabel: `All faces of ${title}`, onclick: open }),
    make("label", { className: "row" }, make("span", { className: "words" }, make("b"), make("small")), box),
    make(
      "div",
      { className: "row" },
      make("button", { className: "name", onclick: open }, "Name…"),
      make("button", { onclick: dismiss }, dismissed ? "Restore" : "Dismiss"),
    ),
  );
}

function fill(item, { size, latest }) {
  const picture = ({ visit }) => make("img", { src: address("history/face", { visit }), alt: "", loading: "lazy" });
  sync(item.querySelector(".mosaic"), latest, ({ visit }) => visit, picture);
  setText(item.querySelector("b"), counted(size, "visit"));
  setText(item.querySelector("small"), latest[0]?.when ?? "");
}

function select(group, chosen) {
  if (chosen) selected.add(group);
  else selected.delete(group);
  $("joining").hidden = !selected.size;
  $("join").disabled = selected.size < 2;
  $("join").onclick = () => join(false);
  setText($("join"), "Join");
  setText($("joining-text"), selected.size < 2 ? "Select another group of this person." : `${selected.size} groups of one person`);
}

async function join(sure) {
  const { question, undo } = await post("history/join", { groups: [...selected], sure });
  if (question) {
    setText($("joining-text"), "Some of these were seen together, or were set apart.");
    setText($("join"), "Join anyway");
    $("join").onclick = () => join(true);
    return;
  }
  toast(`Joined ${selected.size} groups.`, undo);
  selectNone();
}

function selectNone() {
  for (const box of $("groups").querySelectorAll("input")) box.checked = false;
  for (const group of selected) select(group, false);
}

function showTab(chosen) {
  for (const panel of ["strangers", "timeline"]) {
    $(panel).hidden = panel !== chosen;
    $(`${panel}-tab`).ariaPressed = panel === chosen;
  }
  refresh();
}

$("strangers-tab").onclick = () => showTab("strangers");
$("timeline-tab").onclick = () => showTab("timeline");
$("join-cancel").onclick = selectNone;
$("show-dismissed").onchange = showStrangers;
$("more-groups").onclick = () => {
  count += GROUPS_AT_ONCE;
  showStrangers();
};

// Each edit and each undo is told in the toast. A camera or another program may add visits at any time.
new MutationObserver(() => $("toast-text").textContent && refresh()).observe($("toast-text"), { childList: true });
addEventListener("state", ({ detail }) => detail.new_gallery && refresh());
(async function keepRefreshing() {
  if (!document.hidden) await refresh().catch(() => {}); // the status at the top tells of a lost connection
  setTimeout(keepRefreshing, REFRESH_SECONDS * 1000);
})();
$("history").hidden = false;
