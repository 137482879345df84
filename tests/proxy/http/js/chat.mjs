// One whole chat with the JavaScript SDK. Prints what it saw, to be compared between two URLs.
import { Client } from "@langchain/langgraph-sdk";
import WebSocket from "ws";

const [apiUrl, apiKey] = process.argv.slice(2);
const client = new Client({ apiUrl, apiKey });
const say = (content) => ({ messages: [{ type: "human", content }] });
const texts = (values) => values.messages.map((message) => message.content);
const seen = {};

async function names(stream) {
  const events = [];
  for await (const { event } of stream) events.push(event);
  return events;
}

const { thread_id: id } = await client.threads.create({ metadata: { app: "test" } });
const streamMode = ["values", "updates", "messages-tuple"];
seen.stream = await names(client.runs.stream(id, "chat", { input: say("Hello"), streamMode }));

async function leaveAtFirstTick(text, options) {
  const hangUp = new AbortController();
  const run = { input: say(text), streamMode: "custom", signal: hangUp.signal, ...options };
  let runId;
  for await (const part of client.runs.stream(id, "chat", run)) {
    runId ??= part.data.run_id;
    if (part.event === "custom") {
      hangUp.abort();
      return { runId, lastEventId: part.id };
    }
  }
}

const dropped = await leaveAtFirstTick("ticks:20", { streamResumable: true });
seen.resumed = [];
for await (const part of client.runs.joinStream(id, dropped.runId, dropped)) {
  if (part.event === "custom") seen.resumed.push(part.data.tick);
}

const cancelled = await leaveAtFirstTick("ticks:400", { onDisconnect: "cancel" });
await client.runs.join(id, cancelled.runId);
seen.cancelled = (await client.runs.get(id, cancelled.runId)).status;

await client.runs.wait(id, "chat", { input: say("approve it") });
seen.paused = (await client.threads.get(id)).status;
seen.approved = texts(await client.runs.wait(id, "chat", { command: { resume: "yes" } }));

const history = await client.threads.getHistory(id, { limit: 100 });
const { checkpoint } = history.findLast((state) => state.next.length === 0);
seen.edited = texts(await client.runs.wait(id, "chat", { input: say("Edited"), checkpoint }));

const copy = await client.threads.copy(id);
seen.copied = texts((await client.threads.getState(copy.thread_id)).values);
await client.threads.delete(id);
seen.deleted = await client.threads.get(id).catch((error) => error.status);

for (const transport of ["sse", "websocket"]) {
  const webSocketFactory = (url) => new WebSocket(url, { headers: { "x-api-key": apiKey } });
  // For a WebSocket, the SDK takes the credential only from the factory.
  const { threads } = new Client({ apiUrl, apiKey: transport === "sse" ? apiKey : null });
  const thread = threads.stream({ assistantId: "chat", transport, webSocketFactory });
  await thread.run.start({ input: say(`Over ${transport}`) });
  seen[transport] = texts(await thread.output);
  await thread.close();
}

console.log(JSON.stringify(seen));
