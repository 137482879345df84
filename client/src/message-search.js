// One search of the user's messages. The list asks it again whenever the answer may have changed.

import { withQuery } from "./api.js";
import { asApiError } from "./errors.js";
import { Refresher } from "./timing.js";

/**
 * @typedef {object} Match
 * @property {string} thread_id
 * @property {string | null} title
 * @property {string} message_id Open it with `conversation.open({ around })`.
 * @property {string} snippet Plain text.
 * @property {[number, number][]} ranges The words found, in code points.
 * @property {{text: string, isHit: boolean}[]} parts The snippet, cut at those ranges.
 */

export class MessageSearch extends Refresher {
  /** @type {Match[]} */
  matches = [];
  loaded = false;
  hasMore = false;
  /** The server is still reading old threads. */
  partial = false;
  /** @type {import("./errors.js").ApiError | null} */
  error = null;

  #api;
  #q;
  #pages = 1;
  #pagesShown = 0;

  /**
   * @param {import("./api.js").Api} api
   * @param {string} q
   * @param {{changed: () => void, isLive: () => boolean}} owner
   */
  constructor(api, q, { changed, isLive }) {
    super(() => this.#load().finally(changed), isLive);
    this.#api = api;
    this.#q = q;
  }

  loadMore() {
    this.#pages = this.#pagesShown + 1;
    return this.refresh();
  }

  /** From the first page, so that new matches appear and lost ones go. */
  async #load() {
    try {
      const found = [];
      let page;
      let count = 0;
      for (; count < this.#pages && page?.next_cursor !== null; count++) {
        const query = { q: this.#q, cursor: page?.next_cursor };
        page = await this.#api.json("GET", withQuery("/messages/search", query));
        found.push(...page.matches);
      }
      this.matches = found.map((match) => ({ ...match, parts: partsOf(match) }));
      this.#pagesShown = count;
      this.hasMore = page.next_cursor !== null;
      this.partial = page.partial;
      this.loaded = true;
      this.error = null;
    } catch (error) {
      this.error = asApiError(error);
    }
    return this.error ? !this.error.isPassing : !this.partial;
  }
}

/** @param {Match} match */
function partsOf({ snippet, ranges }) {
  const points = [...snippet];
  const cuts = [0, ...ranges.flat(), points.length];
  return cuts
    .slice(1)
    .map((end, place) => ({
      text: points.slice(cuts[place], end).join(""),
      isHit: place % 2 === 1,
    }))
    .filter(({ text }) => text);
}
