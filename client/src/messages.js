// The Runtime's messages, and an answer as it streams.

/**
 * One of the Runtime's own objects, with this package's two marks.
 * @typedef {{
 *   id: string,
 *   type: string,
 *   content: string | {type: string, [field: string]: any}[],
 *   truncated?: boolean,
 *   pending?: boolean,
 *   stopped?: boolean,
 *   [field: string]: any,
 * }} Message
 */

/**
 * A message's content is a string or a list of blocks.
 * @param {Pick<Message, "content">} message
 */
export function textOf({ content }) {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  const text = (/** @type {any} */ block) => (block?.type === "text" ? block.text : "");
  return content.map((block) => (typeof block === "string" ? block : text(block))).join("");
}

/** In state the mark is in `response_metadata`, which no model is sent. @param {Message} message */
export function asStopped({ id, content }) {
  return { id, type: "ai", content, response_metadata: { stopped: true } };
}

/** @param {Message} message @returns {Message} */
export function withMarks(message) {
  return message.response_metadata?.stopped === true ? { ...message, stopped: true } : message;
}

/** What a run has streamed so far. */
export class Answer {
  /** @type {Message[]} */
  messages = [];
  #seen = new Set();
  #hasGap = false;

  /** A stream is opened again. One that cannot be replayed has lost what came before. */
  rejoin() {
    this.#hasGap = true;
  }

  /** Returns whether it was news. @param {import("./api.js").ServerEvent} event */
  take({ event, id, data }) {
    // A replay repeats what was seen, and may overlap the live events that follow it.
    if (event !== "messages" || this.#seen.has(id)) return false;
    if (id) this.#seen.add(id);
    const [part] = data;
    const place = this.messages.findIndex((message) => message.id === part.id);
    let message = part;
    if (part.type === "AIMessageChunk" || part.tool_call_chunks) {
      const before = place < 0 ? "" : textOf(this.messages[place]);
      const gap = this.#hasGap && !id ? "… " : "";
      message = { id: part.id, type: "ai", content: before + gap + textOf(part) };
    }
    this.#hasGap = false;
    this.messages[place < 0 ? this.messages.length : place] = message;
    return true;
  }

  /** Those that come after the last one that is saved. @param {(id: string) => boolean} isSaved */
  unsaved(isSaved) {
    return this.messages.slice(this.messages.findLastIndex(({ id }) => isSaved(id)) + 1);
  }
}
