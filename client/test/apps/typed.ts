// What a TypeScript app sees of the installed package.

import type { RemoteThreadListAdapter } from "@assistant-ui/react";
import { Api, ApiError, Conversation, type Row, ThreadList, textOf } from "threadgate-client";
import { threadListAdapter } from "threadgate-client/assistant-ui";
import { useConversation, useThreadList } from "threadgate-client/react";

const api = new Api("", async () => "token", { fetch, storage: localStorage, user: "ann" });
const list = new ThreadList(api);
const chat = new Conversation(api, null, { list });

export const rows: Row[] = useThreadList(api, { archived: "all" }).rows;
export const texts: string[] = useConversation(api, chat.id).messages.map(textOf);
export const adapter: RemoteThreadListAdapter = threadListAdapter(api);
export const error: ApiError | null = list.error;

// @ts-expect-error A title is a string.
list.rename("id", 7);
// @ts-expect-error There is no such status.
export const isDone = chat.status === "done";
// @ts-expect-error There is no such field.
export const name = useThreadList(api).rows[0].name;
