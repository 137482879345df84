// An app on the React hooks.

import { StrictMode, useMemo, useState } from "react";
import { createRoot } from "react-dom/client";
import { Api, textOf } from "threadgate-client";
import { useConversation, useThreadList } from "threadgate-client/react";

const { proxy_url, tokens } = await (await fetch("/config.json")).json();

function App() {
  const [user, setUser] = useState("alice");
  const [id, setId] = useState(null);
  const [q, setQ] = useState("");
  const [isShown, show] = useState(true);
  const api = useMemo(() => new Api(proxy_url, () => tokens[user]), [user]);
  return (
    <>
      <button onClick={() => (setUser("bob"), setId(null))}>Be bob</button>
      <button onClick={() => show(false)}>Unmount</button>
      <input aria-label="Search" value={q} onChange={(event) => setQ(event.target.value)} />
      {isShown && <Chats api={api} q={q} id={id} setId={setId} />}
    </>
  );
}

function Chats({ api, q, id, setId }) {
  const { list, rows } = useThreadList(api, { q });
  const { chat, messages, draft, status } = useConversation(api, id, { list, agent: "planner" });
  const send = () => {
    chat.send();
    setId(chat.id);
  };
  return (
    <>
      <ul>
        {rows.map((row) => (
          <li key={row.thread_id} onClick={() => setId(row.thread_id)}>
            {row.title}
          </li>
        ))}
      </ul>
      <ol data-id={chat.id}>
        {messages.map((message) => (
          <li key={message.id}>{textOf(message)}</li>
        ))}
      </ol>
      <output>{status}</output>
      <input
        aria-label="Message"
        value={draft}
        onChange={(event) => (chat.draft = event.target.value)}
      />
      <button onClick={send}>Send</button>
      <button onClick={() => setId(null)}>New chat</button>
    </>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
