// React hooks. Each gives a snapshot that is replaced on every change, and the object to act on.

import { useEffect, useMemo, useState, useSyncExternalStore } from "react";

import { Conversation } from "./conversation.js";
import { ThreadList } from "./list.js";

/**
 * A list that is live while the component is mounted.
 * @param {import("./api.js").Api} api The same between renders, until the user changes.
 * @param {import("./paging.js").View} [view]
 */
export function useThreadList(api, { q, messages, archived, unread, folder } = {}) {
  const list = useMemo(() => new ThreadList(api), [api]);
  useEffect(() => {
    list.show({ q, messages, archived, unread, folder });
  }, [list, q, messages, archived, unread, folder]);
  useEffect(() => {
    list.start();
    return () => list.stop();
  }, [list]);
  return useSnapshot(list, readList);
}

/**
 * A conversation that is open while the component is mounted.
 * @param {import("./api.js").Api} api
 * @param {string | null} [id] With none, a new chat. Passing its `chat.id` later keeps it.
 * @param {import("./conversation.js").Options & {around?: string}} [options]
 */
export function useConversation(api, id = null, { list, agent, messagesKey, around } = {}) {
  const make = () => new Conversation(api, id, { list, agent, messagesKey });
  const [kept, keep] = useState(() => ({ api, id, list, chat: make() }));
  let { chat } = kept;
  if (kept.api !== api || kept.list !== list || kept.id !== id) {
    if (kept.api !== api || kept.list !== list || chat.id !== id) chat = make();
    keep({ api, id, list, chat });
  }
  useEffect(() => {
    chat.agent = agent;
  }, [chat, agent]);
  useEffect(() => {
    chat.open({ around });
    return () => chat.close();
  }, [chat, around]);
  return useSnapshot(chat, readConversation);
}

/** @param {ThreadList} list */
function readList(list) {
  const { rows, loaded, hasMore, error, unreadCount, folders, unsaved, search } = list;
  return { list, rows, loaded, hasMore, error, unreadCount, folders, unsaved, search };
}

/** @param {Conversation} chat */
function readConversation(chat) {
  const { messages, status, interrupts, draft, error, refusal } = chat;
  const { loaded, isNew, hasOlder, hasNewer, canSend, canCancel } = chat;
  const flags = { loaded, isNew, hasOlder, hasNewer, canSend, canCancel };
  return { chat, messages, status, interrupts, draft, error, refusal, ...flags };
}

/**
 * @template {import("./emitter.js").Emitter} Source
 * @template Snapshot
 * @param {Source} source
 * @param {(source: Source) => Snapshot} read
 * @returns {Snapshot}
 */
function useSnapshot(source, read) {
  const { subscribe, get } = useMemo(() => {
    /** @type {Snapshot | null} */
    let snapshot = null;
    const subscribe = (/** @type {() => void} */ notify) => {
      const changed = () => {
        snapshot = null;
        notify();
      };
      snapshot = null; // It may have changed since the render.
      source.addEventListener("change", changed);
      return () => source.removeEventListener("change", changed);
    };
    return { subscribe, get: () => (snapshot ??= read(source)) };
  }, [source, read]);
  return useSyncExternalStore(subscribe, get, get);
}
