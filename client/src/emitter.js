/** @typedef {(event: {type: string, target: any, detail?: any}) => void} Listener */

/** The part of EventTarget that is needed here. Not every React Native has the real one. */
export class Emitter {
  /** @type {{type: string, listener: Listener, once?: boolean}[]} */
  #listeners = [];

  /**
   * @param {string} type
   * @param {Listener} listener
   * @param {{once?: boolean, signal?: AbortSignal}} [options]
   */
  addEventListener(type, listener, { once, signal } = {}) {
    if (signal?.aborted) return;
    this.removeEventListener(type, listener);
    this.#listeners = [...this.#listeners, { type, listener, once }];
    signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  /** @param {string} type @param {Listener} listener */
  removeEventListener(type, listener) {
    this.#listeners = this.#listeners.filter((it) => it.type !== type || it.listener !== listener);
  }

  /** @protected @param {unknown} [detail] */
  emit(type = "change", detail = undefined) {
    for (const { listener, once } of this.#listeners.filter((it) => it.type === type)) {
      if (once) this.removeEventListener(type, listener);
      try {
        listener({ type, target: this, detail });
      } catch (error) {
        // The app's fault is reported as its own, and does not break off a request.
        setTimeout(() => {
          throw error;
        });
      }
    }
  }
}
