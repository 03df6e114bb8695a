// An assembly's bill of materials.

import { LatestTask, fetchJson, getThumbnailUrl } from "./api.js";
import { createElement, createError, createNotice, createSpinner } from "./dom.js";
import { formatCount, formatMeasure, getFileName } from "./format.js";
import { getModelRoute } from "./routes.js";
import { RowList } from "./row-list.js";
import { createThumbnail } from "./thumbnails.js";

export class ComponentsPanel {
  /** The command line that prints the bill. */
  command = null;
  #callbacks;
  #task = new LatestTask();
  #model = null;
  #list = new RowList();
  element = createElement("div.panel.components", {}, this.#list.element);

  /** `callbacks` has `onResult` and `onRowSelect`. */
  constructor(callbacks) {
    this.#callbacks = callbacks;
  }

  /** Lists the parts of `model`, unless they are listed already. */
  load(model) {
    this.#list.clearCurrent();
    if (model === this.#model) return;
    this.#model = model;
    this.command = null;
    this.#list.show([], createSpinner("Matching the parts with files…"));
    this.#task.run(
      async (signal) => this.#showBill(await fetchJson("components", { key: model.key }, signal)),
      (error) => this.#list.show([], createError(error)),
    );
  }

  #showBill({ rows, missing_parts, command }) {
    const instanceCount = rows.reduce((sum, row) => sum + row.instance_count, 0);
    const counts = `${formatCount(rows.length, "distinct part")}, ${formatCount(instanceCount, "instance")}`;
    this.#list.show(
      rows.map((row) => ({
        content: createRowContent(row, this.#model),
        onselect: () => this.#callbacks.onRowSelect(row),
      })),
      createElement("p.list-heading.muted", {}, `${counts}. Click a part to see where it is.`),
      missing_parts.length > 0 && createNotice(`Missing parts:\n${missing_parts.join("\n")}`),
    );
    this.command = command;
    this.#callbacks.onResult();
  }
}

function createRowContent(row, assembly) {
  const links = row.matching_files.map((key) =>
    createElement(
      "a.line",
      { href: getModelRoute({ key }), title: key },
      `= ${getFileName({ key })}`,
    ),
  );
  const text = createElement(
    "span.row-text",
    {},
    createElement(
      "span.row-title",
      {},
      createElement("b.name", { title: row.component }, getFileName({ name: row.component })),
      createElement("span.score", { title: "Instances" }, `× ${row.instance_count}`),
    ),
    row.component.includes("/") && createElement("span.summary", {}, row.component),
    createElement("span.line.muted", {}, `size ${formatMeasure(row.size, assembly)}`),
    links,
  );
  return [createThumbnail(getThumbnailUrl({ key: row.component_key })), text];
}
