// An app on assistant-ui, with the adapter as its thread list.

import {
  AssistantRuntimeProvider,
  ComposerPrimitive,
  MessagePrimitive,
  ThreadListItemPrimitive as Item,
  ThreadListPrimitive,
  ThreadPrimitive,
  useAui,
  useAuiState,
  useLocalRuntime,
  useRemoteThreadListRuntime,
} from "@assistant-ui/react";
import { StrictMode, useEffect } from "react";
import { createRoot } from "react-dom/client";
import { Api, Conversation, textOf } from "threadgate-client";
import { threadListAdapter } from "threadgate-client/assistant-ui";

const { proxy_url, tokens } = await (await fetch("/config.json")).json();
const api = new Api(proxy_url, () => tokens.alice);
const adapter = threadListAdapter(api);

function useChatRuntime() {
  const aui = useAui();
  return useLocalRuntime({
    async run({ messages }) {
      const { externalId } = await aui.threadListItem().initialize();
      const chat = new Conversation(api, externalId, { agent: "planner" });
      await chat.send(textOf(messages.at(-1))).finally(() => chat.close());
      return { content: [{ type: "text", text: textOf(chat.messages.at(-1)) }] };
    },
  });
}

function ThreadListItem() {
  const aui = useAui();
  const { externalId, custom, status } = useAuiState((state) => state.threadListItem);
  const pin = () => aui.threadListItem().updateCustom({ ...custom, pinned: true });
  return (
    <Item.Root data-id={externalId} data-status={status}>
      <Item.Trigger>
        <Item.Title fallback="Untitled" />
      </Item.Trigger>
      <button onClick={() => aui.threadListItem().rename("Renamed in the app")}>Rename</button>
      <button onClick={pin}>Pin</button>
      <Item.Archive>Archive</Item.Archive>
      <Item.Unarchive>Unarchive</Item.Unarchive>
      <Item.Delete>Delete</Item.Delete>
    </Item.Root>
  );
}

function Message() {
  return (
    <MessagePrimitive.Root className="message">
      <MessagePrimitive.Parts />
    </MessagePrimitive.Root>
  );
}

function App() {
  const runtime = useRemoteThreadListRuntime({ adapter, runtimeHook: useChatRuntime });
  useEffect(() => adapter.subscribe(() => runtime.threads.reload()), [runtime]);
  return (
    <AssistantRuntimeProvider runtime={runtime}>
      <ThreadListPrimitive.Items components={{ ThreadListItem }} />
      <ThreadListPrimitive.Items components={{ ThreadListItem }} archived />
      <button onClick={() => runtime.threads.loadMore()}>More</button>
      <ThreadPrimitive.Messages components={{ Message }} />
      <ComposerPrimitive.Root>
        <ComposerPrimitive.Input aria-label="Message" />
        <ComposerPrimitive.Send>Send</ComposerPrimitive.Send>
      </ComposerPrimitive.Root>
    </AssistantRuntimeProvider>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
