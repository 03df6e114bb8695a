// A message across the top of the window.

import { createElement, setChildren } from "./dom.js";

export class Banner {
  #element = createElement("div.banner", { hidden: true, role: "status" });

  constructor() {
    document.getElementById("banners").append(this.#element);
  }

  show(text, ...buttons) {
    this.#element.classList.remove("error");
    this.#element.hidden = false;
    setChildren(this.#element, createElement("span", {}, text), buttons);
  }

  showError(error, ...buttons) {
    this.show(error.message, ...buttons);
    this.#element.classList.add("error");
  }

  hide() {
    this.#element.hidden = true;
  }
}
