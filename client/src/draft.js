// The text being typed in one chat. It is stored, and a message that was not sent returns to it.

import { textOf } from "./messages.js";

const SHARED = "new";

export class Draft {
  #store;
  #id;
  #isShared;
  /** The last message that came back. @type {import("./messages.js").Message | null} */
  #returned = null;

  /**
   * @param {import("./store.js").Store} store
   * @param {string} id The chat's.
   * @param {() => boolean} isShared New chats share one draft, until their first message is out.
   */
  constructor(store, id, isShared) {
    this.#store = store;
    this.#id = id;
    this.#isShared = isShared;
  }

  get text() {
    return this.#read(this.#key);
  }

  set text(text) {
    this.#store.set("drafts", this.#key, text || undefined);
  }

  prepend(/** @type {string} */ text) {
    this.text = [text, this.text].filter(Boolean).join("\n\n");
  }

  /** For a chat whose first message has failed, and which is new again. */
  share() {
    const own = this.#read(this.#id);
    this.#store.set("drafts", this.#id);
    this.prepend(own);
  }

  /** @param {import("./messages.js").Message} message */
  takeBack(message) {
    this.prepend(textOf(message));
    this.#returned = message;
  }

  forgetReturned() {
    this.#returned = null;
  }

  /**
   * Whether the message that came back has turned up after all: as a late request, or one that
   * another tab saw through. Its text then goes, unless the user has changed it.
   * @param {(id: string) => boolean} isSaved
   */
  dropIfSaved(isSaved) {
    if (!this.#returned || !isSaved(this.#returned.id)) return false;
    if (this.text === textOf(this.#returned)) this.text = "";
    this.#returned = null;
    return true;
  }

  get #key() {
    return this.#isShared() ? SHARED : this.#id;
  }

  #read(/** @type {string} */ key) {
    return String(this.#store.get("drafts")[key] ?? "");
  }
}
