// A chat's row in the list. It says when the thread has moved on, perhaps on another device.

export class RowWatch {
  #list;
  #id;
  #changed;
  #seen = "";
  /** @type {string | undefined} */
  #markedAt;

  /**
   * @param {import("./list.js").ThreadList | undefined} list With none, it does nothing.
   * @param {string} id
   * @param {() => void} changed
   */
  constructor(list, id, changed) {
    this.#list = list;
    this.#id = id;
    this.#changed = changed;
  }

  get row() {
    return this.#list?.get(this.#id);
  }

  start() {
    this.#list?.addEventListener("change", this.#check);
  }

  stop() {
    this.#list?.removeEventListener("change", this.#check);
  }

  /** Gives the row. Only a change from here on is reported. */
  look() {
    this.#seen = this.#summary();
    return this.row;
  }

  /** For a chat that is on no page so far. */
  async load() {
    if (this.#list?.loaded && this.row === undefined) await this.#list.load(this.#id);
  }

  /** @param {import("./rows.js").Row | null | undefined} row From before the messages came. */
  markRead(row) {
    if (!row?.unread || this.#markedAt === row.updated_at) return;
    this.#markedAt = row.updated_at;
    // If that fails it stays unread, which is all there is to say.
    this.#list?.markRead(this.#id, row.updated_at).catch(() => {});
  }

  #summary() {
    const { row } = this;
    const news = row ? [row.status, row.last_message_at, row.updated_at, row.unread] : `${row}`;
    return JSON.stringify([news, this.#list?.loaded && !row, !this.#list?.error]);
  }

  #check = () => {
    const before = this.#seen;
    this.look();
    if (this.#seen !== before) this.#changed();
  };
}
