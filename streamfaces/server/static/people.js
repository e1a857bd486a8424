// The enrolled people, and one person's samples.

import { $, address, counted, get, isolated, make, post, row, setText, sync, toast } from "./common.js";

const SEARCH_FROM = 9;
const dialog = $("person");
let editable = false;
let name = null; // of the person in the dialog
let editing = false;
let latestSearch = 0;

// Returns how many people are enrolled.
export async function showGallery(mayEdit) {
  editable = mayEdit;
  if (dialog.open && !editing) showPerson();
  return showPeople();
}

async function showPeople() {
  const find = $("find").value;
  const search = ++latestSearch;
  const { total, people } = await get("people", { find });
  if (search !== latestSearch) return total;
  const create = ({ name, cover }) =>
    row(address("sample", { name, id: cover }), name, editable ? "Edit" : "View", () => open(name));
  sync($("people"), people, (person) => person.cover + person.name, create, (item, person) =>
    setText(item.querySelector("small"), counted(person.samples, "sample")),
  );
  $("names").replaceChildren(...people.map((person) => make("option", { value: person.name })));
  $("find").hidden = total < SEARCH_FROM && !find;
  setText($("total"), people.length < total ? `${people.length} of ${total.toLocaleString("en")}` : `${total || ""}`);
  const nobody = editable ? "Click a face in the picture to add the first person." : "Nobody was enrolled.";
  setText($("no-people"), total ? "Nobody has such a name." : nobody);
  return total;
}

async function open(who) {
  name = $("new-name").value = who;
  setText($("person-error"), "");
  askToConfirm(false);
  if (await showPerson()) dialog.showModal();
}

async function showPerson() {
  const person = await get("person", { name }).catch(() => null);
  if (!person) return dialog.close();
  setText($("person-name"), person.name);
  const advice = editable ? " Remove any that show someone else." : "";
  setText($("person-note"), `Known from ${counted(person.samples.length, "sample")}.${advice}`);
  const create = (id) => {
    const picture = make("img", { src: address("sample", { name, id }), alt: "Sample" });
    return make("li", {}, picture, ...(editable ? [make("button", { onclick: () => remove(id) }, "×")] : []));
  };
  sync($("samples"), person.samples, (id) => id + name, create, (item, id) => {
    if (editable) item.lastChild.ariaLabel = `Remove sample ${person.samples.indexOf(id) + 1}`;
  });
  return true;
}

function askToConfirm(asking) {
  $("renaming").hidden = asking || !editable;
  $("confirming").hidden = !asking;
  if (dialog.open) $(asking ? "keep" : "forget").focus();
}

async function edit(change) {
  if (editing) return;
  editing = true;
  setText($("person-error"), "");
  try {
    await change();
  } catch (error) {
    setText($("person-error"), error.message);
  }
  editing = false;
}

function remove(sample) {
  // The last sample takes the person with it.
  if ($("samples").children.length === 1) return askToConfirm(true);
  edit(async () => {
    const place = [...$("samples").children].findIndex((item) => item.dataset.key.startsWith(sample));
    await post("remove_sample", { name, sample });
    await showPerson();
    ($("samples").children[place] ?? $("samples").lastChild).lastChild.focus();
  });
}

$("renaming").onsubmit = (event) => {
  event.preventDefault();
  edit(async () => {
    const renamed = await post("rename", { old: name, new: $("new-name").value });
    toast(`Renamed ${isolated(name)} to ${isolated(renamed)}.`);
    dialog.close();
  });
};

$("confirm").onclick = () =>
  edit(async () => {
    await post("forget", { name });
    toast(`Forgot ${isolated(name)}.`);
    dialog.close();
  });

$("forget").onclick = () => askToConfirm(true);
$("keep").onclick = () => askToConfirm(false);
$("find").oninput = showPeople;
