// Drawing layers with WebGL 2: first the surfaces, then their overlays, then the edges.

import { NORMAL_LOCATION, POSITION_LOCATION, Primitive, useProgram } from "./shaders.js";
import { getScale, multiplyMatrices, transformPoint } from "./vector.js";

/** The colour of each role. `base.css` repeats them for the legends. */
const COLORS = {
  surface: [0.78, 0.84, 0.93],
  aligned_surface: [0.78, 0.84, 0.93],
  selected: [1.0, 0.55, 0.15],
  placed: [1.0, 0.55, 0.15],
  placed_query: [1.0, 0.55, 0.15],
  similar: [0.33, 0.82, 0.57],
  added: [0.2, 0.8, 0.35],
  removed: [0.98, 0.25, 0.22],
};
const EDGE_COLOR = [0.12, 0.16, 0.23, 0.7];
/** The opacity with which a hidden overlay shows through the surface. */
const HIDDEN_OVERLAY_ALPHA = 0.25;
/** Offsets towards the eye in view units, by which coincident geometry wins the depth test. */
const OVERLAY_DEPTH_BIAS = 0.003;
const EDGE_DEPTH_BIAS = 0.006;
/** The depth that is drawn on each side of the camera's center, in model radii. */
const DEPTH_RANGE = 8;
/** A point's diameter over the cloud's spacing, which closes most gaps. */
const POINT_SIZE_PER_SPACING = 1.5;
const MIN_POINT_PIXELS = 2;

export class Renderer {
  #gl;
  #uniforms;
  /** The GPU buffers of each layer in the last frame. */
  #buffers = new Map();

  /** Throws if the browser lacks WebGL 2. */
  constructor(canvas) {
    const gl = canvas.getContext("webgl2");
    if (!gl) {
      throw new Error(
        "This browser has no WebGL 2, so models cannot be turned and regions cannot be selected. " +
          "Enable hardware acceleration, or use another browser. Searching with whole models works.",
      );
    }
    this.#gl = gl;
    this.#uniforms = useProgram(gl);
    gl.enable(gl.DEPTH_TEST);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    // Points without normals are lit as if they all had this one.
    gl.vertexAttrib3f(NORMAL_LOCATION, 0.6, 0.6, 0.6);
  }

  /** `ball` is null, or has the `center`, `radius` and `role` of a ball in which to tint surfaces. */
  drawFrame({ surfaces, overlays, ball }, camera) {
    const gl = this.#gl;
    const { width, height } = gl.canvas;
    const side = Math.min(width, height);
    const viewMatrix = camera.getViewMatrix();
    this.#updateBuffers([...surfaces, ...overlays]);
    gl.viewport(0, 0, width, height);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    const depthScale = -1 / (DEPTH_RANGE * camera.getZoom());
    gl.uniform3f(this.#uniforms.clipScale, side / width, side / height, depthScale);
    const ballCenter = transformPoint(viewMatrix, ball?.center ?? camera.center);
    gl.uniform4f(this.#uniforms.ball, ...ballCenter, (ball?.radius ?? 0) / camera.radius);
    gl.uniform3fv(this.#uniforms.ballColor, COLORS[ball?.role ?? "surface"]);

    const pass = { viewMatrix, pixelsPerUnit: side / 2, alpha: 1, depthBias: 0 };
    const overlayPass = { ...pass, depthBias: OVERLAY_DEPTH_BIAS };
    gl.disable(gl.BLEND);
    gl.depthFunc(gl.LEQUAL);
    for (const layer of surfaces) this.#drawFaces(layer, pass);
    for (const layer of overlays) this.#drawFaces(layer, overlayPass);
    gl.enable(gl.BLEND);
    gl.depthMask(false);
    for (const layer of [...surfaces, ...overlays]) this.#drawEdges(layer, viewMatrix);
    gl.depthFunc(gl.GREATER);
    const hiddenPass = { ...overlayPass, alpha: HIDDEN_OVERLAY_ALPHA };
    for (const layer of overlays) this.#drawFaces(layer, hiddenPass);
  }

  #drawFaces(layer, { viewMatrix, pixelsPerUnit, alpha, depthBias }) {
    const gl = this.#gl;
    const isCloud = layer.triangles.length === 0;
    gl.uniform1i(this.#uniforms.primitive, isCloud ? Primitive.POINTS : Primitive.TRIANGLES);
    gl.uniform4f(this.#uniforms.color, ...COLORS[layer.role], alpha);
    gl.uniform1f(this.#uniforms.depthBias, depthBias);
    this.#drawInstances(layer, "triangles", viewMatrix, (toView) => {
      if (isCloud) {
        const size = POINT_SIZE_PER_SPACING * layer.spacing * getScale(toView) * pixelsPerUnit;
        gl.uniform1f(this.#uniforms.pointSize, Math.max(size, MIN_POINT_PIXELS * devicePixelRatio));
        gl.drawArrays(gl.POINTS, 0, layer.positions.length / 3);
      } else {
        gl.drawElements(gl.TRIANGLES, layer.triangles.length, gl.UNSIGNED_INT, 0);
      }
    });
  }

  #drawEdges(layer, viewMatrix) {
    const gl = this.#gl;
    gl.uniform1i(this.#uniforms.primitive, Primitive.EDGES);
    gl.uniform4fv(this.#uniforms.color, EDGE_COLOR);
    gl.uniform1f(this.#uniforms.depthBias, EDGE_DEPTH_BIAS);
    this.#drawInstances(layer, "edges", viewMatrix, () => {
      gl.drawElements(gl.LINES, layer.edges.length, gl.UNSIGNED_INT, 0);
    });
  }

  /** Binds `layer` with its index array `indexName`, and calls `draw` for each of its transforms. */
  #drawInstances(layer, indexName, viewMatrix, draw) {
    const gl = this.#gl;
    const buffers = this.#buffers.get(layer);
    this.#bindAttribute(POSITION_LOCATION, buffers.positions);
    if (layer.normals.length) this.#bindAttribute(NORMAL_LOCATION, buffers.normals);
    else gl.disableVertexAttribArray(NORMAL_LOCATION);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, buffers[indexName]);
    for (const transform of layer.transforms) {
      // The product is taken in double precision, as a model may lie far from the origin.
      const toView = multiplyMatrices(viewMatrix, transform);
      gl.uniformMatrix4fv(this.#uniforms.toView, false, toView);
      draw(toView);
    }
  }

  #bindAttribute(location, buffer) {
    const gl = this.#gl;
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
  }

  /** Uploads the `layers` that are new, and frees those that are no longer drawn. */
  #updateBuffers(layers) {
    const gl = this.#gl;
    for (const [layer, buffers] of this.#buffers) {
      if (layers.includes(layer)) continue;
      for (const buffer of Object.values(buffers)) gl.deleteBuffer(buffer);
      this.#buffers.delete(layer);
    }
    for (const layer of layers.filter((layer) => !this.#buffers.has(layer))) {
      this.#buffers.set(layer, {
        positions: this.#createBuffer(gl.ARRAY_BUFFER, layer.positions),
        normals: this.#createBuffer(gl.ARRAY_BUFFER, layer.normals),
        triangles: this.#createBuffer(gl.ELEMENT_ARRAY_BUFFER, layer.triangles),
        edges: this.#createBuffer(gl.ELEMENT_ARRAY_BUFFER, layer.edges),
      });
    }
  }

  #createBuffer(target, data) {
    const buffer = this.#gl.createBuffer();
    this.#gl.bindBuffer(target, buffer);
    this.#gl.bufferData(target, data, this.#gl.STATIC_DRAW);
    return buffer;
  }
}
