// The open conversation: its header, what it waits for, and the box to type in.

import { AgentPicker } from "./agents.js";
import { Conversation, textOf } from "./client/index.js";
import { $, announce, setText } from "./dom.js";
import { MessagesView } from "./messages-view.js";
import { notice } from "./notice.js";

// A refusal is also the conversation's `refusal`, and is drawn from there.
const ignore = () => {};

export class ChatScreen {
  #api;
  #list;
  #chats;
  #leave;
  #agents;
  #view = new MessagesView();
  #chat = null;
  #wasWorking = false;
  #redraw = () => this.#chat && this.#update();

  constructor({ api, list, chats, menu, leave }) {
    this.#api = api;
    this.#list = list;
    this.#chats = chats;
    this.#leave = () => {
      this.close();
      leave();
    };
    this.#agents = new AgentPicker(api, this.#redraw);
    list.addEventListener("change", this.#redraw);
    $("#back").onclick = leave;
    $("#chat-menu").onclick = async () => (await menu.open(this.id)) && this.#chat && this.#leave();
    $("#approve").onclick = () => this.#decide("approve");
    $("#reject").onclick = () => this.#decide("reject");
    $("#trouble button").onclick = () => this.#chat.reconnect();
    $("#gone button").onclick = () => this.#moveToNewChat();
    $("#stop").onclick = () => {
      $("#message").focus();
      this.#chat.cancel();
    };
    $("#suggestions").onclick = ({ target }) => {
      if (target.matches("button")) this.#send(target.textContent);
    };
    $("#composer").onsubmit = (event) => {
      event.preventDefault();
      this.#send();
    };
    $("#message").oninput = ({ target }) => this.#chat && (this.#chat.draft = target.value);
    $("#message").onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#send();
    };
  }

  get id() {
    return this.#chat?.id;
  }

  /** With no id, a new chat. `at` is a message to open at, and `word` a place in that. */
  open(id, { at, word }) {
    this.#chat = this.#chats.show(id, at);
    this.#chat.addEventListener("change", this.#redraw);
    this.#wasWorking = false;
    this.#view.show(this.#chat, at, word);
    $(id ? "#chat-title" : "#message").focus();
    this.#update();
  }

  close() {
    this.#chat?.removeEventListener("change", this.#redraw);
    this.#chat = null;
    this.#chats.hide();
  }

  #send(text = this.#chat.draft) {
    const chat = this.#chat;
    if (!text.trim() || $("#send").disabled) return;
    if (!$("#welcome").hidden) chat.agent = this.#agents.choice;
    this.#view.followEnd();
    chat.send(text).catch(ignore);
    $("#message").focus();
  }

  #decide(type) {
    this.#view.followEnd();
    this.#chat.decide(type).catch(ignore);
    $("#chat-scroll").focus();
  }

  #moveToNewChat() {
    const [old, next] = [this.#chat, new Conversation(this.#api)];
    next.draft = [next.draft, old.draft].filter(Boolean).join("\n\n");
    this.close();
    old.draft = "";
    const { state } = history;
    location.replace("#new");
    history.replaceState(state, "");
  }

  #update() {
    const { id, status, draft, isNew } = this.#chat;
    if (status === "gone" && !draft) {
      notice("This chat no longer exists.");
      return this.#leave();
    }
    // The address names a new chat for as long as its first message is out.
    const address = isNew && status === "idle" ? "#new" : `#${id}`;
    // After Back, it names another screen a moment before that is shown.
    const isHere = location.hash === "#new" || location.hash === `#${id}`;
    if (isHere && location.hash !== address) {
      history.replaceState(history.state, "", address);
    }
    this.#view.draw(() => this.#draw());
    this.#announceAnswer();
  }

  #draw() {
    const { id, status, messages, interrupts, draft, error, refusal, agent } = this.#chat;
    const { isNew, hasNewer, canSend, canCancel } = this.#chat;
    const row = this.#list.get(id);
    const isGone = status === "gone";
    const isEmpty = status === "idle" && !messages.length;
    const needsAgent = isEmpty && (isNew || Boolean(row && !row.source_agent_id));
    const actions = interrupts.flatMap(({ value }) => value?.action_requests ?? []);

    const untitled = isGone ? "Deleted chat" : row || isNew ? "New chat" : "Loading…";
    setText($("#chat-title"), row?.title ?? untitled);
    setText($("#chat-agent"), row?.unsaved ? "Unsaved" : (row?.source_agent_name ?? ""));
    $("#chat-menu").disabled = !row || Boolean(row.draft);
    this.#agents.show(needsAgent);
    $("#suggestions").hidden = !this.#agents.choice;

    $("#chat-loading").hidden = status !== "loading" || Boolean(error);
    $("#working").hidden = hasNewer || !(status === "busy" || status === "stopping");
    setText($("#last-note"), hasNewer ? "" : lastNote(status, messages.at(-1)));
    $("#failed").hidden = hasNewer || status !== "error";
    $("#approval").hidden = hasNewer || !actions.length;
    setText($("#actions"), actions.map(describe).join("\n\n"));

    $("#trouble").hidden = !error;
    setText($("#trouble span"), error ? `${error.message} ${consequence(status)}` : "");
    $("#gone").hidden = !isGone;
    setText($("#refusal"), refusal && !isGone ? `Not sent. ${refusal.message}` : "");

    if ($("#message").value !== draft) $("#message").value = draft;
    $("#stop").hidden = !canCancel;
    $("#send").hidden = canCancel;
    $("#send").disabled = needsAgent ? !this.#agents.choice : !(canSend && agent);
  }

  /** Screen readers get the whole answer once, not token by token. */
  #announceAnswer() {
    const { status, messages } = this.#chat;
    const isWorking = status === "busy" || status === "stopping";
    const last = messages.at(-1);
    if (this.#wasWorking && status === "interrupted") announce("The agent needs your approval.");
    else if (this.#wasWorking && !isWorking && last?.type === "ai") announce(textOf(last));
    this.#wasWorking = isWorking;
  }
}

function lastNote(status, last) {
  if (status === "sending" && !last?.pending) return "Sending your decision…";
  return status === "idle" && last?.type === "human" ? "Not answered" : "";
}

function consequence(status) {
  if (status === "loading") return "The chat could not be loaded.";
  if (status === "stopping") return "It will be stopped as soon as possible.";
  return status === "sending" ? "It will be sent as soon as possible." : "This may be out of date.";
}

function describe({ name, args }) {
  const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return [name, ...Object.entries(args).map(([key, value]) => `${key}: ${show(value)}`)].join("\n");
}
