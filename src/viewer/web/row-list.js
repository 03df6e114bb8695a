// A list of which one row is current. The up and down keys walk through it.

import { createElement, markCurrent, setChildren } from "./dom.js";

const KEY_STEPS = new Map([
  ["ArrowUp", -1],
  ["ArrowDown", 1],
]);

export class RowList {
  #rows = [];
  element = createElement("div.rows.scroll");

  /** Shows `messages`, then `rows`. Each row has its `content`, and an `onselect` callback. */
  show(rows, ...messages) {
    this.#rows = rows.map(({ content, onselect }, index) => {
      const row = createElement("div.row", { tabIndex: 0, role: "button" }, content);
      row.onclick = (event) => {
        if (event.target.closest("a")) return;
        markCurrent(this.#rows, row);
        onselect();
      };
      row.onkeydown = (event) => this.#handleKey(event, index);
      return row;
    });
    setChildren(this.element, messages, this.#rows);
    this.element.scrollTop = 0;
  }

  clearCurrent() {
    markCurrent(this.#rows, null);
  }

  #handleKey(event, index) {
    const isActivation = event.target === this.#rows[index] && ["Enter", " "].includes(event.key);
    const row = this.#rows[index + (isActivation ? 0 : KEY_STEPS.get(event.key))];
    if (!row) return;
    event.preventDefault();
    row.focus();
    row.click();
  }
}
