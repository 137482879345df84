// An unbroken stretch of a thread's saved messages, read a page at a time.

import { withQuery } from "./api.js";
import { unless } from "./errors.js";
import { textOf, withMarks } from "./messages.js";

/** @typedef {import("./messages.js").Message} Message */
/** @typedef {{id: string, value: any, truncated?: boolean}} Interrupt */
/**
 * @typedef {object} Page
 * @property {Message[]} messages
 * @property {string | null} next_cursor
 * @property {boolean} has_more
 * @property {"idle" | "busy" | "interrupted" | "error"} status
 * @property {Interrupt[]} interrupts
 */

export class Transcript {
  /** @type {Message[]} */
  messages = [];
  /** Null until a page has come. @type {Page["status"] | null} */
  status = null;
  /** @type {Interrupt[]} */
  interrupts = [];
  hasNewer = false;

  #api;
  #path;
  /** @type {string | null} */
  #cursor = null;
  /**
   * Where the next refresh starts afresh: at a message, or at the end.
   * @type {{around?: string} | null}
   */
  #jump = {};
  /** A later page must not cut these again. @type {Map<string, Message>} */
  #wholes = new Map();

  /** @param {import("./api.js").Api} api @param {string} path The thread's. */
  constructor(api, path) {
    this.#api = api;
    this.#path = path;
  }

  get hasOlder() {
    return this.#cursor !== null;
  }

  get last() {
    return this.messages.at(-1);
  }

  get isInPlace() {
    return this.#jump === null;
  }

  has = (/** @type {string} */ id) => this.messages.some((message) => message.id === id);

  /** Whether a turn's question is not saved, rather than further back than has been read. */
  lacks(/** @type {string} */ id) {
    return !this.has(id) && (!this.hasOlder || this.messages.some(({ type }) => type === "human"));
  }

  /** @param {string} [around] With none, to the newest. */
  jump(around) {
    const isThere = around
      ? this.has(around) && !this.#isCut(around)
      : !this.hasNewer && !this.#jump;
    if (!isThere) this.#jump = { around };
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    const jump = this.#jump;
    let page = null;
    if (jump?.around) page = await this.#replace(jump, signal).catch(unless(410));
    else if (!jump && this.hasNewer) page = await this.#page({ limit: 1 }, signal);
    else if (!jump) page = await this.#catchUp(signal).catch(unless(410));
    page ??= await this.#replace({}, signal);
    // What a search has found may lie past the cut.
    if (jump?.around && this.#isCut(jump.around))
      await this.loadWhole(jump.around, signal).catch(unless(404));
    if (this.#jump === jump) this.#jump = null;
    this.interrupts = await this.#wholeInterrupts(page.interrupts, signal);
    this.status = page.status;
  }

  async loadOlder() {
    const cursor = this.#cursor;
    if (!cursor) return;
    const page = await this.#page({ cursor });
    if (cursor !== this.#cursor) return;
    this.messages = [...page.messages, ...this.messages];
    this.#cursor = page.next_cursor;
  }

  async loadNewer() {
    const after = this.last?.id;
    if (!this.hasNewer) return;
    const page = await this.#page({ after });
    if (!this.hasNewer || after !== this.last?.id) return;
    this.messages = [...this.messages, ...page.messages];
    this.hasNewer = page.has_more;
  }

  /** Reads one message whole, and shows it so. @param {string} id @param {AbortSignal} [signal] */
  async loadWhole(id, signal) {
    const path = `${this.#path}/messages/${encodeURIComponent(id)}`;
    const whole = withMarks(await this.#api.json("GET", path, { signal }));
    this.#wholes.set(id, whole);
    this.messages = this.messages.map((message) => (message.id === id ? whole : message));
    return whole;
  }

  /** The next refresh reads the newest page, since an edit has taken messages away. */
  startAgain() {
    this.#jump = {};
  }

  /** From the last question on, since a run may rewrite its own messages. */
  async #catchUp(/** @type {AbortSignal} */ signal) {
    const start = (this.messages.findLast(({ type }) => type === "human") ?? this.messages[0])?.id;
    if (!start) return null;
    /** @type {Message[]} */
    const newer = [];
    let page;
    do {
      page = await this.#page({ after: newer.at(-1)?.id ?? start }, signal);
      newer.push(...page.messages);
    } while (page.has_more && newer.at(-1)?.id);
    const kept = this.messages.findIndex(({ id }) => id === start) + 1;
    this.messages = [...this.messages.slice(0, kept), ...newer];
    return page;
  }

  /** @param {object} query @param {AbortSignal} signal */
  async #replace(query, signal) {
    const page = await this.#page(query, signal);
    this.messages = page.messages;
    this.#cursor = page.next_cursor;
    this.hasNewer = page.has_more;
    return page;
  }

  /** @param {object} query @param {AbortSignal} [signal] @returns {Promise<Page>} */
  async #page(query, signal) {
    const page = await this.#api.json("GET", withQuery(`${this.#path}/messages`, query), {
      signal,
    });
    return { ...page, messages: page.messages.map(this.#asKnown) };
  }

  #asKnown = (/** @type {Message} */ message) => {
    const whole = message.truncated && this.#wholes.get(message.id);
    return whole && textOf(whole).startsWith(textOf(message)) ? whole : withMarks(message);
  };

  #isCut(/** @type {string} */ id) {
    return this.messages.some((message) => message.id === id && message.truncated);
  }

  /**
   * No one should approve what they cannot read.
   * @param {Interrupt[]} interrupts
   * @param {AbortSignal} signal
   */
  async #wholeInterrupts(interrupts, signal) {
    if (!interrupts.some(({ truncated }) => truncated)) return interrupts;
    const { tasks } = await this.#api.json("GET", `${this.#path}/state?select=tasks`, { signal });
    return tasks.flatMap((/** @type {{interrupts: Interrupt[]}} */ task) => task.interrupts);
  }
}
