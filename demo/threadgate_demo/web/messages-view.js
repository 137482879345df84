// Draws a conversation's messages, loads more at either end, and keeps the reader's place.

import { textOf } from "./client/index.js";
import { $, drawList, setText } from "./dom.js";
import { notice } from "./notice.js";

const SPEAKERS = { human: "You", ai: "Agent", tool: "Tool" };
const NEAR_END_PX = 60;
const scroll = $("#chat-scroll");
const ends = [$("#older"), $("#newer")];

export class MessagesView {
  #chat = null;
  #target = null; // the message to bring into view once it is there
  #found = null;
  #word = "";
  #hadNewer = false;
  #endWatcher = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && this.#loadAt(entry.target)),
    { root: scroll, rootMargin: "600px" },
  );

  constructor() {
    for (const end of ends) end.onclick = () => this.#loadAt(end);
    $("#to-newest").onclick = () => this.#toNewest();
    scroll.onscroll = () => this.#drawToNewest();
  }

  show(chat, target, word) {
    this.#chat = chat;
    this.#target = this.#found = target;
    this.#word = word;
    this.#hadNewer = false;
    $("#messages").replaceChildren();
    for (const end of ends) setEnd(end, "");
  }

  /** Keeps up with whatever comes next. */
  followEnd() {
    this.#target = "end";
    // Or a reload would go back to the message that a search opened.
    history.replaceState(history.state, "", location.hash.split("/")[0]);
  }

  /** `drawRest` changes other parts of the screen, which may move the messages too. */
  draw(drawRest) {
    const { messages, hasOlder, hasNewer, loaded } = this.#chat;
    const wasAtEnd = distanceToEnd() < NEAR_END_PX && !this.#hadNewer;
    const anchor = $("#messages li");
    const anchorTop = anchor?.offsetTop;

    const spoken = messages.filter((message) => message.type in SPEAKERS && textOf(message));
    drawList($("#messages"), spoken, {
      template: "#bubble",
      key: (message) => message.id,
      draw: (element, message) => this.#drawBubble(element, message),
    });
    $("#older").hidden = !hasOlder;
    $("#newer").hidden = !hasNewer;
    drawRest();

    this.#hadNewer = hasNewer;
    if (this.#target && (loaded || this.#target === "end")) this.#reachTarget();
    else if (wasAtEnd) scroll.scrollTop = scroll.scrollHeight;
    else if (anchor?.isConnected) scroll.scrollTop += anchor.offsetTop - anchorTop;
    this.#drawToNewest();
    // Observing anew reports at once, so a screen that is not yet full loads another page.
    this.#endWatcher.disconnect();
    for (const end of ends) if (!end.dataset.state) this.#endWatcher.observe(end);
  }

  #reachTarget() {
    if (this.#target === "end" && this.#chat.hasNewer) return;
    const found = this.#target !== "end" && $("#messages .found p");
    if (found) centreOn(placeOf(this.#word, found));
    else scroll.scrollTop = scroll.scrollHeight;
    if (!found && this.#target !== "end") {
      notice("That message is no longer in this chat.");
    }
    this.#target = null;
  }

  #drawBubble(element, message) {
    const { id, type, name, status, pending, stopped, truncated } = message;
    element.className = type;
    element.classList.toggle("pending", Boolean(pending));
    element.classList.toggle("found", id === this.#found);
    setText($("span", element), `${SPEAKERS[type]}:`);
    const outcome = `${name} ${status === "error" ? "did not run" : "ran"}`;
    setText($("p", element), type === "tool" ? outcome : textOf(message));
    const isOffline = this.#chat.error?.code === "offline";
    const sending = isOffline ? "Waiting for a connection…" : "Sending…";
    setText($("small", element), (pending && sending) || (stopped && "Stopped") || "");
    const whole = $("button", element);
    whole.hidden = !truncated || type === "tool";
    whole.onclick = () => this.#chat.loadWhole(id).catch((error) => notice(error.message));
  }

  async #loadAt(end) {
    const chat = this.#chat;
    if (end.dataset.state === "loading") return;
    setEnd(end, "loading");
    const loading = end.id === "older" ? chat.loadOlder() : chat.loadNewer();
    const error = await loading.then(
      () => null,
      (failure) => failure,
    );
    if (chat !== this.#chat) return;
    setEnd(end, error ? "failed" : "", error?.message);
    if (!error) this.#endWatcher.observe(end);
  }

  #toNewest() {
    this.followEnd();
    if (this.#chat.hasNewer) this.#chat.showNewest();
    else this.#reachTarget();
  }

  #drawToNewest() {
    $("#to-newest").hidden = !this.#chat?.hasNewer && distanceToEnd() < scroll.clientHeight;
  }
}

function setEnd(end, state, reason) {
  end.dataset.state = state;
  setText(end, state === "failed" ? `${reason} Retry` : "Loading…");
}

/** A message can be many screens long, so it is the word that must be seen. */
function placeOf(word, paragraph) {
  if (!word) return paragraph;
  const text = paragraph.textContent;
  // A search matches where a word begins, except in scripts that have no spaces.
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}])${word.replace(/[^\p{L}\p{N}]/gu, ".")}`, "u");
  const start = pattern.exec(text)?.index ?? text.indexOf(word);
  if (start < 0) return paragraph;
  const range = new Range();
  range.setStart(paragraph.firstChild, start);
  range.setEnd(paragraph.firstChild, start + word.length);
  CSS.highlights?.set("found", new Highlight(range));
  return range;
}

function centreOn(place) {
  const middle = ({ top, bottom }) => (top + bottom) / 2;
  scroll.scrollTop +=
    middle(place.getBoundingClientRect()) - middle(scroll.getBoundingClientRect());
}

function distanceToEnd() {
  return scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight;
}
