// One conversation: its messages, the answer as it streams, approvals, and the text being typed.

import { newId, threadPath } from "./api.js";
import { Draft } from "./draft.js";
import { Emitter } from "./emitter.js";
import { ApiError, unless } from "./errors.js";
import { Loop } from "./loop.js";
import { withMarks } from "./messages.js";
import { Outbox } from "./outbox.js";
import { RowWatch } from "./row-watch.js";
import { Runs } from "./runs.js";
import { Transcript } from "./transcript.js";
import { Turn } from "./turn.js";

/** @typedef {import("./loop.js").Next} Next */
/** @typedef {import("./messages.js").Message} Message */
/**
 * @typedef {"loading" | "idle" | "sending" | "busy" | "stopping" | "interrupted" | "error" | "gone"}
 *   Status
 */
/**
 * @typedef {object} Options
 * @property {import("./list.js").ThreadList} [list] Tells of other devices' turns.
 * @property {string} [agent] The assistant or graph to run; by default, the one that the list names.
 * @property {string} [messagesKey] The proxy's `THREADGATE_MESSAGES_KEY`.
 */

/** Call `open()`, and draw on every "change" event. */
export class Conversation extends Emitter {
  /** Why it is not live, or null. It keeps trying by itself. @type {ApiError | null} */
  error = null;
  /** Why the last message or decision was not sent. @type {ApiError | null} */
  refusal = null;

  #list;
  #agent;
  #runs;
  #saved;
  #outbox;
  #draft;
  #watch;
  #loop;
  #isNew;
  #isOpen = false;
  #isGone = false;
  /** @type {Turn | null} */
  #turn = null;
  /** @type {{resolve: (value: void) => void, reject: (error: ApiError) => void} | null} */
  #caller = null;
  /** Cut-off answers that the server lacks, by the message before. @type {Map<string, Message>} */
  #scraps = new Map();

  /**
   * @param {import("./api.js").Api} api
   * @param {string | null} [id] With none, a new chat, which its first message makes.
   * @param {Options} [options]
   */
  constructor(api, id, { list, agent, messagesKey = "messages" } = {}) {
    super();
    /** @readonly */
    this.id = id ?? newId();
    this.#list = list;
    this.#agent = agent;
    this.#isNew = !id;
    this.#runs = new Runs(api, threadPath(this.id), messagesKey);
    this.#saved = new Transcript(api, threadPath(this.id));
    this.#outbox = new Outbox(api.store, this.id, this.#runs);
    this.#draft = new Draft(api.store, this.id, () => this.#isNew && !this.#turn);
    this.#watch = new RowWatch(list, this.id, () => {
      this.#loop.wake();
      this.emit(); // `agent` may have come with the row.
    });
    this.#loop = new Loop({
      isNeeded: () => this.#isOpen || this.#owesServer(),
      begin: async () => {
        await api.store.ready;
        this.#takeUpLeftover();
        this.emit(); // The draft has been read.
      },
      step: (signal) => this.#step(signal),
      fail: (error) => this.#fail(error),
      stepped: () => this.emit(),
      end: () => this.#turn?.isPending || this.#caller?.resolve(),
    });
  }

  /** The chats that hold a message or a decision from an earlier visit. Opening one sends it. */
  static async unsent(/** @type {import("./api.js").Api} */ api) {
    await api.store.ready;
    return Outbox.chats(api.store);
  }

  /** Oldest first. @returns {Message[]} */
  get messages() {
    const saved = this.#saved;
    const shown = saved.messages.flatMap((message) => {
      const scrap = this.#scraps.get(message.id);
      return scrap && !saved.has(scrap.id) ? [message, scrap] : [message];
    });
    return [...shown, ...(this.#turn?.messages ?? [])];
  }

  /** @returns {Status} */
  get status() {
    if (this.#isGone) return "gone";
    if (this.#turn?.isCancelled) return "stopping";
    if (this.#turn) return this.#turn.isPending ? "sending" : "busy";
    return this.#isNew ? "idle" : (this.#saved.status ?? "loading");
  }

  /** What the thread waits for. */
  get interrupts() {
    return this.status === "interrupted" ? this.#saved.interrupts : [];
  }

  /** Whether the messages that `open` or `showNewest` asked for have arrived. */
  get loaded() {
    return this.#isNew || this.#saved.isInPlace;
  }

  get isNew() {
    return this.#isNew;
  }

  get hasOlder() {
    return this.#saved.hasOlder;
  }

  get hasNewer() {
    return this.#saved.hasNewer;
  }

  get canSend() {
    return !this.#obstacle();
  }

  get canCancel() {
    return this.#turn !== null && !this.#turn.isCancelled;
  }

  get agent() {
    return this.#agent ?? this.#watch.row?.source_agent_id ?? undefined;
  }

  set agent(agent) {
    this.#agent = agent;
    this.emit();
  }

  /** The text being typed. It outlives this object, and all new chats share one. */
  get draft() {
    return this.#draft.text;
  }

  set draft(text) {
    this.#draft.text = text;
    this.emit();
  }

  /** Loads it and keeps it live. @param {{around?: string}} [at] A message to open at. */
  open({ around } = {}) {
    if (around) this.#saved.jump(around);
    this.#isOpen = true;
    this.#watch.start();
    this.reconnect();
  }

  /** Hangs up. A run goes on, and a request that is under way is seen through. */
  close() {
    this.#isOpen = false;
    this.#watch.stop();
    if (!this.#owesServer()) this.#loop.hangUp();
    this.#loop.wake();
  }

  /** Tries again now. Call it when the network changes. */
  reconnect() {
    this.#loop.resetBackoff();
    if (!this.#turn?.isPending || this.error) this.#loop.hangUp();
    this.#loop.wake();
  }

  loadOlder() {
    return this.#page(this.#saved.loadOlder());
  }

  loadNewer() {
    return this.#page(this.#saved.loadNewer());
  }

  /** Replaces a `truncated` message with all of it. */
  loadWhole(/** @type {string} */ id) {
    return this.#page(this.#saved.loadWhole(id));
  }

  /** Leaves the place that `around` opened. */
  showNewest() {
    this.#saved.jump();
    this.reconnect();
  }

  /**
   * Resolves when the run has ended, or the chat is closed. While there is no connection, it waits.
   * It rejects only if the message was not sent, and the text is then in `draft`.
   * @param {string} [text]
   * @param {Record<string, any>} [run] More fields for the run, such as `context`.
   */
  async send(text = this.draft, run = {}) {
    if (!text.trim()) return;
    const isDraft = text.trim() === this.draft.trim();
    const obstacle = this.#obstacle();
    if (obstacle) {
      if (!isDraft) this.#draft.prepend(text);
      this.emit();
      throw obstacle;
    }
    // Only a new chat may be made, or a message would bring back a deleted one.
    const if_not_exists = this.#isNew ? "create" : "reject";
    const request = this.#keep(this.#runs.message(text.trim(), { ...run, if_not_exists }));
    if (isDraft) this.#draft.text = "";
    const isCurrent = this.#isNew || (this.loaded && !this.error && !this.hasNewer);
    return this.#begin(request, isCurrent);
  }

  /** Answers every action that LangChain's HumanInTheLoopMiddleware asks about. */
  decide(/** @type {"approve" | "reject"} */ type) {
    const answers = this.interrupts.map(({ id, value }) => [
      id,
      { decisions: value.action_requests.map(() => ({ type })) },
    ]);
    return this.resume(Object.fromEntries(answers));
  }

  /** @param {Record<string, unknown>} answers By the id of the interrupt; a breakpoint has none. */
  async resume(answers) {
    if (this.status !== "interrupted") throw new ApiError(409, { code: "conflict" });
    if (!this.agent) throw new ApiError(404, { code: "no_agent" });
    const request = this.#keep(this.interrupts.length ? this.#runs.decision(answers) : {});
    // The thread is read first, since the Runtime takes an outdated decision without a word.
    return this.#begin(request, false);
  }

  /** Stops the answer. The words so far are saved, and an unsent text returns to `draft`. */
  cancel() {
    const turn = this.#turn;
    if (!turn || turn.isCancelled) return;
    turn.cancel();
    if (turn.request) {
      // The Runtime keeps nothing of a stopped step, so the device does until the turn is done.
      const request = this.#isNew ? turn.request : { ...turn.request, if_not_exists: "reject" };
      this.#outbox.keep(request, { isCancelled: true, scrap: turn.scrap });
    }
    this.#loop.wake();
    this.emit();
  }

  #obstacle() {
    const { status } = this;
    if (status === "gone") return new ApiError(404);
    if (this.#turn || status === "busy") return new ApiError(409);
    if (this.interrupts.length) return new ApiError(409, { code: "waiting" });
    return this.agent ? null : new ApiError(404, { code: "no_agent" });
  }

  /** @param {Record<string, any>} run */
  #keep(run) {
    const request = { ...run, assistant_id: this.agent };
    this.#outbox.keep(request);
    return request;
  }

  /** @param {Record<string, any>} request @param {boolean} isCurrent @returns {Promise<void>} */
  #begin(request, isCurrent) {
    return new Promise((resolve, reject) => {
      this.#caller = { resolve, reject };
      this.#loop.hangUp();
      this.#takeUp({ request, isHere: true, isCurrent });
      this.open();
    });
  }

  /** @param {import("./turn.js").Start} start */
  #takeUp(start) {
    const chat = {
      runs: this.#runs,
      saved: this.#saved,
      refresh: (/** @type {AbortSignal} */ signal) => this.#refresh(signal),
      accepted: () => this.#accepted(),
      hangUp: () => this.#loop.hangUp(),
      streamed: () => {
        this.#loop.resetBackoff();
        this.emit();
      },
    };
    this.#turn = new Turn(chat, start);
    this.#isNew = this.#turn.makesThread;
    if (start.request) {
      this.refusal = null;
      this.#draft.forgetReturned();
      this.#saved.jump();
    }
    const source_agent_id = start.request?.assistant_id;
    if (this.#isNew) this.#list?.addDraft({ thread_id: this.id, source_agent_id });
    this.emit();
  }

  #takeUpLeftover() {
    const left = this.#outbox.oldest;
    if (left && !this.#turn) this.#takeUp(left);
  }

  #accepted() {
    const { request, isCancelled } = this.#turn ?? {};
    this.error = null;
    this.#isNew = false;
    if (request && !isCancelled) this.#outbox.drop(request);
    if (!this.#isOpen && !this.#owesServer()) this.#loop.hangUp();
    this.emit();
  }

  /** @param {Turn} turn @param {import("./turn.js").Outcome} outcome */
  #end({ question, request }, { isUnsent, refusal, scrap }) {
    this.#turn = null;
    this.error = null;
    if (scrap && this.#saved.last) this.#scraps.set(this.#saved.last.id, withMarks(scrap));
    if (this.#isNew) this.#draft.share();
    if (isUnsent && question) this.#draft.takeBack(question);
    if (request) {
      this.refusal = refusal ?? null;
      this.#outbox.drop(request);
    }
    if (this.#isNew) this.#list?.dropDraft(this.id);
    if (refusal) this.#caller?.reject(refusal);
    else this.#caller?.resolve();
    this.#takeUpLeftover();
  }

  #owesServer() {
    return !this.error && Boolean(this.#turn?.isPending || this.#turn?.isCancelled);
  }

  /** @param {AbortSignal} signal @returns {Promise<Next>} */
  async #step(signal) {
    const turn = this.#turn;
    if (!turn) return this.#look(signal);
    const next = await turn.step(signal);
    if (turn.outcome) this.#end(turn, turn.outcome);
    return next;
  }

  /** @param {ApiError} error @returns {Next} */
  #fail(error) {
    if (error.status !== 404) {
      this.error = error;
      return "wait";
    }
    const turn = this.#turn;
    this.#isGone = true;
    this.error = null;
    if (turn) this.#end(turn, turn.isPending ? { isUnsent: true, refusal: error } : {});
    return "rest";
  }

  /**
   * With no turn of its own: is there news, or a run to follow?
   * @param {AbortSignal} signal
   * @returns {Promise<Next>}
   */
  async #look(signal) {
    const row = this.#watch.look();
    if (this.#isNew) return "rest";
    await this.#refresh(signal);
    await this.#watch.load();
    if (this.#saved.status === "busy") {
      const run = await this.#runs.active(signal);
      return run && !this.#turn ? this.#takeUp({ run }) : "wait";
    }
    this.#loop.resetBackoff();
    if (this.#isOpen && !this.hasNewer) this.#watch.markRead(row);
    return "rest";
  }

  /** @param {AbortSignal} signal */
  async #refresh(signal) {
    await this.#saved.refresh(signal);
    this.error = null;
    this.#isGone = false;
    if (this.#draft.dropIfSaved(this.#saved.has)) this.refusal = null;
    this.emit();
  }

  /** @param {Promise<unknown>} loading */
  async #page(loading) {
    if ((await loading.catch(unless(410))) === null) {
      this.#saved.startAgain();
      this.reconnect();
    } else if (!this.hasNewer && this.#watch.row?.unread) {
      this.#loop.wake();
    }
    this.emit();
  }
}
