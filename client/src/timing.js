// Waiting and retrying.

const RETRY_MS = [250, 1000, 2000, 5000, 10_000];

/** @param {number} failures How many came before this one. */
export function backoff(failures) {
  return RETRY_MS[Math.min(failures, RETRY_MS.length - 1)];
}

/**
 * Ends early if `signal` is aborted. A pause of Infinity keeps no process alive.
 * @param {number} ms
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = ms < Infinity ? setTimeout(end, ms) : undefined;
    signal?.addEventListener("abort", end);
  });
}

/**
 * Runs `work` one call at a time. Calls that come meanwhile share one more run.
 * @param {() => Promise<void>} work It must not reject.
 */
export function coalesced(work) {
  let last = Promise.resolve();
  let isWaiting = false;
  return () => {
    if (!isWaiting) {
      isWaiting = true;
      last = last.then(() => {
        isWaiting = false;
        return work();
      });
    }
    return last;
  };
}

/** Keeps one of the server's answers fresh: it asks when told to, and again until that works. */
export class Refresher {
  /** An answer is awaited, or the last try failed. */
  isDue = false;

  #tries = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {() => Promise<boolean>} ask Resolves to whether that is final. It must not reject.
   * @param {() => boolean} isLive Otherwise it does not try again by itself.
   */
  constructor(ask, isLive) {
    this.refresh = coalesced(async () => {
      this.pause();
      this.isDue = true;
      this.isDue = !(await ask());
      this.#tries = this.isDue ? this.#tries + 1 : 0;
      if (this.isDue && isLive()) this.#timer = setTimeout(this.refresh, backoff(this.#tries));
    });
  }

  pause() {
    clearTimeout(this.#timer);
  }
}
