// Waiting for a model's title, which the proxy makes in the background.

import { previewPath } from "./api.js";
import { pause } from "./timing.js";

const POLL_MS = [200, 300, 500, 1000];
const SLOW_POLL_MS = 2000;

/** @param {import("./rows.js").Row} row */
export const isBeingTitled = (row) =>
  row.title_generation_status === "pending" || row.title_generation_status === "running";

/**
 * Yields the thread's preview, again and again. It asks, so it works whether or not a list is live.
 * @param {import("./api.js").Api} api
 * @param {string} id
 * @returns {AsyncGenerator<import("./rows.js").Row, never>}
 */
export async function* previews(api, id) {
  for (let count = 0; ; count++) {
    yield await api.json("GET", previewPath(id));
    await pause(POLL_MS[count] ?? SLOW_POLL_MS);
  }
}
