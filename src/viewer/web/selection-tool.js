// Selecting a ball or smooth patches of the model in a viewport.

import { LatestTask, fetchDrawing } from "./api.js";
import { createButton, createElement, createField, markCurrent } from "./dom.js";

/** A new ball's radius, and the slider's range, over the model's radius. */
const DEFAULT_RELATIVE_RADIUS = 0.35;
const MIN_RELATIVE_RADIUS = 0.01;
const MAX_RELATIVE_RADIUS = 1.5;
/** Coordinates keep this many digits of the model's radius, so that commands stay short. */
const SIGNIFICANT_DIGITS = 4;

const HINTS = {
  ball: "Click the model to search with a region. Drag to turn, scroll to zoom.",
  patch: "Click a smooth patch to search with it. Shift-click adds another.",
};

export class SelectionTool {
  /** Undefined, `{ball: [x, y, z, radius]}` or `{patches: [[x, y, z], ...]}`. */
  selection;
  #viewport;
  #source;
  #onchange;
  #task = new LatestTask();
  #shape = "ball";
  #patchLayers = [];
  #shapeButtons = {
    ball: createButton("Ball", () => this.#setShape("ball")),
    patch: createButton("Patch", () => this.#setShape("patch")),
  };
  #slider = createElement("input", {
    type: "range",
    min: Math.log(MIN_RELATIVE_RADIUS),
    max: Math.log(MAX_RELATIVE_RADIUS),
    step: "any",
    ariaLabel: "Radius slider",
    oninput: () => {
      this.#radius.value = this.#round(this.#getModelRadius() * Math.exp(this.#slider.value), 3);
      this.#resizeBall();
    },
    onchange: () => this.#commitRadius(),
  });
  #radius = createElement("input.radius", {
    type: "number",
    min: 0,
    step: "any",
    onchange: () => this.#commitRadius(),
  });
  #radiusControls = createElement(
    "span.field",
    {},
    createField("Radius", this.#radius),
    this.#slider,
  );
  #clear = createButton("Clear", () => this.#select(undefined), "Search with the whole model");
  hint = createElement("p.hint");
  element = createElement(
    "div.selection-tool",
    { hidden: true },
    createElement("span.button-group", {}, Object.values(this.#shapeButtons)),
    this.#radiusControls,
    this.#clear,
  );

  /** `onchange` is called when the user has changed the selection. */
  constructor(viewport, onchange) {
    this.#viewport = viewport;
    this.#onchange = onchange;
    viewport.onpick = (point, event) => this.#handlePick(point, event);
  }

  /** Hides the tool until the viewport shows the model `source`, to which `selection` applies. */
  reset(source, selection) {
    this.#task.cancel();
    this.#source = source;
    this.selection = selection;
    this.#patchLayers = [];
    this.element.hidden = true;
  }

  activate(isPointCloud) {
    this.element.hidden = false;
    this.#shapeButtons.patch.disabled = isPointCloud;
    const defaultRadius = this.#round(DEFAULT_RELATIVE_RADIUS * this.#getModelRadius(), 2);
    this.#radius.value = this.selection?.ball?.[3] ?? defaultRadius;
    this.#updateSlider();
    if (isPointCloud || this.selection) this.#shape = this.selection?.patches ? "patch" : "ball";
    this.#setShape(this.#shape);
    this.#loadHighlights();
  }

  /** Highlights the selection in the viewport, in place of whatever else was highlighted. */
  drawSelection() {
    const numbers = this.selection?.ball;
    const ball = numbers && { center: numbers.slice(0, 3), radius: numbers[3], role: "selected" };
    this.#viewport.setHighlights(this.selection?.patches ? this.#patchLayers : [], ball);
  }

  #setShape(shape) {
    this.#shape = shape;
    markCurrent(Object.values(this.#shapeButtons), this.#shapeButtons[shape]);
    this.#radiusControls.hidden = shape !== "ball";
    this.hint.textContent = HINTS[shape];
  }

  #handlePick(point, event) {
    // A patch's point must not be rounded onto a neighboring patch that is narrow on the screen.
    const zoomDigits = Math.max(0, Math.ceil(Math.log10(this.#viewport.camera.getZoom())));
    const rounded = point.map((value) => this.#round(value, SIGNIFICANT_DIGITS + zoomDigits));
    if (this.#shape === "ball") {
      this.#select({ ball: [...rounded, this.#radius.valueAsNumber] });
    } else {
      const earlierPoints = (event.shiftKey && this.selection?.patches) || [];
      this.#select({ patches: [...earlierPoints, rounded] });
    }
  }

  #resizeBall() {
    if (!this.selection?.ball) return;
    this.selection = { ball: this.selection.ball.with(3, this.#radius.valueAsNumber) };
    this.drawSelection();
  }

  #commitRadius() {
    if (!(this.#radius.valueAsNumber > 0)) {
      this.#radius.value = this.#round(this.#getModelRadius() * Math.exp(this.#slider.value), 3);
    }
    this.#updateSlider();
    this.#resizeBall();
    if (this.selection?.ball) this.#onchange();
  }

  #select(selection) {
    this.selection = selection;
    this.#loadHighlights();
    this.#onchange();
  }

  #loadHighlights() {
    this.#clear.hidden = !this.selection;
    this.#task.run(
      async (signal) => {
        const patches = this.selection?.patches;
        const parameters = { source: this.#source, patches };
        this.#patchLayers = patches
          ? (await fetchDrawing("patch-drawing", parameters, signal)).layers
          : [];
        this.drawSelection();
      },
      (error) => (this.hint.textContent = error.message),
    );
  }

  #updateSlider() {
    this.#slider.value = Math.log(this.#radius.valueAsNumber / this.#getModelRadius());
  }

  #getModelRadius() {
    return this.#viewport.camera.homeView.radius;
  }

  /** Rounds `value` at the decimal position of significant digit `digits` of the model's radius. */
  #round(value, digits) {
    const decimals = digits - Math.floor(Math.log10(this.#getModelRadius()));
    return Number(value.toFixed(Math.min(100, Math.max(0, decimals))));
  }
}
