// Thumbnails that load when they come into view, a few at a time.

import { createElement } from "./dom.js";

/** A browser opens six connections to a server. The others stay free for searches. */
const MAX_CONCURRENT_LOADS = 3;

const queue = new Set();
let loadCount = 0;

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting && !target.src) queue.add(target);
    else queue.delete(target);
  }
  startLoads();
});

/** Creates a box that shows the image at `url`, or the words "no mesh" if `url` is absent. */
export function createThumbnail(url) {
  if (!url) return createElement("span.thumbnail", {}, "no mesh");
  const image = createElement("img", { alt: "", draggable: false });
  image.dataset.url = url;
  observer.observe(image);
  return createElement("span.thumbnail", {}, image);
}

function startLoads() {
  for (const image of queue) {
    if (loadCount >= MAX_CONCURRENT_LOADS) return;
    queue.delete(image);
    observer.unobserve(image);
    if (image.isConnected) loadImage(image);
  }
}

async function loadImage(image) {
  loadCount++;
  image.src = image.dataset.url;
  try {
    await image.decode();
    image.classList.add("loaded");
  } catch {
    image.replaceWith("no picture");
  }
  loadCount--;
  startLoads();
}
