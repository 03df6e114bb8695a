// Building elements. Strings become text nodes, so names and attributes are never parsed as HTML.

/**
 * Creates an element from a selector such as "button.primary". `properties` are assigned to it,
 * and absent children are skipped.
 */
export function createElement(selector, properties = {}, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = Object.assign(document.createElement(tagName), properties);
  element.classList.add(...classNames);
  setChildren(element, ...children);
  return element;
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
}

export function createButton(label, onclick, title = "") {
  return createElement("button", { type: "button", onclick, title }, label);
}

export function createField(label, control) {
  return createElement("label.field", {}, createElement("span", {}, label), control);
}

/** `labels` maps each option's value to its text. */
export function createOptions(labels) {
  return [...labels].map(([value, label]) => new Option(label, value));
}

/** Creates an input for a `--where` expression. */
export function createFilterInput(onchange) {
  const placeholder = "format = stl and size < 50";
  return createElement("input.filter", { type: "text", placeholder, spellcheck: false, onchange });
}

/** Returns the trimmed text of `input`, or undefined if it is empty. */
export function readText(input) {
  return input.value.trim() || undefined;
}

export function createNotice(text) {
  return createElement("p.notice", { role: "status" }, text);
}

export function createError(error) {
  return createElement("p.notice.error", { role: "alert" }, error.message);
}

export function createSpinner(text) {
  return createElement("p.spinner", { role: "status" }, text);
}

/** Creates a definition list from pairs of a name and a value. Absent values are skipped. */
export function createFactList(facts) {
  const rows = facts.filter(([, value]) => value !== undefined && value !== null);
  const cells = rows.flatMap(([name, value]) => [
    createElement("dt", {}, name),
    createElement("dd", {}, String(value)),
  ]);
  return createElement("dl.facts", {}, cells);
}

/** Marks `current` among `elements`, for the style sheet and for assistive technology. */
export function markCurrent(elements, current) {
  for (const element of elements) element.ariaCurrent = element === current ? "true" : null;
}

/** Creates an element that calls `callback` whenever it is scrolled into view. */
export function createScrollTrigger(callback) {
  const trigger = createElement("div.scroll-trigger");
  new IntersectionObserver((entries) => {
    if (entries.at(-1).isIntersecting) callback();
  }).observe(trigger);
  return trigger;
}
