// A conversation's menu, and what the user is told of each outcome.

import { ask } from "./dialog.js";
import { $, announce, drawList, setText } from "./dom.js";
import { notice } from "./notice.js";

const CHARACTERS = new Intl.Segmenter();

export class Menu {
  #list;
  #titleLength;
  #refusedTitles = new Map(); // thread id → what the user typed

  constructor(list, titleLength) {
    this.#list = list;
    this.#titleLength = titleLength;
    list.addEventListener("refused", ({ detail }) => this.#tellOfRefusal(detail));
    $("#new-title").oninput = () => this.#countTitle();
  }

  /** Resolves to whether the user is done with the chat: it is deleted, or left to read later. */
  async open(id) {
    const row = this.#list.get(id);
    const label = (value, text) => setText($(`#menu [value=${value}] span`), text);
    setText($("#menu-title"), row.title ?? "New chat");
    label("pin", row.pinned ? "Unpin" : "Pin");
    label("archive", row.archived ? "Unarchive" : "Archive");
    label("unread", row.unread ? "Mark as read" : "Mark as unread");
    $("#menu [value=regenerate]").hidden = row.title_source === "manual";
    $("#menu [value=reset]").hidden = row.title_source !== "manual";

    const choice = await ask($("#menu"));
    if (choice === "rename") this.#rename(id);
    if (choice === "regenerate") this.#regenerate(row);
    if (choice === "reset") this.#resetTitle(id);
    if (choice === "pin") this.#setFlags(id, { pinned: !row.pinned });
    if (choice === "unread") this.#setFlags(id, { unread: !row.unread });
    if (choice === "folder") this.#move(row);
    if (choice === "archive") this.#archive(row);
    return choice === "delete" ? this.#delete(row) : choice === "unread" && !row.unread;
  }

  async #rename(id) {
    const input = $("#new-title");
    input.value = this.#refusedTitles.get(id) ?? this.#list.get(id)?.title ?? "";
    this.#refusedTitles.delete(id);
    this.#countTitle();
    const answer = ask($("#rename"));
    input.select();
    if (!(await answer)) return;
    const title = input.value;
    this.#report(this.#list.rename(id, title), id, { title }, () => announce("Renamed"));
  }

  #countTitle() {
    const { length } = [...CHARACTERS.segment($("#new-title").value.trim())];
    const isTooLong = length > this.#titleLength;
    setText($("#title-count"), `${isTooLong ? "Too long: " : ""}${length} / ${this.#titleLength}`);
    $("#new-title").ariaInvalid = String(isTooLong);
    $("#rename [value=save]").disabled = isTooLong || !length;
  }

  async #regenerate({ thread_id: id, title: before }) {
    notice("Finding a new title…", { stays: true });
    try {
      const { title } = await this.#list.regenerate(id);
      notice(title === before ? "The same title came out again." : `New title: ${title}`);
    } catch (error) {
      // Without an answer it may still be under way, and the row will show that.
      const isTrue = () => !this.#list.get(id) || this.#list.get(id).title === before;
      notice(error.isPassing ? `No word on the title. ${error.message}` : error.message, {
        isTrue,
      });
    }
  }

  #resetTitle(id) {
    const done = () => notice("The title is automatic again.");
    this.#report(this.#list.resetTitle(id), id, {}, done);
  }

  async #move({ thread_id: id, folder }) {
    drawList($("#folder-choices"), this.#list.folders, {
      template: "#folder-choice",
      key: ({ name }) => name,
      draw(button, { name }) {
        button.value = `in:${name}`;
        button.ariaCurrent = String(name === folder);
        setText($("span", button), name);
      },
    });
    $("#folder [value=none]").hidden = !folder;
    $("#new-folder").value = "";
    const choice = await ask($("#folder"));
    if (choice === "none") this.#setFlags(id, { folder: null });
    if (choice === "new") this.#setFlags(id, { folder: $("#new-folder").value.trim() });
    if (choice.startsWith("in:")) this.#setFlags(id, { folder: choice.slice("in:".length) });
  }

  #archive({ thread_id: id, archived: was }) {
    this.#setFlags(id, { archived: !was });
    notice(was ? "Moved out of the archive." : "Archived.", {
      action: ["Undo", () => this.#setFlags(id, { archived: was })],
      isTrue: () => this.#list.get(id)?.archived === !was,
    });
  }

  async #delete({ thread_id: id, title }) {
    setText($("#delete-name"), title ?? "New chat");
    if (!(await ask($("#delete")))) return false;
    this.#report(this.#list.remove(id), id, null, () => announce("Deleted"));
    return true;
  }

  #setFlags(id, flags) {
    this.#report(this.#list.setFlags(id, flags), id, flags, () => announce("Saved"));
  }

  /** An unconfirmed edit has not failed. The list shows it as unsaved, and goes on trying. */
  #report(write, id, change, done) {
    write.then(done, (error) => {
      if (error.code !== "unconfirmed") this.#tellOfRefusal({ id, change, error });
    });
  }

  #tellOfRefusal({ id, change, error }) {
    if (error.code === "not_found") return notice(error.message);
    const row = () => this.#list.get(id);
    if (!change) return notice(`Not deleted. ${error.message}`, { isTrue: () => row() !== null });
    const shown = () => JSON.stringify(Object.keys(change).map((field) => row()?.[field]));
    const before = shown();
    const isTrue = () => shown() === before;
    if (!("title" in change)) return notice(`Not saved. ${error.message}`, { isTrue });
    this.#refusedTitles.set(id, change.title);
    notice(`Not renamed. ${error.message}`, { action: ["Edit", () => this.#rename(id)], isTrue });
  }
}
