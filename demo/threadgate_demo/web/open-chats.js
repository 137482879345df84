// Keeps a conversation open while it is on screen, or has something left to tell the server.

import { Conversation } from "./client/index.js";
import { notice } from "./notice.js";

export class OpenChats {
  #api;
  #list;
  #open = new Map();
  #shown = null;
  #isVisible = true;

  constructor(api, list) {
    this.#api = api;
    this.#list = list;
  }

  /** Messages that an earlier visit could not send. */
  async sendLeftovers() {
    for (const id of await Conversation.unsent(this.#api)) this.#get(id).open();
  }

  /** With no id, a new chat. */
  show(id, around) {
    this.#shown = this.#get(id);
    this.#shown.open({ around });
    return this.#shown;
  }

  hide() {
    const chat = this.#shown;
    this.#shown = null;
    if (chat) this.#closeIfDone(chat);
  }

  setVisible(isVisible) {
    this.#isVisible = isVisible;
    if (isVisible) this.#shown?.open();
    else if (this.#shown) this.#closeIfDone(this.#shown);
  }

  reconnect() {
    for (const chat of this.#open.values()) chat.reconnect();
  }

  #get(id) {
    if (this.#open.has(id)) return this.#open.get(id);
    const chat = new Conversation(this.#api, id, { list: this.#list });
    this.#open.set(chat.id, chat);
    chat.addEventListener("change", () => {
      if (this.#open.get(chat.id) !== chat) return;
      if (chat !== this.#shown && chat.refusal) this.#tellOfRefusal(chat);
      this.#closeIfDone(chat);
    });
    return chat;
  }

  #closeIfDone(chat) {
    const isWatched = chat === this.#shown && this.#isVisible;
    if (isWatched || chat.status === "sending" || chat.status === "stopping") return;
    chat.close();
    if (chat !== this.#shown) this.#open.delete(chat.id);
  }

  #tellOfRefusal(chat) {
    const { id, isNew, refusal, draft } = chat;
    const open = () => location.assign(isNew ? "#new" : `#${id}`);
    const isTrue = () => chat.draft === draft;
    notice(`Not sent. ${refusal.message}`, { action: ["Open", open], isTrue, stays: true });
  }
}
