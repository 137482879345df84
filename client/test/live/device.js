// A device of one of the demo's users, on a network that a test can break.

import { after } from "node:test";

import { unless } from "../../src/errors.js";
import { Api, Conversation, ThreadList, textOf } from "../../src/index.js";
import { memoryStorage } from "../support.js";

const { PROXY_URL, TOKENS, SCRIPT } = process.env;
const tokens = JSON.parse(TOKENS);
// No test should fail, or meet a timeout that it did not ask for, because the machine is busy.
const PATIENCE_MS = 90_000;

export const script = JSON.parse(SCRIPT);
export const texts = (chat) => chat.messages.map(textOf);

/** The server as it is, with no faults. */
export const server = new Api(PROXY_URL, () => tokens.bob, { timeoutMs: PATIENCE_MS });
export const saved = async (id) =>
  (await server.json("GET", `/threads/${id}/messages?limit=200`)).messages;
export const runs = (id) => server.json("GET", `/threads/${id}/runs?limit=100`);

export const untilLastRunEnds = async (id) =>
  server.json("GET", `/threads/${id}/runs/${(await runs(id))[0].run_id}/join`);

const made = new Set();
const remove = (id) => server.json("DELETE", `/threads/${id}`).catch(unless(404));
after(() => Promise.all([...made].map(remove)));

export async function newThread(title, messages = []) {
  const updates = [{ values: { messages }, as_node: "write_title" }];
  const body = { metadata: { graph_id: "planner" }, supersteps: [{ updates }] };
  const { thread_id } = await server.json("POST", "/threads", { body });
  made.add(thread_id);
  await server.json("POST", `/threads/${thread_id}/title`, { body: { title } });
  return thread_id;
}

export class Device {
  requests = [];
  isOnline = true;
  /** Given "METHOD /path", it may name a fault, or answer in the server's place. */
  fault = () => null;

  #t;
  #streams = new Set();

  constructor(t, { user = "bob", storage = memoryStorage(), timeoutMs = PATIENCE_MS } = {}) {
    this.#t = t;
    this.storage = storage;
    const options = { fetch: this.#fetch, storage, user, timeoutMs };
    this.api = new Api(PROXY_URL, () => tokens[user], options);
    t.after(() => this.setOnline(false));
  }

  list() {
    const list = new ThreadList(this.api);
    list.start();
    this.#t.after(() => list.stop());
    return list;
  }

  chat(id, { around, ...options } = {}) {
    const chat = new Conversation(this.api, id, { agent: "planner", ...options });
    if (!id) made.add(chat.id);
    chat.open({ around });
    this.#t.after(() => chat.close());
    return chat;
  }

  /** The next request that matches meets this fault. */
  once(pattern, fault) {
    const earlier = this.fault;
    let isSpent = false;
    this.fault = (request) => {
      if (isSpent || !pattern.test(request)) return earlier(request);
      isSpent = true;
      return typeof fault === "function" ? fault() : fault;
    };
  }

  setOnline(isOnline) {
    this.isOnline = isOnline;
    if (!isOnline) this.cutStreams();
  }

  cutStreams() {
    for (const stream of this.#streams) stream.abort();
    this.#streams.clear();
  }

  #fetch = async (url, init) => {
    const request = `${init.method} ${url.slice(PROXY_URL.length)}`;
    this.requests.push({ request, body: init.body && JSON.parse(init.body) });
    const fault = this.isOnline ? this.fault(request) : "request lost";
    if (fault instanceof Response) return fault;
    if (fault === "request lost") throw new TypeError("fetch failed");
    if (fault === "silence") return new Promise(() => {});
    const cut = new AbortController();
    init.signal.addEventListener("abort", () => cut.abort());
    const body = fault === "queued" ? withDelay(init.body) : init.body;
    const response = await fetch(url, { ...init, body, signal: cut.signal });
    if (fault === "reply lost") throw new TypeError("fetch failed");
    this.#streams.add(cut);
    return response;
  };
}

const withDelay = (run) => JSON.stringify({ ...JSON.parse(run), after_seconds: 600 });

/** Waits for a condition, which it checks on every "change". */
export function until(source, condition) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      const { status, error, refusal } = source;
      reject(new Error(`Never ${condition}: ${status}, ${error?.code}, ${refusal?.code}`));
    }, PATIENCE_MS);
    const check = () => {
      if (!condition()) return;
      clearTimeout(timer);
      source.removeEventListener("change", check);
      resolve();
    };
    source.addEventListener("change", check);
    check();
  });
}

export const untilStatus = (chat, status) => until(chat, () => chat.status === status);
export const untilWords = (chat) =>
  until(chat, () => chat.messages.at(-1)?.type === "ai" && texts(chat).at(-1).length > 20);
