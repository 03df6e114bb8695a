// A model as a thumbnail with a caption.

import { getThumbnailUrl } from "./api.js";
import { isPicking, pickForComparison } from "./compare-picker.js";
import { createButton, createElement } from "./dom.js";
import { formatAttributes, formatCount, formatDimensions } from "./format.js";
import { getDirectoryName, getFileName, getFullName } from "./format.js";
import { getModelRoute } from "./routes.js";
import { createThumbnail } from "./thumbnails.js";

/** The Details tab has all of them. */
const MAX_CAPTION_ATTRIBUTES = 2;

/** Returns the lines under a model's name: the user's attributes, its dimensions and its state. */
export function createCaptionLines(model) {
  const attributes = formatAttributes(model).slice(0, MAX_CAPTION_ATTRIBUTES);
  const facts = [formatDimensions(model), getDirectoryName(model)].filter(Boolean);
  return [
    ...attributes.map((text) => createElement("span.line", { title: text }, text)),
    ...facts.map((text) => createElement("span.line.muted", {}, text)),
    model.is_missing && createElement("span.line.warning", {}, "file is missing"),
  ];
}

/** Creates a card that links to `model`. `action` replaces its Compare button. */
export function createCard(model, { summary, action } = {}) {
  const link = createElement(
    "a",
    { href: getModelRoute(model), title: getFullName(model) },
    createThumbnail(model.has_mesh && getThumbnailUrl(model)),
    createElement("b.name", {}, getFileName(model)),
    summary && createElement("span.summary", {}, summary),
    createCaptionLines(model),
  );
  link.onclick = (event) => {
    if (!isPicking()) return;
    event.preventDefault();
    pickForComparison(model);
  };
  const instanceCount = model.instance_count;
  return createElement(
    "article.card",
    {},
    link,
    instanceCount > 0 && createElement("span.badge", {}, formatCount(instanceCount, "part")),
    model.has_mesh && (action ?? createButton("Compare…", () => pickForComparison(model))),
  );
}
