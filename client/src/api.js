// HTTP and server-sent events against the proxy, for one user.

import { ApiError } from "./errors.js";
import { Store } from "./store.js";

// Streams carry a heartbeat every 15 s or sooner, so this much silence means a dead connection.
const SILENCE_MS = 35_000;
// A large body gets longer, at the pace of a poor phone network.
const UPLOAD_BYTES_PER_MS = 10;

/**
 * @typedef {object} Request
 * @property {unknown} [body] Sent as JSON.
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 */
/** @typedef {{event: string | undefined, id: string | undefined, data: any}} ServerEvent */

export class Api {
  #url;
  #getToken;
  #fetch;
  #timeoutMs;

  /**
   * @param {string} url The proxy's.
   * @param {() => string | Promise<string>} getToken Called for every request, so it can renew.
   * @param {object} [options]
   * @param {(url: string, init: any) => Promise<any>} [options.fetch] It must stream bodies.
   * @param {import("./store.js").Storage} [options.storage] Keeps the list and unsent work.
   * @param {string} [options.user] Whose token it is. Needed with `storage`.
   * @param {number} [options.timeoutMs] How long an answer may take to begin.
   */
  constructor(url, getToken, { fetch, storage, user, timeoutMs = 10_000 } = {}) {
    if (storage && !(user && typeof user === "string")) {
      throw new TypeError("`storage` needs `user`, a string that keeps users' copies apart.");
    }
    this.#url = url.replace(/\/+$/, "");
    this.#getToken = getToken;
    this.#fetch = fetch;
    this.#timeoutMs = timeoutMs;
    this.store = new Store(storage, [this.#url, user ?? ""]);
  }

  /** Removes this user's data from the storage. Call it when they sign out. */
  forget() {
    return this.store.forget();
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Request} [request]
   * @returns {Promise<any>} The parsed reply, or null if it is empty.
   */
  async json(method, path, request = {}) {
    const line = new Line(request.signal);
    try {
      const response = await this.#send(line, method, path, request);
      return await line.within(SILENCE_MS, async () =>
        JSON.parse((await response.text()) || "null"),
      );
    } finally {
      line.hangUp();
    }
  }

  /**
   * It uses fetch, because EventSource cannot send the token.
   * @param {string} method
   * @param {string} path
   * @param {Request & {onOpen?: (headers: Headers) => void}} [request]
   * @returns {AsyncGenerator<ServerEvent, void>}
   */
  async *events(method, path, request = {}) {
    const line = new Line(request.signal);
    try {
      const response = await this.#send(line, method, path, request);
      request.onOpen?.(response.headers);
      const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
      const decoder = new TextDecoder();
      let rest = "";
      for (;;) {
        const { done, value } = await line.within(SILENCE_MS, () => reader.read());
        if (done) return;
        const blocks = (rest + decoder.decode(value, { stream: true })).split(/\r?\n\r?\n/);
        rest = blocks.pop() ?? "";
        yield* blocks.flatMap(parseEvent);
      }
    } finally {
      line.hangUp();
    }
  }

  /**
   * @param {Line} line @param {string} method @param {string} path @param {Request} request
   * @returns {Promise<Response>}
   */
  async #send(line, method, path, request) {
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const token = await line.within(this.#timeoutMs, this.#getToken);
    /** @type {Record<string, string>} */
    const headers = { ...request.headers, Authorization: `Bearer ${token}` };
    if (body) headers["Content-Type"] = "application/json";
    const response = await line.within(
      this.#timeoutMs + (body?.length ?? 0) / UPLOAD_BYTES_PER_MS,
      () =>
        (this.#fetch ?? fetch)(this.#url + path, { method, headers, body, signal: line.signal }),
    );
    if (response.ok) return response;
    const reply = await line.within(this.#timeoutMs, () => response.json()).catch(() => null);
    const text = (/** @type {unknown} */ value) => (typeof value === "string" ? value : undefined);
    throw new ApiError(response.status, { code: text(reply?.code), detail: text(reply?.detail) });
  }
}

/** One request's connection. The caller can hang it up, and so can a wait that lasts too long. */
class Line {
  #controller = new AbortController();
  #outer;
  signal = this.#controller.signal;

  hangUp = () => {
    this.#outer?.removeEventListener("abort", this.hangUp);
    this.#controller.abort();
  };

  /** @param {AbortSignal} [outer] */
  constructor(outer) {
    this.#outer = outer;
    outer?.addEventListener("abort", this.hangUp);
    if (outer?.aborted) this.hangUp();
  }

  /**
   * @template T
   * @param {number} ms
   * @param {() => T | Promise<T>} work However it fails, that counts as no answer.
   * @returns {Promise<T>}
   */
  async within(ms, work) {
    const timer = setTimeout(this.hangUp, ms);
    let giveUp = () => {};
    try {
      return await new Promise((resolve, reject) => {
        giveUp = () => reject(this.signal.reason);
        if (this.signal.aborted) return giveUp();
        this.signal.addEventListener("abort", giveUp);
        Promise.resolve(work()).then(resolve, reject);
      });
    } catch (cause) {
      throw cause instanceof ApiError ? cause : new ApiError(0, { cause });
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener("abort", giveUp);
    }
  }
}

/**
 * None for a block with no data, such as a heartbeat.
 * @param {string} block
 * @returns {ServerEvent[]}
 */
function parseEvent(block) {
  /** @type {Record<string, string[]>} */
  const fields = { event: [], id: [], data: [] };
  for (const line of block.split(/\r?\n/)) {
    const match = /^(event|id|data): ?(.*)$/s.exec(line);
    if (match) fields[match[1]].push(match[2]);
  }
  const data = fields.data.join("\n");
  return data ? [{ event: fields.event.pop(), id: fields.id.pop(), data: JSON.parse(data) }] : [];
}

/** `path` with those of `parameters` that are set. */
export function withQuery(/** @type {string} */ path, /** @type {object} */ parameters) {
  const pairs = Object.entries(parameters).filter(([, value]) => value);
  const query = new URLSearchParams(pairs).toString();
  return query ? `${path}?${query}` : path;
}

/** @param {string} id */
export const threadPath = (id) => `/threads/${encodeURIComponent(id)}`;

/** @param {string} id */
export const previewPath = (id) => `/previews/${encodeURIComponent(id)}`;

/** A UUID. React Native, and a page that is not on HTTPS, have no `randomUUID`. */
export function newId() {
  const random = (/** @type {number} */ below) => Math.floor(Math.random() * below);
  const digit = (/** @type {string} */ kind) => (kind === "x" ? random(16) : 8 + random(4));
  const pattern = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  return (
    globalThis.crypto?.randomUUID?.() ?? pattern.replace(/[xy]/g, (it) => digit(it).toString(16))
  );
}
