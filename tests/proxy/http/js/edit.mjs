// Sends two messages, reloads, and edits the first, as `useStream` does. Prints the messages left.
import { Client } from "@langchain/langgraph-sdk";
import { getBranchContext, getMessagesMetadataMap } from "@langchain/langgraph-sdk/ui";

const [apiUrl, apiKey, graph] = process.argv.slice(2);
const client = new Client({ apiUrl, apiKey });
const { thread_id: id } = await client.threads.create();
const getMessages = (values) => values.messages ?? [];

async function load() {
  const history = await client.threads.getHistory(id, { limit: 10 });
  return { history, branchContext: getBranchContext("", history) };
}

async function send(content, checkpoint) {
  await client.runs.wait(id, graph, { input: { messages: [{ type: "human", content }] }, checkpoint });
}

await send("Plan Porto");
await send("And Braga", (await load()).branchContext.threadHead.checkpoint);
const [first] = getMessagesMetadataMap({ ...(await load()), getMessages });
await send("Edited", first.firstSeenState.parent_checkpoint);

const { values } = (await load()).branchContext.threadHead;
console.log(JSON.stringify(getMessages(values).map((message) => message.content)));
