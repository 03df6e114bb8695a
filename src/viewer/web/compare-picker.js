// Choosing any two models to compare, on the same page or on different ones.

import { Banner } from "./banner.js";
import { createButton } from "./dom.js";
import { getFileName } from "./format.js";
import { getComparisonRoute } from "./routes.js";

const banner = new Banner();
let firstModel = null;

/** The first call remembers `model`, and the second opens the comparison. */
export function pickForComparison(model) {
  if (firstModel) {
    location.hash = getComparisonRoute(firstModel, model);
    cancelPicking();
    return;
  }
  firstModel = model;
  document.body.classList.add("is-picking");
  banner.show(
    `Click the model to compare with ${getFileName(model)}, or drop a file.`,
    createButton("Cancel", cancelPicking),
  );
}

export function isPicking() {
  return firstModel !== null;
}

function cancelPicking() {
  firstModel = null;
  document.body.classList.remove("is-picking");
  banner.hide();
}
