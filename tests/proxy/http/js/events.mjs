// Streams a run with the JavaScript SDK, which uses Node's fetch. Prints each event as it comes.
import { Client } from "@langchain/langgraph-sdk";

const [apiUrl, apiKey, threadId, coding] = process.argv.slice(2);

async function checkedFetch(...request) {
  const response = await fetch(...request);
  console.log(`content-encoding: ${response.headers.get("content-encoding")}`);
  return response;
}

const client = new Client({
  apiUrl,
  apiKey,
  defaultHeaders: { "Accept-Encoding": coding },
  callerOptions: { fetch: checkedFetch },
});
for await (const { data } of client.runs.stream(threadId, "chat", { input: {} })) {
  console.log(`data: ${data}`);
}
