// The Runtime's routes for one thread's runs.

import { newId } from "./api.js";
import { ApiError, unless } from "./errors.js";

/** @typedef {import("./messages.js").Message} Message */
/** @typedef {{id: string, key?: string, question?: Message}} Run */

export class Runs {
  #api;
  #path;
  #key;

  /**
   * @param {import("./api.js").Api} api
   * @param {string} path The thread's.
   * @param {string} key The state key that holds its messages.
   */
  constructor(api, path, key) {
    this.#api = api;
    this.#path = path;
    this.#key = key;
  }

  /** The request that sends a message. @param {string} content @param {Record<string, any>} run */
  message(content, run) {
    const question = { id: newId(), type: "human", content };
    return { ...run, input: { ...run.input, [this.#key]: [question] } };
  }

  /**
   * The request that answers interrupts. Its id is in `config`, which every Runtime lists.
   * @param {Record<string, unknown>} resume
   */
  decision(resume) {
    return { command: { resume }, config: { metadata: { decision_id: newId() } } };
  }

  /** What tells a request's run from any other. @param {Record<string, any>} request */
  keyOf(request) {
    return this.questionIn(request)?.id ?? request.config?.metadata?.decision_id;
  }

  /**
   * @param {object} request
   * @param {AbortSignal} signal
   * @param {(runId: string) => void} accepted The headers name the run, well before its first event.
   */
  start(request, signal, accepted) {
    const body = {
      ...request,
      stream_mode: ["messages-tuple"],
      stream_resumable: true,
      multitask_strategy: "reject",
      on_disconnect: "continue",
    };
    const onOpen = (/** @type {Headers} */ headers) => {
      const runId = headers.get("Content-Location")?.split("/").pop();
      if (!runId) throw new ApiError(0);
      accepted(runId);
    };
    return this.#api.events("POST", `${this.#path}/runs/stream`, { body, onOpen, signal });
  }

  /** From its first event, if it was started as resumable. */
  join(/** @type {string} */ runId, /** @type {AbortSignal} */ signal) {
    const path = `${this.#path}/runs/${runId}/stream?stream_mode=messages-tuple`;
    return this.#api.events("GET", path, { headers: { "Last-Event-ID": "-1" }, signal });
  }

  /** The Runtime answers 404 for a run that has ended. */
  cancel(/** @type {string} */ runId) {
    return this.#api.json("POST", `${this.#path}/runs/${runId}/cancel`).catch(unless(404));
  }

  /**
   * The run under way. Pending ones are asked for first, so one that starts meanwhile is not missed.
   * @param {AbortSignal} signal
   * @returns {Promise<Run | undefined>}
   */
  async active(signal) {
    const pending = await this.#list("status=pending", signal);
    return (await this.#list("status=running", signal))[0] ?? pending.at(-1);
  }

  /** Whether a recent run had this key. @param {string} key @param {AbortSignal} signal */
  async has(key, signal) {
    return (await this.#list("limit=100", signal)).some((run) => run.key === key);
  }

  /** @param {Record<string, any>} request @returns {Message | undefined} */
  questionIn({ input }) {
    return [input?.[this.#key]].flat().findLast((it) => it?.id && it.type === "human");
  }

  /** Adds messages with no run. @param {Message[]} messages @param {AbortSignal} signal */
  write(messages, signal) {
    const body = { values: { [this.#key]: messages } };
    return this.#api.json("POST", `${this.#path}/state`, { body, signal });
  }

  /** @param {string} query @param {AbortSignal} signal @returns {Promise<Run[]>} */
  async #list(query, signal) {
    const runs = await this.#api.json("GET", `${this.#path}/runs?${query}`, { signal });
    return runs.map((/** @type {any} */ run) => {
      const request = run.kwargs ?? run;
      return { id: run.run_id, key: this.keyOf(request), question: this.questionIn(request) };
    });
  }
}
