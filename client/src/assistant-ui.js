// The thread list of assistant-ui, on the proxy.

import { previewPath, withQuery } from "./api.js";
import { ThreadList } from "./list.js";
import { isBeingTitled, previews } from "./titles.js";

const PAGE_ROWS = 20;
const MOST_ROWS = 200;
const TITLE_MS = 60_000;
const FLAGS = ["pinned", "unread", "folder"];

/** @typedef {import("@assistant-ui/react").RemoteThreadListAdapter} Adapter */

/**
 * Make it once for each user. `subscribe(reload)` calls `reload` whenever the list changes,
 * on any device, and returns the function that ends that.
 * @param {import("./api.js").Api} api
 * @returns {Adapter & {subscribe: (reload: () => unknown) => () => void}}
 */
export function threadListAdapter(api) {
  const list = new ThreadList(api);
  let shown = 0;
  let subscribers = 0;
  return {
    async list({ after } = {}) {
      // A reload starts again, and should not take away what the user has scrolled to.
      const limit = after ? PAGE_ROWS : Math.min(Math.max(shown, PAGE_ROWS), MOST_ROWS);
      const query = { archived: "all", limit, cursor: after };
      const page = await api.json("GET", withQuery("/previews", query));
      shown = (after ? shown : 0) + page.previews.length;
      return { threads: page.previews.map(asThread), nextCursor: page.next_cursor ?? undefined };
    },
    async fetch(id) {
      return asThread(await api.json("GET", previewPath(id)));
    },
    async initialize() {
      const { thread_id } = await api.json("POST", "/threads", { body: {} });
      return { remoteId: thread_id, externalId: thread_id };
    },
    rename: (id, title) => list.rename(id, title),
    archive: (id) => list.setFlags(id, { archived: true }),
    unarchive: (id) => list.setFlags(id, { archived: false }),
    delete: (id) => list.remove(id),
    async updateCustom(id, custom = {}) {
      const flags = Object.entries(custom).filter(([name]) => FLAGS.includes(name));
      if (flags.length) await list.setFlags(id, Object.fromEntries(flags));
    },
    /** It only waits for the proxy's title: to write one would make it manual. */
    async generateTitle(id) {
      const deadline = Date.now() + TITLE_MS;
      let title = null;
      for await (const row of previews(api, id)) {
        title = row.title;
        if ((title && row.status !== "busy" && !isBeingTitled(row)) || Date.now() > deadline) break;
      }
      return new ReadableStream({
        start(stream) {
          stream.enqueue({ type: "part-start", path: [], part: { type: "text" } });
          stream.enqueue({ type: "text-delta", path: [0], textDelta: title ?? "" });
          stream.enqueue({ type: "part-finish", path: [0] });
          stream.close();
        },
      });
    },
    subscribe(reload) {
      const changed = () => list.loaded && !list.error && reload();
      list.addEventListener("change", changed);
      if (!subscribers++) list.start();
      return () => {
        list.removeEventListener("change", changed);
        if (!--subscribers) list.stop();
      };
    },
  };
}

/** @param {import("./rows.js").Row} row @returns {Awaited<ReturnType<Adapter["fetch"]>>} */
function asThread({ thread_id, title, archived, last_message_at, pinned, unread, folder, status }) {
  return {
    remoteId: thread_id,
    externalId: thread_id,
    title: title ?? undefined,
    status: archived ? "archived" : "regular",
    lastMessageAt: last_message_at ? new Date(last_message_at) : undefined,
    custom: { pinned, unread, folder, status },
  };
}
