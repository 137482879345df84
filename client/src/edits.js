// The user's edits to the list, on their way to the server.
//
// They go one at a time, so that the server ends with the last one. Each is safe to repeat, so one
// that gets no answer is neither saved nor refused: it is kept through reloads, and sent again.

import { newId } from "./api.js";
import { ApiError, asApiError } from "./errors.js";
import { backoff, pause } from "./timing.js";

const LATE_MS = 2000;
// An expired token, a slow upload or a rate limit says nothing of the edit, or of an earlier try.
const NOT_NOW = [401, 408, 429];

/**
 * @typedef {object} Edit
 * @property {string} id The thread's.
 * @property {Partial<import("./rows.js").Row> | null} change What to show meanwhile; null deletes.
 * @property {string} action The route under the thread.
 * @property {object} [body]
 * @property {boolean} [isQuiet] The user did not ask for it, so it never shows as unsaved.
 */
/**
 * @typedef {object} Entry
 * @property {string} key
 * @property {Edit} edit
 * @property {boolean} [isLate]
 * @property {ReturnType<typeof setTimeout>} [timer]
 * @property {{resolve: (value: void) => void, reject: (error: ApiError) => void}} [caller]
 */
/**
 * @typedef {object} Owner
 * @property {(edit: Edit) => Promise<void>} send
 * @property {() => void} changed
 * @property {(edit: Edit, error: ApiError) => void} refused If its caller no longer waits.
 */

export class Edits {
  /** @type {Entry[]} */
  #queue = [];
  #store;
  #owner;
  #isSending = false;
  #keepsTrying = false;
  #nap = new AbortController();

  /** @param {import("./store.js").Store} store @param {Owner} owner */
  constructor(store, owner) {
    this.#store = store;
    this.#owner = owner;
  }

  /** Those that have waited long enough for the user to be told. */
  get unsaved() {
    return this.#queue
      .filter(({ edit, isLate }) => isLate && !edit.isQuiet)
      .map(({ edit }) => edit);
  }

  /** @param {string} id @param {import("./rows.js").Row | null | undefined} row */
  over(id, row) {
    for (const { edit, isLate } of this.#queue) {
      if (edit.id !== id || !row) continue;
      row = edit.change && { ...row, ...edit.change };
      if (row && isLate && !edit.isQuiet) row.unsaved = true;
    }
    return row;
  }

  /** @param {Edit} edit @returns {Promise<void>} */
  add(edit) {
    return new Promise((resolve, reject) => {
      /** @type {Entry} */
      const entry = { key: newId(), edit, caller: { resolve, reject } };
      entry.timer = setTimeout(() => {
        entry.isLate = true;
        this.#owner.changed();
      }, LATE_MS);
      this.#queue.push(entry);
      this.#store.set("edits", entry.key, edit);
      this.#owner.changed();
      this.retry();
    });
  }

  /** Takes up what an earlier visit left unsaved. */
  restore() {
    const left = Object.entries(this.#store.get("edits"))
      .filter(([key, edit]) => edit?.id && !this.#queue.some((entry) => entry.key === key))
      .map(([key, edit]) => ({ key, edit, isLate: true }));
    this.#queue.unshift(...left);
  }

  /** @param {boolean} keepsTrying Otherwise, edits with no answer wait for `retry`. */
  keepTrying(keepsTrying) {
    this.#keepsTrying = keepsTrying;
    this.retry();
  }

  async retry() {
    this.#nap.abort();
    if (this.#isSending) return;
    this.#isSending = true;
    for (let failures = 0; this.#queue.length;) {
      this.#nap = new AbortController();
      if (await this.#send(this.#queue[0])) failures = 0;
      else if (failures++) await this.#wait(failures - 1);
    }
    this.#isSending = false;
  }

  /** Whether the server has decided. @param {Entry} entry */
  async #send(entry) {
    const error = await this.#owner.send(entry.edit).then(() => null, asApiError);
    if (error && (error.isPassing || NOT_NOW.includes(error.status))) return false;
    clearTimeout(entry.timer);
    this.#queue.splice(this.#queue.indexOf(entry), 1);
    this.#store.set("edits", entry.key);
    this.#owner.changed();
    if (!error) entry.caller?.resolve();
    else if (entry.caller) entry.caller.reject(error);
    else if (!entry.edit.isQuiet) this.#owner.refused(entry.edit, error);
    return true;
  }

  /** @param {number} failures */
  #wait(failures) {
    for (const entry of this.#queue) {
      clearTimeout(entry.timer);
      entry.caller?.reject(new ApiError(0, { code: "unconfirmed" }));
      Object.assign(entry, { isLate: true, caller: undefined });
    }
    this.#owner.changed();
    return pause(this.#keepsTrying ? backoff(failures) : Infinity, this.#nap.signal);
  }
}
