// The extent of layers, in model coordinates.

import { add, scale, transformPoint } from "./vector.js";

/** Bounds are estimated from about this many vertices, however many there are. */
const MAX_SAMPLE_COUNT = 50000;

/** Returns the `center` and `radius` of a ball around `layers`. */
export function computeBoundingBall(layers) {
  let min = [Infinity, Infinity, Infinity];
  let max = scale(min, -1);
  for (const point of sampleVertices(layers)) {
    min = min.map((value, axis) => Math.min(value, point[axis]));
    max = max.map((value, axis) => Math.max(value, point[axis]));
  }
  const center = scale(add(min, max), 0.5);
  return { center, radius: measureRadius(layers, center) };
}

/** Returns the largest distance of `layers` from `center`. */
export function measureRadius(layers, center) {
  let radius = 0;
  for (const [x, y, z] of sampleVertices(layers)) {
    radius = Math.max(radius, Math.hypot(x - center[0], y - center[1], z - center[2]));
  }
  return radius;
}

function* sampleVertices(layers) {
  for (const { positions, transforms } of layers) {
    const stride = 3 * Math.ceil((transforms.length * positions.length) / 3 / MAX_SAMPLE_COUNT);
    for (const transform of transforms) {
      for (let index = 0; index < positions.length; index += stride) {
        yield transformPoint(transform, positions.subarray(index, index + 3));
      }
    }
  }
}
