// Draws the open conversation. Only this screen ever fetches messages.

import { Conversation, textOf } from "./conversation.js";
import { $, announce, complain, drawList, setText, toast } from "./dom.js";
import { openMenu } from "./menu.js";

const SPEAKERS = { human: "You", ai: "Agent", tool: "Tool" };

export class ChatScreen {
  #api;
  #list;
  #leave;
  #chat = null;
  #isNew = false;
  #askedForAgents = false;
  #loadedAt = null; // What the list said of the thread when we last fetched it.

  constructor(api, list, leave) {
    this.#api = api;
    this.#list = list;
    this.#leave = leave;
    list.addEventListener("change", () => this.#update());
    $("#back").onclick = leave;
    $("#chat-menu").onclick = () => openMenu(list, this.id);
    $("#approve").onclick = () => this.#decide("approve");
    $("#reject").onclick = () => this.#decide("reject");
    $("#stop").onclick = () => {
      $("#message").focus();
      this.#chat.cancel().catch(complain("Not stopped"));
    };
    $("#composer").onsubmit = (event) => {
      event.preventDefault();
      this.#send();
    };
    $("#message").onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#send();
    };
  }

  get id() {
    return this.#chat?.id;
  }

  /** With no id, a new chat. The server hears of it with its first message. */
  open(id) {
    this.#isNew = !id;
    this.#loadedAt = null;
    this.#chat = new Conversation(this.#api, id ?? crypto.randomUUID());
    this.#chat.addEventListener("change", () => this.#update());
    $("#message").value = "";
    $(id ? "#chat-title" : "#message").focus();
    this.#askedForAgents = false;
    this.#update();
  }

  close() {
    this.#chat?.close();
    this.#chat = null;
  }

  async #loadAgents() {
    if (this.#askedForAgents || $("#agents").children.length) return;
    this.#askedForAgents = true;
    const body = { limit: 100, sort_by: "name", sort_order: "asc" };
    const assistants = await this.#api.json("POST", "/assistants/search", { body });
    const agents = assistants.filter(({ graph_id }) => graph_id !== "threadgate_titler");
    drawList($("#agents"), agents, {
      template: "#agent",
      key: (agent) => agent.assistant_id,
      draw(element, agent) {
        $("input", element).checked = agent === agents[0];
        setText($("b", element), agent.name);
        setText($("small", element), agent.description ?? "");
      },
    });
    this.#update();
  }

  /** The agent that has answered so far, else the one that the user has picked. */
  #agent() {
    const row = this.#list.get(this.id);
    if (row?.source_agent_id) return { id: row.source_agent_id, name: row.source_agent_name };
    const choice = $("#agents label:has(:checked)");
    return choice && { id: choice.dataset.key, name: $("b", choice).textContent };
  }

  async #send() {
    const [chat, isNew, text] = [this.#chat, this.#isNew, $("#message").value.trim()];
    if (!text || $("#send").disabled) return;
    const agent = this.#agent();
    if (isNew) {
      const source = { source_agent_id: agent.id, source_agent_name: agent.name };
      this.#list.addDraft({ thread_id: chat.id, ...source });
      history.replaceState(history.state, "", `#${chat.id}`);
    }
    this.#isNew = false;
    $("#message").value = "";
    $("#message").focus();
    try {
      await this.#answer(chat, chat.send(agent.id, text));
    } catch (error) {
      complain("Not sent")(error);
      if (chat === this.#chat) {
        $("#message").value ||= text;
        this.#isNew = isNew;
        if (isNew) history.replaceState(history.state, "", "#new");
      }
      this.#list.dropDraft(chat.id);
    }
  }

  #decide(type) {
    const chat = this.#chat;
    const run = chat.decide(this.#agent().id, type);
    $("#chat-scroll").focus();
    this.#answer(chat, run).catch(complain("Not sent"));
  }

  /** Screen readers get the whole answer once, not token by token. */
  async #answer(chat, run) {
    $("#chat-scroll").scrollTop = $("#chat-scroll").scrollHeight;
    await run;
    const last = chat.messages.at(-1);
    if (chat !== this.#chat) return;
    if (chat.interrupts.length) announce("The agent needs your approval.");
    else if (last?.type === "ai") announce(textOf(last));
  }

  #update() {
    if (!this.#chat) return;
    const row = this.#list.get(this.id);
    if (row === null) {
      this.close();
      this.#leave();
      return;
    }
    if (!this.#isNew && !this.#chat.streaming) this.#follow(row);
    this.#draw(row);
  }

  /** The list's feed says when the thread has moved on, perhaps on another device. */
  #follow(row) {
    const chat = this.#chat;
    const { loaded, error } = this.#list;
    const stamp = `${row?.status} ${row?.last_message_at} ${Boolean(error)}`;
    if (stamp === this.#loadedAt || !(row || loaded)) return;
    this.#loadedAt = stamp;
    (row ? chat.load() : this.#list.load(chat.id)).catch((failure) => {
      if (chat !== this.#chat || error || row?.draft) return;
      toast(failure.status === 404 ? "No such chat." : `Not loaded: ${failure.message}`);
      if (failure.status === 404) this.#leave();
    });
  }

  #draw(row) {
    const { messages, interrupts, streaming, canCancel } = this.#chat;
    const scroll = $("#chat-scroll");
    const atEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 60;
    const working = streaming || row?.status === "busy";
    const needsAgent = !working && (row ? !row.source_agent_id : this.#isNew);
    const actions = working ? [] : interrupts.flatMap(({ value }) => value.action_requests ?? []);

    setText($("#chat-title"), row?.title ?? (row || this.#isNew ? "New chat" : "Loading…"));
    setText($("#chat-agent"), row?.source_agent_name ?? "");
    $("#chat-menu").disabled = !row || Boolean(row.draft);
    $("#welcome").hidden = !needsAgent;
    if (needsAgent) this.#loadAgents().catch(complain("No agents"));
    const spoken = messages.filter((message) => message.type in SPEAKERS && textOf(message));
    drawList($("#messages"), spoken, {
      template: "#bubble",
      key: (message) => message.id,
      draw(element, message) {
        element.className = message.type;
        setText($("span", element), `${SPEAKERS[message.type]}:`);
        setText($("p", element), message.type === "tool" ? outcome(message) : textOf(message));
      },
    });
    $("#working").hidden = !working;
    $("#failed").hidden = working || row?.status !== "error";
    $("#approval").hidden = !actions.length;
    setText($("#actions"), actions.map(describe).join("\n\n"));
    $("#stop").hidden = !canCancel;
    $("#send").hidden = canCancel;
    $("#send").disabled = working || actions.length > 0 || !(row || this.#isNew) || !this.#agent();
    if (atEnd) scroll.scrollTop = scroll.scrollHeight;
  }
}

function outcome({ name, status }) {
  return `${name} ${status === "error" ? "did not run" : "ran"}`;
}

function describe({ name, args }) {
  const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return [name, ...Object.entries(args).map(([key, value]) => `${key}: ${show(value)}`)].join("\n");
}
