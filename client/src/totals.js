// What the server works out from all of a user's threads: the unread count and the folders.

import { asApiError } from "./errors.js";
import { Refresher } from "./timing.js";

export class Totals {
  unreadCount = 0;
  /** @type {{name: string, count: number}[]} */
  folders = [];

  #api;
  #owner;
  #counting;
  /** @type {Refresher | null} */
  #filing = null;

  /**
   * @param {import("./api.js").Api} api
   * @param {{changed: () => void, isLive: () => boolean}} owner
   */
  constructor(api, owner) {
    this.#api = api;
    this.#owner = owner;
    this.#counting = this.#refresher("/previews?limit=1", (page) => {
      this.unreadCount = page.unread_count;
    });
  }

  loadFolders() {
    this.#filing ??= this.#refresher("/previews/folders", (reply) => {
      this.folders = reply.folders;
    });
    return this.#filing.refresh();
  }

  /**
   * After a row's change.
   * @param {(...fields: (keyof import("./rows.js").Row)[]) => boolean} mayDiffer
   */
  follow(mayDiffer) {
    if (mayDiffer("unread", "archived")) this.#counting.refresh();
    if (mayDiffer("folder", "archived")) this.#filing?.refresh();
  }

  /** After a catch-up, which gave this count. @param {number} unreadCount */
  check(unreadCount) {
    if (this.#counting.isDue || this.unreadCount !== unreadCount) this.#counting.refresh();
    this.#filing?.refresh();
  }

  pause() {
    this.#counting.pause();
    this.#filing?.pause();
  }

  /** @param {string} path @param {(reply: any) => void} take */
  #refresher(path, take) {
    const ask = async () => {
      try {
        take(await this.#api.json("GET", path));
      } catch (error) {
        return !asApiError(error).isPassing;
      }
      this.#owner.changed();
      return true;
    };
    return new Refresher(ask, this.#owner.isLive);
  }
}
