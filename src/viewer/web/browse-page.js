// The page that lists and filters the archive's models.

import { LatestTask, fetchJson } from "./api.js";
import { createCard } from "./cards.js";
import { CommandBar } from "./command-bar.js";
import { createButton, createElement, createError, createField, createFilterInput } from "./dom.js";
import { createNotice, createOptions, createScrollTrigger, readText, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { archiveStatus } from "./status.js";

const TYPING_DELAY_MILLISECONDS = 150;
const SORT_LABELS = [
  ["", "Path"],
  ["size", "Size"],
  ["length", "Length"],
  ["area", "Area"],
  ["volume", "Volume"],
  ["triangles", "Triangles"],
  ["modified", "Modified"],
];
const EMPTY_MESSAGE =
  "This archive has no models. Add some with `shapedb index`, and they will appear here.";
const NO_MESHES_MESSAGE =
  "This archive was indexed with --no-meshes, so its models cannot be drawn. " +
  "You can still search it with whole models.";

export class BrowsePage {
  #task = new LatestTask();
  #typingTimer = 0;
  /** The answer that the grid starts with. */
  #firstPage = null;
  #isDescending = false;
  #text = createElement("input.text-search", {
    type: "search",
    placeholder: "Name, directory or attribute",
    oninput: () => {
      clearTimeout(this.#typingTimer);
      this.#typingTimer = setTimeout(() => this.#load(0), TYPING_DELAY_MILLISECONDS);
    },
  });
  #filter = createFilterInput(() => this.#load(0));
  #sort = createElement("select", { onchange: () => this.#load(0) }, createOptions(SORT_LABELS));
  #direction = createButton("↑", () => this.#reverseOrder(), "Reverse the order");
  #refresh = createButton("The archive has changed: refresh", () => this.#reload());
  #count = createElement("span.count.muted");
  #messages = createElement("div");
  #grid = createElement("div.grid");
  #footer = createElement("div");
  #content = createElement("div.scroll", {}, this.#messages, this.#grid, this.#footer);
  #commandBar = new CommandBar();
  element = createElement(
    "section.page.browse",
    {},
    createElement(
      "div.toolbar",
      {},
      createField("Find", this.#text),
      createField("Where", this.#filter),
      createField("Sort by", this.#sort),
      this.#direction,
      this.#refresh,
      this.#count,
    ),
    this.#content,
    this.#commandBar.element,
  );

  constructor() {
    this.#refresh.hidden = true;
    archiveStatus.addEventListener("change", () => this.#handleStatus());
    this.#reload();
  }

  #reload() {
    this.#load(0);
    this.#loadSortOptions();
  }

  async #loadSortOptions() {
    // The status banner reports a server that does not answer.
    const names = await fetchJson("attributes").catch(() => []);
    const { value } = this.#sort;
    setChildren(this.#sort, createOptions([...SORT_LABELS, ...names.map((name) => [name, name])]));
    this.#sort.value = value;
  }

  #handleStatus() {
    const isOutdated =
      this.#firstPage && this.#firstPage.generation < archiveStatus.value?.generation;
    if (isOutdated && this.#firstPage.total === 0) this.#reload();
    else this.#refresh.hidden = !isOutdated;
  }

  #reverseOrder() {
    this.#isDescending = !this.#isDescending;
    this.#direction.textContent = this.#isDescending ? "↓" : "↑";
    this.#load(0);
  }

  #load(offset) {
    const parameters = {
      text: readText(this.#text),
      filter: readText(this.#filter),
      sort: this.#sort.value || undefined,
      is_descending: this.#isDescending,
    };
    this.#loadPage(parameters, offset);
  }

  #loadPage(parameters, offset) {
    setChildren(this.#footer);
    this.#task.run(
      async (signal) => {
        const page = await fetchJson("models", { ...parameters, offset }, signal);
        if (offset === 0) this.#startList(page, parameters);
        this.#grid.append(...page.models.map((model) => createCard(model)));
        const end = offset + page.models.length;
        if (end < page.total) {
          this.#footer.append(createScrollTrigger(() => this.#loadPage(parameters, end)));
        }
      },
      (error) => this.#showError(error),
    );
  }

  #startList(page, { text, filter }) {
    this.#firstPage = page;
    this.#refresh.hidden = true;
    this.#count.textContent = formatCount(page.total, "model");
    this.#commandBar.show(page.command);
    this.#content.scrollTop = 0;
    setChildren(this.#grid);
    setChildren(
      this.#messages,
      page.total === 0 && createNotice(text || filter ? "No model matches." : EMPTY_MESSAGE),
      archiveStatus.value?.has_meshes === false && createNotice(NO_MESHES_MESSAGE),
    );
  }

  #showError(error) {
    this.#count.textContent = "";
    this.#commandBar.show(null);
    setChildren(this.#grid);
    setChildren(this.#messages, createError(error));
  }
}
