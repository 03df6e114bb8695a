// Finding the surface point under the pointer.

import { getScale, multiplyMatrices, transformPoint } from "./vector.js";

/** A point of a cloud is picked within at least this distance, in view units: a few pixels. */
const MIN_POINT_TOLERANCE = 0.015;

/** Returns the frontmost point of `layer` at a view `position`, in model coordinates, or null. */
export function pickPoint(layer, viewMatrix, position) {
  const [toModel] = layer.transforms;
  const toView = multiplyMatrices(viewMatrix, toModel);
  const projected = projectPositions(layer.positions, toView, position);
  const tolerance = Math.max(MIN_POINT_TOLERANCE, layer.spacing * getScale(toView));
  const hit = layer.triangles.length
    ? findFrontTriangle(projected, layer.triangles)
    : findFrontPoint(projected, tolerance);
  if (!hit) return null;
  const local = [0, 1, 2].map((axis) =>
    hit.vertices.reduce(
      (sum, vertex, corner) => sum + hit.weights[corner] * layer.positions[3 * vertex + axis],
      0,
    ),
  );
  return transformPoint(toModel, local);
}

/** Returns view coordinates relative to `position`, so that the pointer's ray is the z axis. */
function projectPositions(positions, matrix, position) {
  const projected = new Float64Array(positions.length);
  for (let axis = 0; axis < 3; axis++) {
    const [x, y, z] = [matrix[axis], matrix[axis + 4], matrix[axis + 8]];
    const translation = matrix[axis + 12] - (position[axis] ?? 0);
    for (let index = 0; index < positions.length; index += 3) {
      projected[index + axis] =
        x * positions[index] + y * positions[index + 1] + z * positions[index + 2] + translation;
    }
  }
  return projected;
}

/** Returns the vertices of the frontmost triangle on the z axis, and the barycentric weights. */
function findFrontTriangle(projected, triangles) {
  let best = null;
  for (let index = 0; index < triangles.length; index += 3) {
    const a = 3 * triangles[index];
    const b = 3 * triangles[index + 1];
    const c = 3 * triangles[index + 2];
    const areaA = projected[b] * projected[c + 1] - projected[c] * projected[b + 1];
    const areaB = projected[c] * projected[a + 1] - projected[a] * projected[c + 1];
    const areaC = projected[a] * projected[b + 1] - projected[b] * projected[a + 1];
    const area = areaA + areaB + areaC;
    if (area === 0 || areaA * area < 0 || areaB * area < 0 || areaC * area < 0) continue;
    const z =
      (areaA * projected[a + 2] + areaB * projected[b + 2] + areaC * projected[c + 2]) / area;
    if (best && best.z >= z) continue;
    const weights = [areaA / area, areaB / area, areaC / area];
    best = { z, vertices: [a / 3, b / 3, c / 3], weights };
  }
  return best;
}

function findFrontPoint(projected, tolerance) {
  let best = null;
  for (let index = 0; index < projected.length; index += 3) {
    const z = projected[index + 2];
    const isNear = Math.hypot(projected[index], projected[index + 1]) <= tolerance;
    if (isNear && !(best && best.z >= z)) best = { z, vertices: [index / 3], weights: [1] };
  }
  return best;
}
