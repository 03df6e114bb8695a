// The pages of duplicate groups and of families: one row of cards for each group.

import { LatestTask, fetchJson } from "./api.js";
import { createCard } from "./cards.js";
import { CommandBar } from "./command-bar.js";
import { createButton, createElement, createError, createField, createFilterInput } from "./dom.js";
import { createNotice, createScrollTrigger, createSpinner, readText, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { getComparisonRoute } from "./routes.js";
import { archiveStatus } from "./status.js";

/** The groups that are added each time the list is scrolled to its end. */
const GROUP_BATCH_LENGTH = 20;
/** The members that a group shows until it is expanded. */
const COLLAPSED_MEMBER_COUNT = 13;

export const DUPLICATES = {
  endpoint: "duplicates",
  nouns: ["group", "groups"],
  firstLabel: "reference",
  emptyMessage: "No model is a copy of another. Set a tolerance to include near copies.",
};
export const CLUSTERS = {
  endpoint: "clusters",
  nouns: ["family", "families"],
  firstLabel: "most typical",
  emptyMessage: "The models form no families.",
};

export class GroupsPage {
  #kind;
  #task = new LatestTask();
  #spinner = createSpinner("");
  #filter = createFilterInput(() => this.#load());
  #tolerance = createElement("input", {
    type: "number",
    min: 0,
    step: "any",
    placeholder: "exact copies",
    title: "Also group models whose surfaces differ by up to this length",
    onchange: () => this.#load(),
  });
  #count = createElement("span.count.muted");
  #content = createElement("div.scroll");
  #commandBar = new CommandBar();

  /** `kind` is `DUPLICATES` or `CLUSTERS`. */
  constructor(kind) {
    this.#kind = kind;
    const toolbar = createElement(
      "div.toolbar",
      {},
      createField("Where", this.#filter),
      kind === DUPLICATES && createField("Tolerance", this.#tolerance),
      createButton("Refresh", () => this.#load()),
      this.#count,
    );
    const children = [toolbar, this.#content, this.#commandBar.element];
    this.element = createElement("section.page.groups", {}, children);
    archiveStatus.addEventListener("change", () => this.#showProgress());
    this.#load();
  }

  #showProgress() {
    const progress = archiveStatus.value?.progress;
    if (!progress?.total) return;
    const counts = `${progress.done.toLocaleString("en")} of ${progress.total.toLocaleString("en")}`;
    this.#spinner.textContent = `Grouping… ${progress.stage}: ${counts}`;
  }

  #load() {
    this.#spinner.textContent = "Grouping…";
    this.#count.textContent = "";
    this.#commandBar.show(null);
    setChildren(this.#content, this.#spinner);
    const tolerance = this.#tolerance.valueAsNumber || undefined;
    const parameters = { filter: readText(this.#filter), tolerance };
    this.#task.run(
      async (signal) => this.#showResult(await fetchJson(this.#kind.endpoint, parameters, signal)),
      (error) => setChildren(this.#content, createError(error)),
    );
  }

  #showResult({ groups, notes, command }) {
    const modelCount = formatCount(groups.flat().length, "model");
    this.#count.textContent = `${modelCount} in ${formatCount(groups.length, ...this.#kind.nouns)}`;
    this.#commandBar.show(command);
    const notesSummary = createElement(
      "summary",
      {},
      `${formatCount(notes.length, "model")} not compared`,
    );
    setChildren(
      this.#content,
      notes.length > 0 && createElement("details.notice", {}, notesSummary, notes.join("\n")),
      groups.length === 0 && createNotice(this.#kind.emptyMessage),
    );
    this.#appendGroups(groups, 0);
  }

  #appendGroups(groups, start) {
    const end = start + GROUP_BATCH_LENGTH;
    const batch = groups.slice(start, end);
    this.#content.append(...batch.map((group, index) => this.#createGroup(group, start + index)));
    if (end >= groups.length) return;
    const trigger = createScrollTrigger(() => {
      trigger.remove();
      this.#appendGroups(groups, end);
    });
    this.#content.append(trigger);
  }

  #createGroup(members, index) {
    const grid = createElement(
      "div.grid",
      {},
      this.#createCards(members.slice(0, COLLAPSED_MEMBER_COUNT)),
    );
    if (members.length > COLLAPSED_MEMBER_COUNT) {
      const label = `Show all ${members.length}`;
      grid.append(createButton(label, () => setChildren(grid, this.#createCards(members))));
    }
    const title = `${this.#kind.nouns[0]} ${index + 1} · ${formatCount(members.length, "model")}`;
    return createElement("section.group", {}, createElement("h2", {}, title), grid);
  }

  #createCards(members) {
    return members.map(({ model, summary }, index) => {
      if (index === 0) return createCard(model, { summary: this.#kind.firstLabel });
      const href = getComparisonRoute(members[0].model, model);
      const action = createElement("a.button", { href }, "Compare with first");
      return createCard(model, { summary, action });
    });
  }
}
