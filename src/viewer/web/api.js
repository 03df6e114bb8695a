// Requests to the server. URLs are relative to the page, whose path has the token.

import { decodeDrawing } from "./drawing.js";

async function post(url, body, signal) {
  let response;
  try {
    response = await fetch(url, { method: "POST", body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Error("The server does not answer. Is `shapedb serve` still running?");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function fetchJson(endpoint, parameters = {}, signal = undefined) {
  return (await post(`api/${endpoint}`, JSON.stringify(parameters), signal)).json();
}

export async function fetchDrawing(endpoint, parameters, signal) {
  const response = await post(`api/${endpoint}`, JSON.stringify(parameters), signal);
  return decodeDrawing(await response.arrayBuffer());
}

/** Returns the source by which later requests refer to `file`. */
export async function uploadFile(file, signal) {
  const query = new URLSearchParams({ name: file.name });
  return (await post(`api/upload?${query}`, file, signal)).json();
}

/** Returns the `{key}` or `{upload}` that identifies `model` in requests and in routes. */
export function getSource({ key, upload }) {
  return key === undefined ? { upload } : { key };
}

export function getThumbnailUrl(model) {
  const version = model.recorded?.hash ?? model.recorded?.area ?? "";
  return `api/model-thumbnail?${new URLSearchParams({ ...getSource(model), version })}`;
}

export function getHitThumbnailUrl(hitId) {
  return `api/hit-thumbnail?${new URLSearchParams(hitId)}`;
}

/** Runs one asynchronous task at a time: starting another cancels the requests of the last. */
export class LatestTask {
  #controller = new AbortController();

  /** Calls `task` with an abort signal, and `showError` if it fails without being cancelled. */
  async run(task, showError) {
    this.cancel();
    const { signal } = this.#controller;
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) showError(error);
    }
  }

  cancel() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }
}
