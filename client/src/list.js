// One user's conversation list, kept in step with the proxy.
//
// Three rules make it converge, whatever order the replies arrive in:
// 1. The feed (catch-up, then events) starts at the first page's revision and always wins.
// 2. Any other reply may be stale, so it never replaces what the feed has said meanwhile.
// 3. The user's edits lie over the server's rows until answered. To roll back is to drop one.

import { previewPath, threadPath, withQuery } from "./api.js";
import { Edits } from "./edits.js";
import { Emitter } from "./emitter.js";
import { ApiError, asApiError } from "./errors.js";
import { MessageSearch } from "./message-search.js";
import { Paging } from "./paging.js";
import { compare } from "./rows.js";
import { backoff, coalesced, pause } from "./timing.js";
import { isBeingTitled, previews } from "./titles.js";
import { Totals } from "./totals.js";

const STORED_ROWS = 100;

/** @typedef {import("./rows.js").Row} Row */

/** Call `start()`, and draw `rows` on every "change" event. */
export class ThreadList extends Emitter {
  /** Why the list is not live, or null. It keeps trying by itself. @type {ApiError | null} */
  error = null;

  #api;
  #edits;
  #totals;
  /** The server's previews; null once deleted. @type {Map<string, Row | null>} */
  #known = new Map();
  /** @type {Map<string, Row>} */
  #drafts = new Map();
  /** @type {string | null} */
  #revision = null;
  #paging = new Paging({});
  /** @type {MessageSearch | null} */
  #search = null;
  /** Rows that the counts have taken in. One from a page may be ahead of them. */
  #counted = new WeakSet();
  /** @type {symbol | null} */
  #session = null;
  #connection = new AbortController();
  /** @type {Promise<void> | undefined} */
  #restored;

  /** @param {import("./api.js").Api} api */
  constructor(api) {
    super();
    this.#api = api;
    this.#edits = new Edits(api.store, {
      send: (edit) => this.#send(edit),
      changed: () => this.emit(),
      refused: ({ id, change }, error) => this.emit("refused", { id, change, error }),
    });
    this.#totals = new Totals(api, {
      changed: () => {
        this.#save();
        this.emit();
      },
      isLive: () => this.#session !== null,
    });
  }

  /** Until `loaded`, these are only the rows that this device already has. */
  get rows() {
    return [...new Set([...this.#drafts.keys(), ...this.#known.keys()])]
      .flatMap((id) => this.get(id) ?? [])
      .filter((row) => this.#paging.shows(row))
      .sort(compare);
  }

  /** Whether the first page of what `show` asked for has arrived. */
  get loaded() {
    return this.#paging.cursor !== undefined;
  }

  get hasMore() {
    return this.#paging.cursor !== null;
  }

  /** Unread threads that are not archived, loaded or not. */
  get unreadCount() {
    return this.#totals.unreadCount;
  }

  /** Empty until `loadFolders` is called. */
  get folders() {
    return this.#totals.folders;
  }

  /** How many edits the server has not confirmed, though it should have by now. */
  get unsaved() {
    return this.#edits.unsaved.length;
  }

  /** The search of messages, or null if `show` asked for none. */
  get search() {
    if (!this.#search) return null;
    const { loaded, hasMore, partial, error } = this.#search;
    const matches = this.#search.matches.flatMap((match) => {
      const row = this.get(match.thread_id);
      return row === null ? [] : [{ ...match, title: row?.title ?? match.title }];
    });
    return { matches, loaded, hasMore, partial, error };
  }

  /** The row as the user should see it: null if deleted, undefined if not loaded. */
  get(/** @type {string} */ id) {
    return this.#edits.over(id, this.#drafts.get(id) ?? this.#known.get(id));
  }

  /** Loads the list and keeps it live. After `stop()`, it picks up where it left off. */
  async start() {
    this.stop();
    const session = (this.#session = Symbol());
    await (this.#restored ??= this.#restore());
    if (session === this.#session) this.#edits.keepTrying(true);
    let failures = 0;
    while (session === this.#session) {
      const { signal } = (this.#connection = new AbortController());
      try {
        while (this.#paging.needsPage) await this.#nextPage();
        await this.#catchUp(signal);
        failures = 0;
        await this.#listen(signal);
      } catch (cause) {
        const error = asApiError(cause);
        if (error.status === 410) this.#startAgain();
        else if (!signal.aborted) this.#report(error);
      }
      await pause(backoff(failures++), signal);
    }
  }

  /** Catches up now. Call it when the network changes. */
  reconnect() {
    this.#connection.abort();
    this.#edits.retry();
  }

  stop() {
    this.#session = null;
    this.#connection.abort();
    this.#edits.keepTrying(false);
    this.#totals.pause();
    this.#search?.pause();
  }

  /** Switches to a search, a folder, the unread or the archive. Each stays live. */
  async show(/** @type {import("./paging.js").View} */ view = {}) {
    const q = view.q?.trim() ?? "";
    this.#paging = new Paging({ ...view, q });
    this.#search?.pause();
    /** @type {() => boolean} */
    const isLive = () => this.#session !== null && this.#search === search;
    const owner = { changed: () => this.emit(), isLive };
    const search = q && view.messages ? new MessageSearch(this.#api, q, owner) : null;
    this.#search = search;
    this.emit();
    await Promise.all([this.loadMore(), this.#search?.refresh()]);
  }

  async loadMore() {
    if (!this.hasMore) return;
    this.#paging.needsPage = true;
    await this.#nextPage().catch((error) => this.#report(asApiError(error)));
    if (this.error) this.#connection.abort(); // `start` tries the page again, with backoff.
  }

  async loadMoreMatches() {
    await this.#search?.loadMore();
  }

  /** Fills `folders`, which then stays live. */
  loadFolders() {
    return this.#totals.loadFolders();
  }

  /** Loads one row, such as a link's target, that may be on no page so far. */
  async load(/** @type {string} */ id) {
    const known = this.#known;
    const row = await this.#api.json("GET", previewPath(id));
    if (!known.has(id)) known.set(id, row);
    this.emit();
  }

  /**
   * Shows a new chat, with no title, time or status, until the server's row replaces it.
   * @param {Partial<Row> & {thread_id: string}} fields
   */
  addDraft(fields) {
    if (this.#known.get(fields.thread_id)?.title) return;
    const flags = { pinned: false, archived: false, unread: false, folder: null };
    const row = { title: null, last_message_at: null, ...flags, ...fields, draft: true };
    this.#drafts.set(fields.thread_id, row);
    this.emit();
  }

  dropDraft(/** @type {string} */ id) {
    if (this.#drafts.delete(id)) this.emit();
  }

  // The next five show at once. If the server refuses, they roll back and reject. If it cannot be
  // reached, they reject as "unconfirmed" but stay, and a later refusal is a "refused" event.

  rename(/** @type {string} */ id, /** @type {string} */ title) {
    const change = /** @type {const} */ ({ title, title_source: "manual" });
    return this.#edits.add({ id, change, action: "/title", body: { title } });
  }

  /** Gives up a manual title. The automatic one comes with the reply. */
  resetTitle(/** @type {string} */ id) {
    return this.#edits.add({ id, change: {}, action: "/title/reset" });
  }

  /**
   * @param {string} id
   * @param {Partial<Pick<Row, "pinned" | "archived" | "unread" | "folder">>} flags
   */
  setFlags(id, flags) {
    const change = flags.folder === "" ? { ...flags, folder: null } : flags;
    return this.#edits.add({ id, change, action: "/flags", body: flags });
  }

  /** Leaves it unread if a turn has ended since the row had the `updated_at` of `seen`. */
  markRead(/** @type {string} */ id, seen = this.get(id)?.updated_at) {
    const change = { unread: false };
    const body = { ...change, seen };
    return this.#edits.add({ id, change, action: "/flags", body, isQuiet: true });
  }

  remove(/** @type {string} */ id) {
    return this.#edits.add({ id, change: null, action: "" });
  }

  /**
   * Asks the model for another title. Meanwhile the row's `title_generation_status` shows progress.
   * @param {string} id
   * @returns {Promise<Row>} Once it is done. The title may be the same as before.
   */
  async regenerate(id) {
    let row = await this.#api.json("POST", `${threadPath(id)}/title/regenerate`);
    for await (row of previews(this.#api, id)) if (!isBeingTitled(row)) break;
    if (row.title_generation_status === "failed") throw new ApiError(200, { code: "title_failed" });
    return row;
  }

  /** @param {import("./edits.js").Edit} edit */
  async #send({ id, change, action, body }) {
    const before = this.#known.get(id);
    try {
      const method = change ? "POST" : "DELETE";
      const saved = await this.#api.json(method, threadPath(id) + action, { body });
      const feedWasSilent = before && before === this.#known.get(id);
      if (change && feedWasSilent) this.#hear(id, { ...before, ...saved });
    } catch (cause) {
      const { status, isPassing } = asApiError(cause);
      // A silent network has silenced the feed too, and that should show.
      if (isPassing && !this.error) this.#connection.abort();
      if (status === 404 && before) this.#hear(id, null);
      if (status !== 404 || change) throw cause; // To delete what is gone is to succeed.
    }
    if (change) return;
    this.#hear(id, null);
    this.#api.store.set("drafts", id);
  }

  #nextPage() {
    const paging = this.#paging;
    return (paging.loading ??= this.#loadPage(paging).finally(() => (paging.loading = null)));
  }

  /** @param {Paging} paging */
  async #loadPage(paging) {
    const page = await this.#api.json("GET", paging.nextPath);
    if (paging !== this.#paging) return;
    if (this.#revision === null) {
      this.#revision = page.revision;
      this.#known = new Map();
      this.#totals.unreadCount = page.unread_count;
    }
    for (const row of page.previews) {
      if (!this.#known.has(row.thread_id)) this.#accept(row.thread_id, row);
    }
    paging.take(page);
    this.#save();
    this.emit();
  }

  /** @param {AbortSignal} signal */
  async #catchUp(signal) {
    let changes;
    do {
      const path = withQuery("/previews/changes", { since: this.#revision });
      changes = await this.#api.json("GET", path, { signal });
      for (const id of changes.deleted) this.#accept(id, null);
      for (const row of changes.previews) this.#accept(row.thread_id, row);
      this.#revision = changes.revision;
    } while (changes.has_more);
    this.#totals.check(changes.unread_count);
    this.#search?.refresh();
    if (this.error) this.#edits.retry();
    this.#report(null);
  }

  /** @param {AbortSignal} signal */
  async #listen(signal) {
    const path = withQuery("/previews/events", { since: this.#revision });
    for await (const { event, id, data } of this.#api.events("GET", path, { signal })) {
      if (!event?.startsWith("conversation_")) continue;
      this.#hear(data.thread_id, event === "conversation_deleted" ? null : data);
      this.#revision = id ?? this.#revision;
      this.emit();
    }
  }

  /** Takes one change, and asks again for what the server works out from all threads. */
  #hear(/** @type {string} */ id, /** @type {Row | null} */ row) {
    const before = this.#known.get(id);
    const mayDiffer = (/** @type {(keyof Row)[]} */ ...fields) =>
      !before || !this.#counted.has(before) || fields.some((name) => before[name] !== row?.[name]);
    this.#totals.follow(mayDiffer);
    if (mayDiffer("last_message_at", "status")) this.#search?.refresh();
    if (row) this.#counted.add(row);
    this.#accept(id, row);
  }

  #accept(/** @type {string} */ id, /** @type {Row | null} */ row) {
    this.#known.set(id, row);
    if (row === null || row.title) this.#drafts.delete(id);
    this.#save();
  }

  #save = coalesced(async () => {
    const rows = [...this.#known.values()].flatMap((row) => row ?? []).sort(compare);
    const { unreadCount, folders } = this;
    this.#api.store.set("list", "copy", { rows: rows.slice(0, STORED_ROWS), unreadCount, folders });
  });

  /** The copy only fills the wait: the first page replaces all of it. */
  async #restore() {
    await this.#api.store.ready;
    const { rows, unreadCount = 0, folders = [] } = this.#api.store.get("list").copy ?? {};
    if (Array.isArray(rows) && this.#revision === null) {
      for (const row of rows) if (row?.thread_id) this.#known.set(row.thread_id, row);
      Object.assign(this.#totals, { unreadCount, folders });
    }
    this.#edits.restore();
    this.emit();
  }

  #startAgain() {
    this.#paging = this.#paging.again();
    this.#revision = null;
  }

  #report(/** @type {ApiError | null} */ error) {
    this.error = error;
    this.emit();
  }
}
