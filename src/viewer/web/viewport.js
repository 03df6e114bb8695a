// A 3D view of one model, with its view buttons and its messages.

import { computeBoundingBall } from "./bounds.js";
import { Camera } from "./camera.js";
import { attachControls } from "./controls.js";
import { createButton, createElement, createError, createSpinner, setChildren } from "./dom.js";
import { pickPoint } from "./picking.js";
import { Renderer } from "./renderer.js";
import { scale } from "./vector.js";

const AXIS_VIEWS = [
  { name: "X", eye: [1, 0, 0], up: [0, 0, 1] },
  { name: "Y", eye: [0, -1, 0], up: [0, 0, 1] },
  { name: "Z", eye: [0, 0, 1], up: [0, 1, 0] },
];

/** The radius of a close-up over that of the highlights, which leaves some of their surroundings. */
const CLOSE_UP_MARGIN = 1.6;

export class Viewport {
  /** Called with a point in model coordinates and the pointer event, when a surface is clicked. */
  onpick = null;
  camera;
  #canvas = createElement("canvas", { tabIndex: 0, ariaLabel: "3D view" });
  #message = createElement("div.viewport-message");
  #closeUpButton = createButton(
    "Close-up",
    () => this.#showCloseUp(),
    "Zoom to the highlighted surface",
  );
  #scene = { surfaces: [], overlays: [], ball: null };
  #renderer = null;
  #rendererError = null;
  #isFramePending = false;

  constructor() {
    const buttons = createElement(
      "div.view-buttons.button-group",
      {},
      AXIS_VIEWS.map((view) =>
        createButton(
          view.name,
          () => this.#lookAlongAxis(view),
          `Look along the ${view.name} axis`,
        ),
      ),
      this.#closeUpButton,
      createButton("Reset", () => this.camera.reset(), "Show the whole model (F)"),
    );
    this.element = createElement("div.viewport", {}, this.#canvas, buttons, this.#message);
    this.setCamera(new Camera());
    attachControls(this.#canvas, this);
    new ResizeObserver(this.#requestFrame).observe(this.#canvas);
    // Preventing the default lets the browser restore the context.
    this.#canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    this.#canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = null;
      this.#requestFrame();
    });
  }

  setCamera(camera) {
    this.camera?.removeEventListener("change", this.#requestFrame);
    this.camera = camera;
    camera.addEventListener("change", this.#requestFrame);
  }

  showLoading(text = "Loading…") {
    this.#replaceScene([], "loading", createSpinner(text));
  }

  showError(error) {
    this.#replaceScene([], "error", createError(error));
  }

  /** Draws the layers `surfaces`. Without WebGL, it shows the image at `thumbnailUrl` instead. */
  showSurfaces(surfaces, thumbnailUrl) {
    if (this.#ensureRenderer()) {
      this.#replaceScene(surfaces, "ready");
    } else {
      const image = createElement("img", { src: thumbnailUrl, alt: "" });
      this.#replaceScene([], "error", image, createError(this.#rendererError));
    }
  }

  /** Draws the layers `overlays` over the surfaces, and tints `ball` as `Renderer` describes. */
  setHighlights(overlays, ball = null) {
    this.#scene = { ...this.#scene, overlays, ball };
    this.#closeUpButton.hidden = overlays.length === 0 && !ball;
    this.#requestFrame();
  }

  handleClick(position, event) {
    const point = this.onpick && this.#pick(position);
    if (point) this.onpick(point, event);
  }

  /** When zoomed in, turns about the surface in the middle, so that it stays in view. */
  handleOrbitStart() {
    const point = this.camera.getZoom() > 2 && this.#pick([0, 0]);
    if (point) this.camera.setPivotDepth(point);
  }

  #showCloseUp() {
    const { center, radius } = this.#scene.ball ?? computeBoundingBall(this.#scene.overlays);
    this.camera.frameBall({ center, radius: CLOSE_UP_MARGIN * radius });
  }

  #pick(position) {
    const [layer] = this.#scene.surfaces;
    return layer && pickPoint(layer, this.camera.getViewMatrix(), position);
  }

  /** A second click on the same button looks from the opposite side. */
  #lookAlongAxis({ eye, up }) {
    const isCurrent = eye.every((value, axis) => value === this.camera.eye[axis]);
    this.camera.lookFrom(scale(eye, isCurrent ? -1 : 1), up);
  }

  #replaceScene(surfaces, state, ...messages) {
    this.#scene.surfaces = surfaces;
    this.element.dataset.state = state;
    setChildren(this.#message, messages);
    this.setHighlights([]);
  }

  /** Creates the renderer on first use, which takes a while. Returns whether there is one. */
  #ensureRenderer() {
    try {
      this.#renderer ??= new Renderer(this.#canvas);
    } catch (error) {
      this.#rendererError = error;
    }
    return this.#renderer !== null;
  }

  #requestFrame = () => {
    if (this.#isFramePending) return;
    this.#isFramePending = true;
    requestAnimationFrame(() => {
      this.#isFramePending = false;
      this.#drawFrame();
    });
  };

  #drawFrame() {
    const canvas = this.#canvas;
    const isVisible = this.element.dataset.state === "ready" && canvas.clientWidth > 0;
    if (!isVisible || !this.#ensureRenderer()) return;
    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.round(canvas.clientHeight * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    this.#renderer.drawFrame(this.#scene, this.camera);
  }
}
