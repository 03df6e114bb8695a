// The archive's status, which is polled so that the page notices a running `index`.

import { fetchJson } from "./api.js";

const POLL_INTERVAL_MILLISECONDS = 2000;

/** Dispatches "change" after each poll. `value` is the last answer, and `error` the last failure. */
class ArchiveStatus extends EventTarget {
  value = null;
  error = null;

  async startPolling() {
    if (!document.hidden || !this.value) {
      try {
        this.value = await fetchJson("status");
        this.error = null;
      } catch (error) {
        this.error = error;
      }
      this.dispatchEvent(new Event("change"));
    }
    setTimeout(() => this.startPolling(), POLL_INTERVAL_MILLISECONDS);
  }
}

export const archiveStatus = new ArchiveStatus();
