// Asks the server one step at a time, so that replies cannot overtake each other.

import { asApiError } from "./errors.js";
import { backoff, pause } from "./timing.js";

/**
 * When to take the next step: at once, after a backoff ("wait"), or only when woken ("rest").
 * @typedef {"wait" | "rest" | void} Next
 */

/**
 * @typedef {object} Work
 * @property {() => boolean} isNeeded
 * @property {() => Promise<void>} begin
 * @property {(signal: AbortSignal) => Promise<Next>} step
 * @property {(error: import("./errors.js").ApiError) => Next} fail
 * @property {() => void} stepped
 * @property {() => void} end
 */

export class Loop {
  #work;
  #isRunning = false;
  #waits = 0;
  #connection = new AbortController();
  #nap = new AbortController();

  /** @param {Work} work */
  constructor(work) {
    this.#work = work;
  }

  /** Ends a wait or a rest, or starts the loop. */
  wake() {
    this.#nap.abort();
    if (!this.#isRunning && this.#work.isNeeded()) this.#run();
  }

  /** Breaks off the step under way, which is then no failure. */
  hangUp() {
    this.#connection.abort();
  }

  resetBackoff() {
    this.#waits = 0;
  }

  async #run() {
    const work = this.#work;
    this.#isRunning = true;
    await work.begin();
    while (work.isNeeded()) {
      const { signal } = (this.#connection = new AbortController());
      const nap = (this.#nap = new AbortController());
      const next = await work
        .step(signal)
        .catch((error) => (signal.aborted ? undefined : work.fail(asApiError(error))));
      work.stepped();
      if (next) await pause(next === "rest" ? Infinity : backoff(this.#waits++), nap.signal);
    }
    this.#isRunning = false;
    work.end();
  }
}
