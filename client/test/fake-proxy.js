// A model of the proxy's list routes, behind a network on which the test decides what arrives next.

import { ApiError } from "../src/errors.js";
import { Store } from "../src/store.js";

const PAGE = 3;
const key = (row) => `${Number(row.pinned)} ${row.last_message_at} ${row.thread_id}`;
const failure = (status) => new ApiError(status);

export class FakeProxy {
  rows = new Map();
  requests = [];
  store = new Store();
  /** Steps that wait their turn: a request reaching the server, a reply or an event coming back. */
  inFlight = [];
  online = true;

  #log = []; // A revision is a length of this log.
  #oldest = 0;
  #clock = 0;
  #wake = () => {};

  /** The whole of a view, as the server orders it. */
  list({ archived = false, q = "", unread, folder } = {}) {
    const rows = [...this.rows.values()]
      .filter((row) => archived === "all" || row.archived === archived)
      .filter((row) => (!unread || row.unread) && (!folder || row.folder === folder))
      .filter((row) => q.split(" ").every((word) => row.title.includes(word)));
    return rows.sort((a, b) => (key(a) < key(b) ? 1 : -1));
  }

  get unreadCount() {
    return this.list({ unread: true }).length;
  }

  get folders() {
    const names = this.list().flatMap((row) => row.folder ?? []);
    const count = (name) => names.filter((other) => other === name).length;
    return [...new Set(names)].sort().map((name) => ({ name, count: count(name) }));
  }

  message(id) {
    const flags = { pinned: false, archived: false, unread: false, folder: null };
    const blank = { thread_id: id, title: `About ${id}`, ...flags };
    // Two messages share each time, so that ties are common.
    const last_message_at = String(this.#clock++ >> 1).padStart(6, "0");
    this.#write(id, { ...blank, ...this.rows.get(id), last_message_at });
  }

  change(id, fields) {
    if (!this.rows.has(id)) throw failure(404);
    this.#write(id, fields && { ...this.rows.get(id), ...fields });
    return this.rows.get(id);
  }

  forgetHistory() {
    this.#oldest = this.#log.length;
  }

  setOnline(online) {
    this.online = online;
    this.#wake();
  }

  async json(method, path, { body, signal } = {}) {
    this.requests.push(`${method} ${path}`);
    await this.#travel(signal);
    const reply = this.#answer(method, new URL(path, "http://proxy"), body);
    await this.#travel(signal);
    return structuredClone(reply);
  }

  async *events(_, path, { signal }) {
    await this.#travel(signal);
    let revision = this.#since(new URL(path, "http://proxy"));
    signal.addEventListener("abort", () => this.#wake());
    for (;;) {
      if (revision === this.#log.length) await new Promise((wake) => (this.#wake = wake));
      await this.#travel(signal);
      if (revision === this.#log.length) continue;
      const { id, row } = this.#log[revision++];
      const event = row ? "conversation_updated" : "conversation_deleted";
      yield { event, id: String(revision), data: { thread_id: id, ...row } };
    }
  }

  async #travel(signal) {
    await new Promise((arrive) => this.inFlight.push(arrive));
    if (!this.online || signal?.aborted) throw failure(0);
  }

  #answer(method, url, body) {
    const [, , id, action] = url.pathname.split("/").map(decodeURIComponent);
    if (method === "DELETE") return this.change(id, null);
    if (action === "flags") return this.change(id, body);
    if (action === "title") {
      const saved = { title: body.title.trim(), title_source: "manual" };
      if (!saved.title) throw failure(422);
      this.change(id, saved);
      return { thread_id: id, ...saved };
    }
    if (id === "folders") return { folders: this.folders };
    return id === "changes" ? this.#changes(this.#since(url)) : this.#page(url.searchParams);
  }

  #page(query) {
    const archived = query.get("archived") === "all" ? "all" : query.has("archived");
    const rest = this.list({ ...Object.fromEntries(query), archived }).filter(
      (row) => !query.has("cursor") || key(row) < query.get("cursor"),
    );
    const next_cursor = rest.length > PAGE ? key(rest[PAGE - 1]) : null;
    return {
      previews: rest.slice(0, PAGE),
      next_cursor,
      revision: String(this.#log.length),
      unread_count: this.unreadCount,
    };
  }

  #changes(since) {
    const end = Math.min(since + PAGE, this.#log.length);
    const ids = [...new Set(this.#log.slice(since, end).map(({ id }) => id))];
    return {
      previews: ids.flatMap((id) => this.rows.get(id) ?? []),
      deleted: ids.filter((id) => !this.rows.has(id)),
      revision: String(end),
      unread_count: this.unreadCount,
      has_more: end < this.#log.length,
    };
  }

  #since(url) {
    const since = Number(url.searchParams.get("since"));
    if (!(since >= this.#oldest)) throw failure(410);
    return since;
  }

  #write(id, row) {
    if (row) this.rows.set(id, row);
    else this.rows.delete(id);
    this.#log.push({ id, row });
    this.#wake();
  }
}
