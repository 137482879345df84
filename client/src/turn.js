// A message or a decision, and its run, from the user's tap to the saved answer.
//
//   ready ── sent ──▶ unsure ── the server has it ──▶ running ◀──▶ ended ──▶ done
//     ▲                │  │                              ▲
//     └── it has not ──┘  └── refused ──▶ done           └── a run that began elsewhere
//
// So a turn is sent again only after the server has said that it does not have it.
// A step that fails leaves the phase as it is, and can be taken again.

import { ApiError, asApiError, unless } from "./errors.js";
import { Answer, asStopped, textOf } from "./messages.js";

// A send is given up once the server has failed at it so often.
const SERVER_FAILURES = 3;
const DECIDED = "already_decided";

/** @typedef {import("./messages.js").Message} Message */
/**
 * @typedef {object} Chat
 * @property {import("./runs.js").Runs} runs
 * @property {import("./transcript.js").Transcript} saved
 * @property {(signal: AbortSignal) => Promise<void>} refresh Brings `saved` up to date.
 * @property {() => void} accepted The server has the turn.
 * @property {() => void} streamed The answer has grown.
 * @property {() => void} hangUp Breaks off the step under way.
 */
/**
 * @typedef {object} Start
 * @property {Record<string, any>} [request] The run to start.
 * @property {import("./runs.js").Run} [run] Or one that began elsewhere.
 * @property {boolean} [isHere] The request has surely not left this device.
 * @property {boolean} [isCurrent] And the thread is known to be free for it.
 * @property {boolean} [isCancelled]
 * @property {Message} [scrap] The answer as it stood when an earlier visit stopped it.
 */
/**
 * @typedef {object} Outcome
 * @property {boolean} [isUnsent]
 * @property {ApiError} [refusal] Why, unless the user took it back.
 * @property {Message} [scrap] A cut-off answer that the server lacks.
 */

export class Turn {
  /** Set when it is done. @type {Outcome | null} */
  outcome = null;

  #chat;
  /** @type {"ready" | "unsure" | "running" | "ended"} */
  #phase;
  #runId;
  #key;
  #isHere;
  #answer = new Answer();
  #earlierScrap;
  #serverFailures = 0;
  /** It holds unless the turn is found on the server after all. @type {ApiError | undefined} */
  #refusal;

  /** @param {Chat} chat @param {Start} start */
  constructor(chat, { request, run, scrap, isHere = false, isCurrent, isCancelled = false }) {
    this.#chat = chat;
    this.#phase = run ? "running" : isCurrent ? "ready" : "unsure";
    this.#runId = run?.id ?? "";
    this.#key = request && chat.runs.keyOf(request);
    this.#isHere = isHere;
    this.#earlierScrap = scrap;
    this.request = request;
    this.question = request ? chat.runs.questionIn(request) : run?.question;
    this.isCancelled = isCancelled;
  }

  /** The server is not known to have it. */
  get isPending() {
    return this.#phase === "ready" || this.#phase === "unsure";
  }

  get makesThread() {
    return this.request?.if_not_exists === "create";
  }

  /** What it adds to the saved messages. @returns {Message[]} */
  get messages() {
    const { question, isPending } = this;
    const { saved } = this.#chat;
    if (isPending) {
      return question && !saved.has(question.id) ? [{ ...question, pending: true }] : [];
    }
    if (saved.hasNewer) return [];
    const answer = this.#answer.unsaved(saved.has).filter(({ id }) => id !== question?.id);
    return question && saved.lacks(question.id) ? [question, ...answer] : answer;
  }

  /** The words that are not saved, marked as stopped. @returns {Message | undefined} */
  get scrap() {
    const last = this.messages.at(-1);
    if (last?.type === "ai" && textOf(last)) return asStopped(last);
    return this.#chat.saved.last?.id === this.question?.id ? this.#earlierScrap : undefined;
  }

  cancel() {
    this.isCancelled = true;
    if (this.#isHere) this.#chat.hangUp();
    else if (this.#phase === "running") this.#cancelBesideStream();
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<"wait" | void>} "wait" if the server needs a moment before the next.
   */
  async step(signal) {
    if (this.isCancelled && this.#isHere) return this.#giveBack();
    if (this.#phase === "ready") return this.#start(signal);
    if (this.#phase === "unsure") return this.#findOut(signal);
    return this.#phase === "running" ? this.#rejoin(signal) : this.#finish(signal);
  }

  /** @param {AbortSignal} signal */
  async #start(signal) {
    this.#phase = "unsure";
    this.#isHere = false;
    const accepted = (/** @type {string} */ runId) => {
      this.#accept(runId);
      if (this.isCancelled) this.#cancelBesideStream();
    };
    try {
      await this.#follow(this.#chat.runs.start(this.request ?? {}, signal, accepted));
    } catch (cause) {
      const error = asApiError(cause);
      if (this.#runId || !error.status) throw error;
      if (error.status >= 500 || error.code === "may_have_started") {
        if (++this.#serverFailures < SERVER_FAILURES) throw error;
      } else if (error.status !== 404 && error.status !== 409) {
        return this.#giveBack(error);
      }
      // A 409 may be about an earlier try of this very turn, and a 404 about the chat or the agent.
      this.#refusal = error.status === 404 ? new ApiError(404, { code: "no_agent" }) : error;
    }
  }

  /**
   * Runs first: a message that is in none under way is then either saved or was never taken.
   * @param {AbortSignal} signal
   * @returns {Promise<"wait" | void>}
   */
  async #findOut(signal) {
    const { runs, saved, refresh } = this.#chat;
    const run = await runs.active(signal).catch(unless(404));
    await (this.makesThread ? refresh(signal).catch(unless(404)) : refresh(signal));
    // To go on from a breakpoint has no key, and is the same whoever does it.
    if (run && (!this.#key || run.key === this.#key)) return this.#accept(run.id);
    if (await this.#hasArrived(signal)) return this.#accept("");
    if (run) return this.#giveBack(new ApiError(409, { code: this.question ? "busy" : DECIDED }));
    if (saved.status === "busy") return "wait"; // It may be on its way to the Runtime.
    const refusal = this.#obstacle() ?? this.#refusal;
    if (refusal) return this.#giveBack(refusal);
    this.#phase = "ready";
    this.#isHere = true;
  }

  /** @param {AbortSignal} signal */
  async #hasArrived(signal) {
    const { runs, saved } = this.#chat;
    if (this.question) {
      const { id } = this.question;
      return saved.has(id) || Boolean(await saved.loadWhole(id, signal).catch(unless(404)));
    }
    if (this.#key) return !this.#isHere && runs.has(this.#key, signal);
    return saved.status !== "interrupted" && saved.status !== "busy";
  }

  /** A message needs a thread that asks nothing, and a decision one that still asks for it. */
  #obstacle() {
    const asked = this.#chat.saved.interrupts.map(({ id }) => id);
    if (this.question) return asked.length ? new ApiError(409, { code: "waiting" }) : null;
    const answered = Object.keys(this.request?.command?.resume ?? {});
    return answered.every((id) => asked.includes(id)) ? null : new ApiError(409, { code: DECIDED });
  }

  /** @param {string} runId Empty if the run is over. */
  #accept(runId) {
    this.#runId = runId;
    this.#phase = runId ? "running" : "ended";
    this.#isHere = false;
    this.#chat.accepted();
  }

  /** @param {AbortSignal} signal */
  async #rejoin(signal) {
    const { runs, saved, refresh } = this.#chat;
    await refresh(signal);
    if (this.isCancelled) await runs.cancel(this.#runId);
    if (this.isCancelled || saved.status === "busy") {
      this.#answer.rejoin();
      await this.#follow(runs.join(this.#runId, signal)).catch(unless(404));
    }
    this.#phase = "ended";
  }

  /** @param {AsyncIterable<import("./api.js").ServerEvent>} events */
  async #follow(events) {
    for await (const event of events) if (this.#answer.take(event)) this.#chat.streamed();
    this.#phase = "ended";
  }

  /** If that fails, the next step tries again. */
  #cancelBesideStream() {
    this.#chat.runs.cancel(this.#runId).catch(() => this.outcome || this.#chat.hangUp());
  }

  /**
   * A stream can end before its run does.
   * @param {AbortSignal} signal
   * @returns {Promise<"wait" | void>}
   */
  async #finish(signal) {
    const { runs, saved, refresh } = this.#chat;
    if (this.isCancelled) saved.jump();
    await refresh(signal);
    if (saved.status === "busy") {
      const run = await runs.active(signal);
      if (run?.id === this.#runId) this.#phase = "running";
      if (!run || run.id === this.#runId) return "wait";
    } else if (this.isCancelled) {
      await this.#saveStopped(signal);
    }
    const { question, scrap } = this.#unsaved();
    if (question && this.request && !this.#answer.messages.length) {
      return this.#giveBack(new ApiError(200, { code: "run_failed" }));
    }
    // After a run that went well, what is left over is a model call that was never meant for state.
    const wasCut = this.isCancelled || saved.status === "error" || saved.last?.type !== "ai";
    this.outcome = wasCut ? { scrap } : {};
  }

  /** The Runtime keeps nothing of a step that was stopped. @param {AbortSignal} signal */
  async #saveStopped(signal) {
    const { runs, saved, refresh } = this.#chat;
    const messages = Object.values(this.#unsaved()).flatMap((message) => message ?? []);
    // A write would erase an approval, or come between a tool call and its result.
    if (!messages.length || saved.interrupts.length || saved.last?.tool_calls?.length) return;
    await runs.write(messages, signal).catch((error) => {
      if (error.isPassing) throw error; // If it is refused, the words stay on this device.
    });
    await refresh(signal);
  }

  #unsaved() {
    return { question: this.messages.find((it) => it === this.question), scrap: this.scrap };
  }

  /** @param {ApiError} [refusal] */
  #giveBack(refusal) {
    this.outcome = { isUnsent: true, refusal: this.isCancelled ? undefined : refusal };
  }
}
