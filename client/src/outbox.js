// The messages and decisions that this device has yet to settle with the server.
// They are stored by their turn's key, so that each tab can leave one for the same chat.

/** @typedef {import("./store.js").Store} Store */

/**
 * @param {Store} store
 * @returns {(import("./turn.js").Start & {id: string, request: Record<string, any>})[]}
 */
const entries = (store) => Object.values(store.get("unsent")).filter((it) => it?.request);

/** One chat's. */
export class Outbox {
  #store;
  #id;
  #runs;

  /** @param {Store} store @param {string} id @param {import("./runs.js").Runs} runs */
  constructor(store, id, runs) {
    this.#store = store;
    this.#id = id;
    this.#runs = runs;
  }

  /** The ids of the chats that have any. @param {Store} store */
  static chats(store) {
    return [...new Set(entries(store).map(({ id }) => id))];
  }

  get oldest() {
    return entries(this.#store).find((it) => it.id === this.#id && this.#runs.keyOf(it.request));
  }

  /**
   * @param {Record<string, any>} request
   * @param {Pick<import("./turn.js").Start, "isCancelled" | "scrap">} [progress]
   */
  keep(request, progress) {
    this.#set(request, { id: this.#id, request, ...progress });
  }

  /** @param {Record<string, any>} request */
  drop(request) {
    this.#set(request, undefined);
  }

  /** @param {Record<string, any>} request @param {object | undefined} entry */
  #set(request, entry) {
    const key = this.#runs.keyOf(request);
    if (key) this.#store.set("unsent", key, entry);
  }
}
