// One user's conversation list, kept in step with the proxy. No DOM: copy it with api.js.
//
// Three rules make it converge, whatever order the replies arrive in:
// 1. The feed (catch-up, then events) starts at the first page's revision and always wins.
// 2. Any other reply may be stale, so it never replaces what the feed has said meanwhile.
// 3. The user's edits lie over the server's rows until answered. To roll back is to drop one.

const RETRY_MS = [250, 1000, 2000, 5000, 10_000];

/** The server's order. A draft has no time yet, and counts as the newest. */
export function compare(a, b) {
  const descending = (x, y) => (x < y) - (x > y);
  return (
    descending(a.pinned, b.pinned) ||
    descending(a.last_message_at ?? "9", b.last_message_at ?? "9") ||
    descending(a.thread_id, b.thread_id)
  );
}

/** Call `start()`, and draw `rows` on every "change" event. */
export class ThreadList extends EventTarget {
  /** Why the list is not live, or null. It keeps trying by itself. */
  error = null;

  #api;
  #known = new Map(); // thread id → the server's preview, or null once deleted
  #drafts = new Map(); // thread id → a new chat that the server has not listed yet
  #edits = new Set();
  #writes = Promise.resolve();
  #revision = null;
  #view = { q: "", archived: false, needsPage: true };
  #session = null;
  #connection = null;

  constructor(api) {
    super();
    this.#api = api;
  }

  get rows() {
    const { q, archived, found, edge } = this.#view;
    return [...new Set([...this.#drafts.keys(), ...this.#known.keys()])]
      .filter((id) => !q || found?.has(id))
      .map((id) => this.get(id))
      .filter((row) => row && (row.title || row.draft) && row.archived === archived)
      .filter((row) => !edge || compare(row, edge) <= 0) // Past the last page there are gaps.
      .sort(compare);
  }

  /** Whether the first page of what `show` asked for has arrived. */
  get loaded() {
    return this.#view.cursor !== undefined;
  }

  get hasMore() {
    return this.#view.cursor !== null;
  }

  /** The row as the user should see it: null if deleted, undefined if not loaded. */
  get(id) {
    let row = this.#drafts.get(id) ?? this.#known.get(id);
    for (const edit of this.#edits) {
      if (edit.id === id && row) row = edit.change && { ...row, ...edit.change };
    }
    return row;
  }

  /** Loads the list and keeps it live. After `stop()`, it picks up where it left off. */
  async start() {
    this.stop();
    const session = (this.#session = Symbol());
    let failures = 0;
    while (session === this.#session) {
      const { signal } = (this.#connection = new AbortController());
      try {
        while (this.#view.needsPage) await this.#nextPage();
        await this.#catchUp(signal);
        failures = 0;
        await this.#listen(signal);
      } catch (error) {
        if (error.status === 410) this.#startAgain();
        else if (!signal.aborted) this.#report(error);
      }
      await pause(RETRY_MS[failures++] ?? RETRY_MS.at(-1), signal);
    }
  }

  /** Catches up now. Call it when the network changes. */
  reconnect() {
    this.#connection?.abort();
  }

  stop() {
    this.#session = null;
    this.reconnect();
  }

  /** Switches to a search or the archive. Found rows stay live, but no new ones join them. */
  show({ q = "", archived = false } = {}) {
    // Until the answer comes, keep the rows on screen rather than flash an empty list.
    this.#view = { q, archived, found: new Set(this.rows.map((row) => row.thread_id)) };
    this.#changed();
    return this.loadMore();
  }

  async loadMore() {
    if (!this.hasMore) return;
    this.#view.needsPage = true;
    await this.#nextPage().catch((error) => this.#report(error));
    if (this.error) this.reconnect(); // `start` tries the page again, with backoff.
  }

  /** Loads one row, such as a link's target, that may be on no page so far. */
  async load(id) {
    const known = this.#known;
    const row = await this.#api.json("GET", `/previews/${id}`);
    if (!known.has(id)) known.set(id, row);
    this.#changed();
  }

  /** Shows a new chat, with no title, time or status, until the server's row replaces it. */
  addDraft(fields) {
    const blank = { title: null, last_message_at: null, pinned: false, archived: false };
    this.#drafts.set(fields.thread_id, { ...blank, ...fields, draft: true });
    this.#changed();
  }

  dropDraft(id) {
    if (this.#drafts.delete(id)) this.#changed();
  }

  // The next three show at once. If the server refuses, they roll back and reject.

  rename(id, title) {
    return this.#edit(id, { title, title_source: "manual" }, "POST", "/title", { title });
  }

  /** `flags` holds `pinned`, `archived` or both. */
  setFlags(id, flags) {
    return this.#edit(id, flags, "POST", "/flags", flags);
  }

  remove(id) {
    return this.#edit(id, null, "DELETE", "");
  }

  /** The new title comes by the feed. */
  regenerate(id) {
    return this.#api.json("POST", `/threads/${id}/title/regenerate`);
  }

  #edit(id, change, method, path, body) {
    const edit = { id, change };
    this.#edits.add(edit);
    this.#changed();
    // One at a time, so that the server ends with the user's last edit.
    const done = this.#writes.then(async () => {
      const before = this.#known.get(id);
      try {
        const saved = await this.#api.json(method, `/threads/${id}${path}`, { body });
        const feedWasSilent = before && before === this.#known.get(id);
        if (!change) this.#accept(id, null);
        else if (feedWasSilent) this.#accept(id, { ...before, ...saved });
      } finally {
        this.#edits.delete(edit);
        this.#changed();
      }
    });
    this.#writes = done.catch(() => {});
    return done;
  }

  #nextPage() {
    const view = this.#view;
    return (view.loading ??= this.#loadPage(view).finally(() => (view.loading = null)));
  }

  async #loadPage(view) {
    const { q, archived, cursor } = view;
    const query = Object.entries({ q, archived, cursor }).filter(([, value]) => value);
    const page = await this.#api.json("GET", `/previews?${new URLSearchParams(query)}`);
    if (view !== this.#view) return;
    if (this.#revision === null) {
      this.#revision = page.revision;
      this.#known = new Map();
    }
    if (!cursor) view.found = new Set();
    for (const row of page.previews) {
      view.found.add(row.thread_id);
      if (!this.#known.has(row.thread_id)) this.#accept(row.thread_id, row);
    }
    view.needsPage = false;
    view.cursor = page.next_cursor;
    view.edge = page.next_cursor && page.previews.at(-1);
    this.#changed();
  }

  async #catchUp(signal) {
    let changes;
    do {
      changes = await this.#api.json("GET", `/previews/changes?${this.#since()}`, { signal });
      for (const id of changes.deleted) this.#accept(id, null);
      for (const row of changes.previews) this.#accept(row.thread_id, row);
      this.#revision = changes.revision;
    } while (changes.has_more);
    this.#report(null);
  }

  async #listen(signal) {
    const events = this.#api.events("GET", `/previews/events?${this.#since()}`, { signal });
    for await (const { event, id, data } of events) {
      if (!event?.startsWith("conversation_")) continue;
      this.#accept(data.thread_id, event === "conversation_deleted" ? null : data);
      this.#revision = id ?? this.#revision;
      this.#changed();
    }
  }

  #startAgain() {
    const { q, archived, found, edge } = this.#view;
    this.#view = { q, archived, found, edge, needsPage: true };
    this.#revision = null;
  }

  #accept(id, row) {
    this.#known.set(id, row);
    if (row === null || row.title) this.#drafts.delete(id);
  }

  #since() {
    return new URLSearchParams({ since: this.#revision });
  }

  #report(error) {
    this.error = error;
    this.#changed();
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

function pause(ms, signal) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const timer = setTimeout(resolve, ms);
    signal.addEventListener("abort", () => resolve(clearTimeout(timer)));
  });
}
