// One open conversation: its messages, the answer as it streams, and pending approvals. No DOM.

export class Conversation extends EventTarget {
  messages = [];
  /** Interrupts of LangChain's HumanInTheLoopMiddleware that wait for an answer. */
  interrupts = [];
  streaming = false;

  #api;
  #path;
  #runId = null;
  #reads = 0;
  #closed = new AbortController();

  constructor(api, id) {
    super();
    this.id = id;
    this.#api = api;
    this.#path = `/threads/${id}`;
  }

  async load() {
    const read = ++this.#reads;
    const { signal } = this.#closed;
    const state = await this.#api.json("GET", `${this.#path}/state`, { signal });
    if (read !== this.#reads) return; // A later read or a run knows better.
    this.messages = state.values?.messages ?? [];
    this.interrupts = state.tasks.flatMap((task) => task.interrupts);
    this.#changed();
  }

  send(agentId, text) {
    const message = { id: crypto.randomUUID(), type: "human", content: text };
    const request = { input: { messages: [message] }, if_not_exists: "create" };
    return this.#run(agentId, request, [message]);
  }

  /** Answers every pending action with `type`: "approve" or "reject". */
  decide(agentId, type) {
    const answers = this.interrupts.map(({ id, value }) => [
      id,
      { decisions: value.action_requests.map(() => ({ type })) },
    ]);
    return this.#run(agentId, { command: { resume: Object.fromEntries(answers) } }, []);
  }

  get canCancel() {
    return this.#runId !== null;
  }

  async cancel() {
    await this.#api.json("POST", `${this.#path}/runs/${this.#runId}/cancel`);
  }

  /** Hangs up. A run under way goes on without us. */
  close() {
    if (!this.streaming || this.#runId) this.#closed.abort();
    else this.addEventListener("change", () => this.close(), { once: true }); // Still sending.
  }

  /** Rejects only if the run did not start. How it ended shows in the thread's status. */
  async #run(agentId, request, sent) {
    const { messages, interrupts } = this;
    Object.assign(this, { messages: [...messages, ...sent], interrupts: [], streaming: true });
    this.#reads++;
    this.#changed();
    const body = {
      ...request,
      assistant_id: agentId,
      stream_mode: ["messages-tuple", "values"],
      multitask_strategy: "reject",
      on_disconnect: "continue",
    };
    // The headers name the run as soon as it is accepted; its first event may be a while.
    const onOpen = (headers) => {
      this.#runId = headers.get("Content-Location").split("/").pop();
      this.#changed();
    };
    try {
      const options = { body, onOpen, signal: this.#closed.signal };
      for await (const event of this.#api.events("POST", `${this.#path}/runs/stream`, options)) {
        this.#apply(event);
        this.#changed();
      }
    } catch (error) {
      if (this.#runId) return;
      Object.assign(this, { messages, interrupts });
      throw error;
    } finally {
      this.streaming = false;
      this.#runId = null;
      this.#changed();
    }
  }

  #apply({ event, data }) {
    if (event === "values") {
      this.messages = data.messages ?? this.messages;
      this.interrupts = data.__interrupt__ ?? [];
    }
    if (event === "messages" && data[0].type === "AIMessageChunk") {
      const [chunk] = data;
      const last = this.messages.at(-1);
      if (last?.id === chunk.id) last.content = textOf(last) + textOf(chunk);
      else this.messages.push({ id: chunk.id, type: "ai", content: textOf(chunk) });
    }
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

/** A message's content is a string or a list of blocks. */
export function textOf({ content }) {
  if (typeof content === "string") return content;
  return content.map((block) => (block.type === "text" ? block.text : "")).join("");
}
