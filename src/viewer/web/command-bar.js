// The command that gives the same result as what a page shows.

import { createButton, createElement } from "./dom.js";

export class CommandBar {
  #code = createElement("code");
  #button = createButton("Copy", () => this.#copy());
  element = createElement(
    "footer.command-bar",
    {},
    createElement("span.muted", {}, "Command"),
    this.#code,
    this.#button,
  );

  constructor() {
    this.show(null);
  }

  show(command) {
    this.#code.textContent = command ?? "";
    this.#button.textContent = "Copy";
    this.#button.disabled = !command;
  }

  async #copy() {
    getSelection().selectAllChildren(this.#code);
    try {
      await navigator.clipboard.writeText(this.#code.textContent);
      this.#button.textContent = "Copied";
    } catch {
      this.#button.textContent = "Press Ctrl-C";
    }
  }
}
