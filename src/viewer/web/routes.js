// The URL's fragment, which names a page and its state, so that reloading and Back work.

import { getSource } from "./api.js";

/** Returns the `page` name and the `state` object of the current URL. */
export function readRoute() {
  const [page, query] = location.hash.slice(1).split("?");
  const state = {};
  for (const [name, text] of new URLSearchParams(query)) {
    try {
      state[name] = JSON.parse(text);
    } catch {
      state[name] = text;
    }
  }
  return { page, state };
}

export function formatRoute(page, state) {
  const entries = Object.entries(state).filter(([, value]) => value !== undefined);
  return `#${page}?${new URLSearchParams(entries.map(([name, value]) => [name, JSON.stringify(value)]))}`;
}

/** Records the state of the current page, without a new history entry. */
export function replaceRoute(page, state) {
  history.replaceState(null, "", formatRoute(page, state));
}

export function getModelRoute(model) {
  return formatRoute("model", { source: getSource(model) });
}

export function getComparisonRoute(a, b) {
  return formatRoute("compare", { a: getSource(a), b: getSource(b) });
}
