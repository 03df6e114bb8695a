// The options of a search, and the list of its hits.

import { LatestTask, fetchJson, getHitThumbnailUrl } from "./api.js";
import { createCaptionLines } from "./cards.js";
import { createElement, createError, createField, createFilterInput } from "./dom.js";
import { createNotice, createOptions, createSpinner, readText, setChildren } from "./dom.js";
import { getFileName } from "./format.js";
import { RowList } from "./row-list.js";
import { createThumbnail } from "./thumbnails.js";

const MODE_LABELS = [
  ["similar", "Similar models"],
  ["part", "Models that contain it"],
  ["scene", "Models that appear in this scan"],
  ["components", "Similar parts of assemblies"],
];
/** The coordinates in a hit's summary, which the picture makes redundant. */
const BALL_PATTERN = /(; in the scan at |; | at |^)ball [-\d.,]+/;
const DEFAULT_HIT_COUNT = 10;
const HIT_COUNT_LABELS = [DEFAULT_HIT_COUNT, 30, 100].map((count) => [count, count]);

export class HitsPanel {
  /** The command line of the last search. */
  command = null;
  #callbacks;
  #task = new LatestTask();
  #mode = createElement("select.mode", {}, createOptions(MODE_LABELS));
  #hitCount = createElement("select", {}, createOptions(HIT_COUNT_LABELS));
  #sameScale = createElement("input", { type: "checkbox" });
  #sameScaleField = createElement("label.field", {}, this.#sameScale, "Same scale");
  #filter = createFilterInput(null);
  #list = new RowList();

  /** `callbacks` has `onOptionsChange`, `onResult` and `onHitSelect`. */
  constructor(callbacks) {
    this.#callbacks = callbacks;
    const options = createElement(
      "div.search-options",
      { onchange: callbacks.onOptionsChange },
      createField("Find", this.#mode),
      createField("Hits", this.#hitCount),
      createField("Where", this.#filter),
      this.#sameScaleField,
    );
    this.element = createElement("div.panel.hits", {}, options, this.#list.element);
  }

  getOptions() {
    return {
      mode: this.#mode.value,
      k: Number(this.#hitCount.value),
      filter: readText(this.#filter),
      same_scale: this.#sameScale.checked || undefined,
    };
  }

  setOptions({ mode, k = DEFAULT_HIT_COUNT, filter = "", same_scale = false }) {
    this.#mode.value = mode;
    this.#hitCount.value = k;
    this.#filter.value = filter;
    this.#sameScale.checked = same_scale;
  }

  clear() {
    this.#task.cancel();
    this.command = null;
    this.#list.show([]);
  }

  search(source, selection) {
    const options = this.getOptions();
    this.#sameScaleField.hidden = !["part", "scene"].includes(options.mode);
    this.command = null;
    this.#list.show([], createSpinner("Searching…"));
    this.#task.run(
      async (signal) =>
        this.#showResult(await fetchJson("search", { source, selection, ...options }, signal)),
      (error) => this.#list.show([], createError(error)),
    );
  }

  clearCurrentHit() {
    this.#list.clearCurrent();
  }

  #showResult({ search, hits, unplaced_reason, note, command }) {
    const rows = hits.map((hit, index) => {
      const hitId = { search, index };
      return {
        content: createHitContent(hit, hitId),
        onselect: () => this.#callbacks.onHitSelect(hit, hitId),
      };
    });
    this.#list.show(
      rows,
      unplaced_reason && createNotice(`Nothing is placed: ${unplaced_reason}.`),
      note && createNotice(note),
      hits.length === 0 && !unplaced_reason && createNotice("No hits."),
    );
    this.command = command;
    this.#callbacks.onResult();
  }
}

function createHitContent(hit, hitId) {
  const { model } = hit;
  const text = createElement("span.row-text", { title: model.key });
  setChildren(
    text,
    createElement(
      "span.row-title",
      {},
      createElement("b.name", {}, getFileName(model)),
      createElement("span.score", { title: "Score, from 0 to 1" }, hit.score_text),
    ),
    createElement(
      hit.placed || hit.relation ? "span.summary.verified" : "span.summary",
      { title: hit.summary },
      hit.summary.replace(BALL_PATTERN, ""),
    ),
    createCaptionLines(model),
  );
  return [createThumbnail(model.has_mesh && getHitThumbnailUrl(hitId)), text];
}
