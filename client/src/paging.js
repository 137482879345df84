// One view of the list: which rows belong to it, and how far its pages have been read.

import { withQuery } from "./api.js";
import { holdsEveryWord } from "./matching.js";
import { compare } from "./rows.js";

/** @typedef {import("./rows.js").Row} Row */

/**
 * @typedef {object} View
 * @property {string} [q] Words that the title must hold.
 * @property {boolean} [messages] Also look for `q` in messages.
 * @property {boolean | "all"} [archived]
 * @property {boolean} [unread] Only unread threads.
 * @property {string | null} [folder] Only this folder's threads.
 */
export class Paging {
  needsPage = true;
  /** Null after the last page. @type {string | null | undefined} */
  cursor;
  /** @type {Promise<void> | null} */
  loading = null;

  #view;
  /** The titles that the server matched. @type {Map<string, string | null>} */
  #found = new Map();
  /** The last row of the last page, if more follow. @type {Row | undefined} */
  #edge;

  /** @param {View} view */
  constructor(view) {
    this.#view = view;
  }

  get nextPath() {
    const { q, archived, unread, folder } = this.#view;
    return withQuery("/previews", { q, archived, unread, folder, cursor: this.cursor });
  }

  /** @param {{previews: Row[], next_cursor: string | null}} page */
  take({ previews, next_cursor }) {
    for (const row of previews) this.#found.set(row.thread_id, row.title);
    this.needsPage = false;
    this.cursor = next_cursor;
    this.#edge = next_cursor ? previews.at(-1) : undefined;
  }

  /** @param {Row} row */
  shows(row) {
    const { q, archived = false, unread, folder } = this.#view;
    const { thread_id, title } = row;
    return (
      Boolean(title || row.draft) &&
      (archived === "all" || row.archived === archived) &&
      (!unread || row.unread) &&
      (!folder || row.folder === folder) &&
      (!q || this.#found.get(thread_id) === title || holdsEveryWord(title ?? "", q)) &&
      (!this.#edge || compare(row, this.#edge) <= 0) // Past the last page there are gaps.
    );
  }

  /** The same view from its first page. Until that comes, it shows the same rows. */
  again() {
    const paging = new Paging(this.#view);
    paging.#found = this.#found;
    paging.#edge = this.#edge;
    return paging;
  }
}
