// The list of the enrolled people.

import { $, counted, get, row, sampleAddress, setText, sync } from "./common.js";
import { namePhotos } from "./naming.js";
import { openPerson, refreshPerson } from "./person.js";

const SEARCH_FROM = 9;
let editable = false;
let latestSearch = 0;

// Returns how many people are enrolled.
export async function showGallery(mayEdit) {
  editable = mayEdit;
  $("new-from-photos").hidden = !editable;
  refreshPerson();
  return showPeople();
}

async function showPeople() {
  const find = $("find").value;
  const search = ++latestSearch;
  const { total, people } = await get("people", { find });
  if (search !== latestSearch) return total;
  const create = ({ id, name, cover }) =>
    row(sampleAddress(name, cover), name, editable ? "Edit" : "View", () => openPerson(id, editable));
  sync($("people"), people, (person) => person.id + person.cover + person.name, create, (item, person) =>
    setText(item.querySelector("small"), counted(person.samples, "sample")),
  );
  $("find").hidden = total < SEARCH_FROM && !find;
  setText($("total"), people.length < total ? `${people.length} of ${total.toLocaleString("en")}` : `${total || ""}`);
  const how = document.body.classList.contains("no-camera") ? "Name a stranger" : "Click a face in the picture";
  const nobody = editable ? `${how} to add the first person.` : "Nobody was enrolled.";
  setText($("no-people"), total ? "Nobody has such a name." : nobody);
  return total;
}

$("find").oninput = showPeople;
$("new-from-photos").onclick = () => namePhotos();
