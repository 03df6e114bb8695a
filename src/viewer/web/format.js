// Numbers and model descriptions as text.

const UNIT_NAMES = new Map([
  [0.001, "mm"],
  [1, "m"],
]);

export function formatNumber(value) {
  return String(Number(value.toPrecision(4)));
}

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

/** Formats a length, area or volume of `model`, with its unit if the file declares one. */
export function formatMeasure(value, model, exponent = "") {
  if (typeof value !== "number") return undefined;
  const unit = UNIT_NAMES.get(model.metres_per_unit);
  return formatNumber(value) + (unit ? ` ${unit}${exponent}` : "");
}

export function formatDimensions(model) {
  if (!model.dimensions) return undefined;
  const [x, y, z] = model.dimensions;
  return `${formatNumber(x)} × ${formatNumber(y)} × ${formatMeasure(z, model)}`;
}

/** Returns the key of a stored model, or the name of an uploaded file. */
export function getFullName(model) {
  return model.key ?? model.name;
}

export function getFileName(model) {
  return getFullName(model).split(/[/\\]/).at(-1);
}

/** Returns the name of the directory that contains the model's file, which may be empty. */
export function getDirectoryName(model) {
  return getFullName(model).split(/[/\\]/).at(-2) ?? "";
}

/** Returns the user's attributes as "name: value" lines. */
export function formatAttributes(model) {
  return Object.entries(model.attributes ?? {}).map(([name, value]) => `${name}: ${value}`);
}

/** Returns pairs of a name and a value, for everything that is known about `model`. */
export function listFacts(model) {
  const { recorded } = model;
  return [
    ...Object.entries(model.attributes ?? {}),
    ["Dimensions", formatDimensions(model)],
    ["Size", formatMeasure(recorded.size, model)],
    ["Area", formatMeasure(recorded.area || undefined, model, "²")],
    ["Volume", formatMeasure(model.volume, model, "³")],
    ["Triangles", recorded.triangles ? recorded.triangles.toLocaleString("en") : undefined],
    ["Points", recorded.points ? recorded.points.toLocaleString("en") : undefined],
    ["Format", recorded.format],
    ["File size", recorded.bytes && formatCount(recorded.bytes, "byte")],
    ["Modified", recorded.modified],
    ["Key", model.key],
    ["File", model.is_missing ? "missing" : undefined],
  ];
}
