// An orthographic trackball camera. Several viewports can share one, and then move together.
//
// In view coordinates, x points right, y up and z to the eye, and the shorter side of the viewport
// spans -1 to 1.

import { add, cross, dot, normalize, rotate, scale, subtract } from "./vector.js";

/** Single-precision vertices resolve no more than this magnification. */
const MAX_ZOOM = 2000;
const MIN_ZOOM = 0.1;
const RADIANS_PER_VIEW_UNIT = 1.8;

export class Camera extends EventTarget {
  constructor() {
    super();
    this.setHomeView({ center: [0, 0, 0], radius: 1, eye: [0, 0, 1], up: [0, 1, 0] });
  }

  /** `view` has the `center` and `radius` of the model, and the directions `eye` and `up`. */
  setHomeView(view) {
    this.homeView = view;
    this.reset();
  }

  reset() {
    this.center = this.homeView.center;
    this.radius = this.homeView.radius;
    this.lookFrom(this.homeView.eye, this.homeView.up);
  }

  lookFrom(eye, up) {
    this.eye = normalize(eye);
    this.right = normalize(cross(up, this.eye));
    this.up = cross(this.eye, this.right);
    this.#notify();
  }

  /** Turns the model as a drag by the view vector (x, y) does. */
  orbit([x, y]) {
    if (x === 0 && y === 0) return;
    const axis = normalize(this.#toModelVector([y, -x]));
    const angle = RADIANS_PER_VIEW_UNIT * Math.hypot(x, y);
    this.lookFrom(rotate(this.eye, axis, angle), rotate(this.up, axis, angle));
  }

  pan(offset) {
    this.center = subtract(this.center, this.#toModelVector(offset));
    this.#notify();
  }

  /** Magnifies by `factor`, keeping the view position `fixedPoint` in place. */
  zoom(factor, fixedPoint) {
    const zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, factor * this.getZoom()));
    const anchor = add(this.center, this.#toModelVector(fixedPoint));
    this.radius = this.homeView.radius / zoom;
    this.center = subtract(anchor, this.#toModelVector(fixedPoint));
    this.#notify();
  }

  /** Fills the view with the ball of `center` and `radius`, within the limits of the zoom. */
  frameBall({ center, radius }) {
    this.center = center;
    this.zoom(this.radius / radius, [0, 0]);
  }

  /** Moves the center of rotation along the line of sight to the depth of `point`. */
  setPivotDepth(point) {
    this.center = add(this.center, scale(this.eye, dot(subtract(point, this.center), this.eye)));
  }

  getZoom() {
    return this.homeView.radius / this.radius;
  }

  /** Returns the transform from model to view coordinates. */
  getViewMatrix() {
    const rows = [this.right, this.up, this.eye].map((axis) => scale(axis, 1 / this.radius));
    const columns = [0, 1, 2].flatMap((axis) => [...rows.map((row) => row[axis]), 0]);
    return [...columns, ...rows.map((row) => -dot(row, this.center)), 1];
  }

  #toModelVector([x, y]) {
    return add(scale(this.right, x * this.radius), scale(this.up, y * this.radius));
  }

  #notify() {
    this.dispatchEvent(new Event("change"));
  }
}
