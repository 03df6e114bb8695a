// Vectors as arrays of three numbers, and affine transforms as column-major 4 x 4 matrices.

export function add(a, b) {
  return a.map((value, axis) => value + b[axis]);
}

export function subtract(a, b) {
  return a.map((value, axis) => value - b[axis]);
}

export function scale(vector, factor) {
  return vector.map((value) => value * factor);
}

export function dot(a, b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

export function cross(a, b) {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

export function normalize(vector) {
  return scale(vector, 1 / Math.hypot(...vector));
}

/** Rotates `vector` about the unit vector `axis`, by Rodrigues' formula. */
export function rotate(vector, axis, radians) {
  const cosine = Math.cos(radians);
  const planar = add(scale(vector, cosine), scale(cross(axis, vector), Math.sin(radians)));
  return add(planar, scale(axis, dot(axis, vector) * (1 - cosine)));
}

export function multiplyMatrices(a, b) {
  return Array.from({ length: 16 }, (_, index) => {
    const row = index % 4;
    const column = index - row;
    return [0, 1, 2, 3].reduce((sum, term) => sum + a[4 * term + row] * b[column + term], 0);
  });
}

export function transformPoint(matrix, point) {
  return [0, 1, 2].map(
    (row) => dot([matrix[row], matrix[row + 4], matrix[row + 8]], point) + matrix[row + 12],
  );
}

/** Returns the factor by which a similarity transform multiplies lengths. */
export function getScale(matrix) {
  return Math.hypot(matrix[0], matrix[1], matrix[2]);
}
