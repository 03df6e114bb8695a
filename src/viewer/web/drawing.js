// Decodes the geometry that `drawing.rs` encodes.

const ARRAY_TYPES = Object.entries({
  positions: Float32Array,
  normals: Float32Array,
  triangles: Uint32Array,
  edges: Uint32Array,
});

/** Returns the drawing's header, with the arrays added to each of its `layers`. */
export function decodeDrawing(buffer) {
  const [headerLength] = new Uint32Array(buffer, 0, 1);
  const drawing = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, headerLength)));
  let offset = 4 + headerLength;
  for (const layer of drawing.layers) {
    for (const [index, [name, ArrayType]] of ARRAY_TYPES.entries()) {
      layer[name] = new ArrayType(buffer, offset, layer.lengths[index]);
      offset += layer[name].byteLength;
    }
  }
  return drawing;
}

export function selectLayers(drawing, ...roles) {
  return drawing.layers.filter((layer) => roles.includes(layer.role));
}
