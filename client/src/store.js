// What one user keeps on this device: in memory, and in the app's storage if it gave one.

/**
 * `localStorage`, or React Native's `AsyncStorage`.
 * @typedef {object} Storage
 * @property {(key: string) => string | null | Promise<string | null>} getItem
 * @property {(key: string, value: string) => unknown} setItem
 * @property {(key: string) => unknown} removeItem
 */
/** @typedef {"list" | "edits" | "drafts" | "unsent"} Shelf */

/** @type {Shelf[]} */
const SHELVES = ["list", "edits", "drafts", "unsent"];

export class Store {
  /** @type {Record<Shelf, Record<string, any>>} */
  #memory = { list: {}, edits: {}, drafts: {}, unsent: {} };
  #storage;
  #owner;
  #writes;

  /** @param {Storage} [storage] @param {string[]} [owner] */
  constructor(storage, owner = []) {
    this.#storage = storage;
    this.#owner = owner;
    const load = async (/** @type {Shelf} */ shelf) => {
      const stored = await this.#read(shelf);
      this.#memory[shelf] = { ...stored, ...this.#memory[shelf] };
    };
    /** Resolves once the storage has been read. @type {Promise<unknown>} */
    this.ready = Promise.all(SHELVES.map(load));
    this.#writes = this.ready;
  }

  /** @param {Shelf} shelf */
  get(shelf) {
    return this.#memory[shelf];
  }

  /** @param {Shelf} shelf @param {string} key @param {unknown} [value] None removes the key. */
  set(shelf, key, value) {
    this.#memory[shelf] = withEntry(this.#memory[shelf], key, value);
    // Read again, so that what another tab has written stays.
    this.#write(async () => {
      const entries = withEntry(await this.#read(shelf), key, value);
      await this.#storage?.setItem(this.#key(shelf), JSON.stringify(entries));
    });
  }

  /** Removes everything, and writes no more. */
  async forget() {
    const storage = this.#storage;
    this.#storage = undefined;
    await this.#writes;
    for (const shelf of SHELVES) {
      this.#memory[shelf] = {};
      await storage?.removeItem(this.#key(shelf));
    }
  }

  /** A storage that is full or broken costs only the copy. @param {() => Promise<void>} work */
  #write(work) {
    if (this.#storage) this.#writes = this.#writes.then(work).catch(() => {});
  }

  /** @param {Shelf} shelf */
  async #read(shelf) {
    try {
      const entries = JSON.parse((await this.#storage?.getItem(this.#key(shelf))) ?? "{}");
      return entries?.constructor === Object ? entries : {};
    } catch {
      return {};
    }
  }

  /** @param {Shelf} shelf */
  #key(shelf) {
    return `threadgate.1.${shelf}:${JSON.stringify(this.#owner)}`;
  }
}

/** @param {Record<string, any>} entries @param {string} key @param {unknown} value */
function withEntry(entries, key, value) {
  const next = { ...entries, [key]: value };
  if (value === undefined) delete next[key];
  return next;
}
