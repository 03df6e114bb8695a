// The page that shows two aligned models, and how they differ.

import { LatestTask, fetchDrawing, fetchJson, getThumbnailUrl } from "./api.js";
import { measureRadius } from "./bounds.js";
import { Camera } from "./camera.js";
import { CommandBar } from "./command-bar.js";
import { createButton, createElement, createError, createFactList, setChildren } from "./dom.js";
import { selectLayers } from "./drawing.js";
import { formatMeasure, formatNumber, listFacts } from "./format.js";
import { Pane } from "./pane.js";
import { getComparisonRoute, getModelRoute } from "./routes.js";

export class ComparePage {
  #task = new LatestTask();
  #paneA = new Pane();
  #paneB = new Pane();
  #result = createElement("div.panel.comparison.scroll");
  #commandBar = new CommandBar();
  element = createElement(
    "section.page.compare",
    {},
    createElement(
      "div.panes",
      {},
      this.#paneA.element,
      this.#paneB.element,
      createElement("aside", {}, this.#result),
    ),
    this.#commandBar.element,
  );

  /** `sources` has `a` and `b`. */
  show(sources) {
    this.#paneA.setTitle("A", null);
    this.#paneB.setTitle("B", null);
    this.#commandBar.show(null);
    setChildren(this.#result);
    const viewports = [this.#paneA.viewport, this.#paneB.viewport];
    for (const viewport of viewports) viewport.showLoading("Aligning…");
    this.#task.run(
      async (signal) => {
        const loadModel = async (source) => ({
          ...source,
          ...(await fetchJson("model", source, signal)),
        });
        const [a, b] = await Promise.all([sources.a, sources.b].map(loadModel));
        this.#paneA.setTitle("A", a, createElement("a.button", { href: getModelRoute(a) }, "Open"));
        this.#paneB.setTitle("B", b, createElement("a.button", { href: getModelRoute(b) }, "Open"));
        const drawing = await fetchDrawing("comparison", sources, signal);
        this.#drawModels(drawing, a, b);
        this.#showResult(drawing, a, b);
      },
      (error) => {
        for (const viewport of viewports) viewport.showError(error);
        setChildren(this.#result, createError(error));
      },
    );
  }

  /** Aligned models share a camera. Unrelated ones have no common pose, so each has its own. */
  #drawModels(drawing, a, b) {
    const viewportA = this.#paneA.viewport;
    const viewportB = this.#paneB.viewport;
    const isAligned = !drawing.view_a;
    viewportA.setCamera(isAligned ? viewportB.camera : new Camera());
    const layersA = selectLayers(drawing, "aligned_surface");
    const { view } = drawing;
    // The shared view is that of B, widened if A is larger.
    const radius = isAligned
      ? Math.max(view.radius, measureRadius(layersA, view.center))
      : view.radius;
    viewportA.camera.setHomeView(drawing.view_a ?? view);
    viewportB.camera.setHomeView({ ...view, radius });
    viewportA.showSurfaces(layersA, getThumbnailUrl(a));
    viewportB.showSurfaces(selectLayers(drawing, "surface"), getThumbnailUrl(b));
    viewportA.setHighlights(selectLayers(drawing, "removed"));
    viewportB.setHighlights(selectLayers(drawing, "added"));
    if (!isAligned) return;
    this.#paneA.setLegend({ removed: "Removed: only in A" });
    this.#paneB.setLegend({ added: "Added: only in B" });
  }

  #showResult({ comparison, command }, a, b) {
    const { scale, shared_fraction } = comparison;
    const measures = createFactList([
      ["Largest deviation", formatMeasure(comparison.max_deviation, b)],
      ["RMS deviation", formatMeasure(comparison.rms_deviation, b)],
      ["Added area", formatMeasure(comparison.added_area, b, "²")],
      ["Removed area", formatMeasure(comparison.removed_area, b, "²")],
      // Rounded down, so that only equal surfaces read as 100%.
      ["Shared area", shared_fraction && `${Math.floor(1000 * shared_fraction) / 10}%`],
      ["Scale", scale && `× ${formatNumber(scale)}`],
    ]);
    setChildren(
      this.#result,
      createElement("h2.relation", {}, comparison.description),
      measures,
      createButton("Swap A and B", () => location.replace(getComparisonRoute(b, a))),
      createElement("h2", {}, "A"),
      createFactList(listFacts(a)),
      createElement("h2", {}, "B"),
      createFactList(listFacts(b)),
    );
    this.#commandBar.show(command);
  }
}
