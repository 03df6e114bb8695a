// A viewport under a title, with room for tools and a legend.

import { createElement, setChildren } from "./dom.js";
import { formatDimensions, getFileName, getFullName } from "./format.js";
import { Viewport } from "./viewport.js";

export class Pane {
  viewport = new Viewport();
  #header = createElement("header");
  #legend = createElement("div.legend");
  element = createElement("section.pane", {}, this.#header, this.viewport.element);

  constructor() {
    this.viewport.element.append(this.#legend);
  }

  /** Names `model`, if there is one, after `label`. `actions` are buttons and links. */
  setTitle(label, model, ...actions) {
    setChildren(
      this.#header,
      createElement("span.label", {}, label),
      model && createElement("h1", { title: getFullName(model) }, getFileName(model)),
      model && createElement("span.line.muted", {}, formatDimensions(model)),
      createElement("span.actions", {}, actions),
    );
    this.setLegend({});
  }

  /** `labels` maps the role of each highlight to what its colour means. */
  setLegend(labels) {
    const entries = Object.entries(labels).map(([role, text]) =>
      createElement(`span.swatch.${role}`, {}, text),
    );
    setChildren(this.#legend, entries);
  }
}
