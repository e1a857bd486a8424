// The eigenfaces and independent components.

import { $, counted, get, make, setText } from "./common.js";

let loading = false;
let stale = false;

// At most once a second, however fast the engine learns.
export async function showBasis() {
  stale = true;
  if (loading) return;
  loading = true;
  try {
    while (stale) {
      stale = false;
      show(await get("basis"));
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  } finally {
    loading = false;
  }
}

function show(basis) {
  setText($("learned"), basis.faces_seen ? `${counted(basis.faces_seen, "face")} seen` : "");
  for (const [id, label] of [["eigenfaces", "Eigenface"], ["independent", "Independent component"]]) {
    $(id).replaceChildren(...basis[id].map((src, index) => make("img", { src, alt: `${label} ${index + 1}` })));
    $(id).parentElement.hidden = !basis[id].length;
  }
  setText($("basis-note"), note(basis));
}

function note({ features, eigenfaces }) {
  if (features === "neural") return "This model describes faces with a neural network, whose components have no picture.";
  if (!eigenfaces.length) return "The eigenfaces appear here once it has seen some faces.";
  return features === "gabor" ? "The model looks at edges. Each picture shows the change in light and shade that goes with its direction." : "";
}
