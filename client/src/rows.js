// What a row of the list is, and their order.

/**
 * A preview, as the user should see it.
 * @typedef {object} Row
 * @property {string} thread_id
 * @property {string | null} title
 * @property {string | null} last_message_at
 * @property {boolean} pinned
 * @property {boolean} archived
 * @property {boolean} unread
 * @property {string | null} folder
 * @property {"default" | "auto" | "manual" | null} [title_source]
 * @property {"idle" | "pending" | "running" | "succeeded" | "failed"} [title_generation_status]
 * @property {"idle" | "busy" | "interrupted" | "error"} [status]
 * @property {string} [created_at]
 * @property {string} [updated_at]
 * @property {string | null} [source_agent_id]
 * @property {string | null} [source_agent_name]
 * @property {boolean} [draft] A new chat that the server does not list yet.
 * @property {boolean} [unsaved] It shows an edit that the server has not confirmed.
 */
/** The server's order. A draft has no time yet, and counts as the newest. */
export function compare(/** @type {Row} */ a, /** @type {Row} */ b) {
  const descending = (/** @type {any} */ x, /** @type {any} */ y) => Number(x < y) - Number(x > y);
  return (
    descending(a.pinned, b.pinned) ||
    descending(a.last_message_at ?? "9", b.last_message_at ?? "9") ||
    descending(a.thread_id, b.thread_id)
  );
}
