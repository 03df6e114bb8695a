// The page of one model or uploaded file: its 3D view, its hits, its parts and its details.

import { LatestTask, fetchDrawing, fetchJson, getHitThumbnailUrl, getThumbnailUrl } from "./api.js";
import { CommandBar } from "./command-bar.js";
import { pickForComparison } from "./compare-picker.js";
import { ComponentsPanel } from "./components-panel.js";
import { createButton, createElement, createFactList, markCurrent, setChildren } from "./dom.js";
import { selectLayers } from "./drawing.js";
import { listFacts } from "./format.js";
import { HitsPanel } from "./hits-panel.js";
import { Pane } from "./pane.js";
import { getComparisonRoute, getModelRoute, replaceRoute } from "./routes.js";
import { SelectionTool } from "./selection-tool.js";

export class ModelPage {
  #source;
  #model = null;
  #tabName = "hits";
  #hadSelection = false;
  /** The state in the URL, as JSON. */
  #routeText = "";
  #modelTask = new LatestTask();
  #highlightTask = new LatestTask();
  #queryPane = new Pane();
  #hitPane = new Pane();
  #selectionTool = new SelectionTool(this.#queryPane.viewport, () => this.#handleSelection());
  #commandBar = new CommandBar();
  #panels = {
    hits: new HitsPanel({
      onOptionsChange: () => this.#search(),
      onResult: () => this.#showCommand(),
      onHitSelect: (hit, hitId) => this.#showHit(hit, hitId),
    }),
    components: new ComponentsPanel({
      onResult: () => this.#showCommand(),
      onRowSelect: (row) => this.#showInstances(row),
    }),
    details: { element: createElement("div.panel.details.scroll") },
  };
  #tabs = {
    hits: createButton("Search", () => this.#selectTab("hits")),
    components: createButton("Bill of materials", () => this.#selectTab("components")),
    details: createButton("Details", () => this.#selectTab("details")),
  };
  #sidebar = createElement(
    "aside",
    {},
    createElement("div.tabs", {}, Object.values(this.#tabs)),
    Object.values(this.#panels).map((panel) => panel.element),
  );
  element = createElement(
    "section.page.model",
    {},
    createElement("div.panes", {}, this.#queryPane.element, this.#hitPane.element, this.#sidebar),
    this.#commandBar.element,
  );

  constructor() {
    this.#selectionTool.element.append(this.#selectionTool.hint);
    this.#queryPane.viewport.element.append(this.#selectionTool.element);
  }

  /** `state` has the `source`, and optionally the `selection` and the search `options`. */
  show(state) {
    // Coming back from a comparison finds the page as it was left.
    if (JSON.stringify(state) === this.#routeText) return;
    const { source, selection, options } = state;
    this.#routeText = "";
    this.#source = source;
    this.#hadSelection = Boolean(selection);
    this.#selectionTool.reset(source, selection);
    this.#panels.hits.clear();
    this.#selectTab("hits");
    this.#queryPane.setTitle("Query", null);
    const { viewport } = this.#queryPane;
    viewport.showLoading();
    this.#sidebar.inert = true;
    this.#modelTask.run(
      async (signal) => {
        this.#showModel({ ...source, ...(await fetchJson("model", source, signal)) }, options);
        const drawing = await fetchDrawing("model-drawing", source, signal);
        viewport.camera.setHomeView(drawing.view);
        viewport.showSurfaces(drawing.layers, getThumbnailUrl(this.#model));
        this.#selectionTool.activate(drawing.layers[0].triangles.length === 0);
      },
      (error) => viewport.showError(error),
    );
  }

  #showModel(model, options) {
    this.#model = model;
    this.#sidebar.inert = false;
    const compareButton = createButton("Compare…", () => {
      pickForComparison(model);
      if (location.hash.startsWith("#model?")) location.hash = "#models";
    });
    this.#queryPane.setTitle("Query", model, model.has_mesh && compareButton);
    this.#tabs.components.hidden = !(model.instance_count > 0);
    setChildren(this.#panels.details.element, createFactList(listFacts(model)));
    // A scan is usually of one side of an object, which whole-model search would not recognize.
    const isScan = model.upload !== undefined && model.recorded.points > 0;
    this.#panels.hits.setOptions(options ?? { mode: isScan ? "part" : "similar" });
    this.#search();
  }

  /** Selecting a region starts a part search, and clearing it returns to similar models. */
  #handleSelection() {
    const { hits } = this.#panels;
    const options = hits.getOptions();
    const hasSelection = Boolean(this.#selectionTool.selection);
    if (hasSelection && !this.#hadSelection && options.mode === "similar") options.mode = "part";
    if (!hasSelection && options.mode === "part" && !this.#model.recorded.points)
      options.mode = "similar";
    this.#hadSelection = hasSelection;
    hits.setOptions(options);
    this.#search();
  }

  #search() {
    const { selection } = this.#selectionTool;
    const state = { source: this.#source, selection, options: this.#panels.hits.getOptions() };
    this.#routeText = JSON.stringify(state);
    if (!this.element.hidden) replaceRoute("model", state);
    this.#panels.hits.search(this.#source, selection);
    this.#selectTab("hits");
  }

  #selectTab(name) {
    this.#tabName = name;
    markCurrent(Object.values(this.#tabs), this.#tabs[name]);
    for (const [panelName, panel] of Object.entries(this.#panels)) {
      panel.element.hidden = panelName !== name;
    }
    if (name === "components") this.#panels.components.load(this.#model);
    this.#closeHit();
    this.#showCommand();
  }

  #showCommand() {
    this.#commandBar.show(this.#panels[this.#tabName].command);
  }

  #closeHit() {
    this.#highlightTask.cancel();
    this.#hitPane.element.hidden = true;
    this.#panels.hits.clearCurrentHit();
    this.#selectionTool.drawSelection();
  }

  #showHit(hit, hitId) {
    const pane = this.#hitPane;
    const canCompare = this.#model.has_mesh && hit.model.has_mesh;
    pane.element.hidden = false;
    pane.setTitle(
      `Hit ${hitId.index + 1}`,
      hit.model,
      canCompare &&
        createElement("a.button", { href: getComparisonRoute(this.#model, hit.model) }, "Compare"),
      createElement(
        "a.button",
        { href: getModelRoute(hit.model), title: "Make this the query" },
        "Open",
      ),
      createButton("✕", () => this.#closeHit(), "Close"),
    );
    pane.viewport.showLoading();
    this.#selectionTool.drawSelection();
    this.#highlightTask.run(
      async (signal) => this.#drawHit(hit, hitId, await fetchDrawing("hit-drawing", hitId, signal)),
      (error) => pane.viewport.showError(error),
    );
  }

  #drawHit(hit, hitId, drawing) {
    const pane = this.#hitPane;
    const placedLayers = selectLayers(drawing, "placed");
    const ball =
      placedLayers.length === 0 && hit.region?.center ? { ...hit.region, role: "similar" } : null;
    pane.viewport.camera.setHomeView(drawing.view);
    pane.viewport.showSurfaces(selectLayers(drawing, "surface"), getHitThumbnailUrl(hitId));
    pane.viewport.setHighlights(placedLayers, ball);
    if (placedLayers.length > 0) pane.setLegend({ placed: "Matching surface" });
    if (ball) pane.setLegend({ similar: "Similar region" });
    if (!this.#selectionTool.selection) {
      this.#queryPane.viewport.setHighlights(selectLayers(drawing, "placed_query"));
    }
  }

  #showInstances({ component_key, scale }) {
    const { viewport } = this.#queryPane;
    const parameters = { key: this.#model.key, component_key, scale };
    this.#highlightTask.run(
      async (signal) =>
        viewport.setHighlights(
          (await fetchDrawing("component-drawing", parameters, signal)).layers,
        ),
      (error) => viewport.showError(error),
    );
  }
}
