// Twins of tests/support/graphs.py, whose first table says what a message makes them do.
import { AIMessage } from "@langchain/core/messages";
import { END, MessagesValue, START, StateGraph, StateSchema, interrupt } from "@langchain/langgraph";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";

import { argument, waitAt } from "./model.js";

async function answer(state, config) {
  const text = String(state.messages.at(-1).content).slice(0, 500);
  await waitAt(argument("hold", text), config.signal);
  for (let tick = 0; tick < Number(argument("ticks", text) ?? 0); tick++) {
    config.writer?.({ tick });
    await sleep(50);
  }
  if (text.includes("fail")) throw new Error("The agent failed on purpose.");
  let reply = `You said: ${text.slice(0, 80)}`;
  if (text.includes("approve")) {
    reply = interrupt("May I?") === "yes" ? "The tool ran." : "The tool did not run.";
  }
  if (text.includes("whoami")) {
    reply = JSON.stringify({ user_id: config.configurable.user_id, context_tone: null });
  }
  if (argument("bytes", text)) reply = "x".repeat(Number(argument("bytes", text)));
  return { messages: [new AIMessage(reply)] };
}

const optional = () => z.string().optional();
const Plain = new StateSchema({ messages: MessagesValue });
const OwnTitle = new StateSchema({ messages: MessagesValue, title: optional() });
const Titled = new StateSchema({ messages: MessagesValue, title: optional(), title_source: optional() });

function line(state, ...more) {
  const nodes = [["agent", answer], ...more];
  return new StateGraph(state).addSequence(nodes).addEdge(START, "agent").addEdge(nodes.at(-1)[0], END).compile();
}

// There is no plugin for JavaScript, so only the proxy fills the title's channels.
export const chat = line(Titled, ["write_title", () => ({})]);
export const plain = line(Plain);
export const own_title = line(OwnTitle, ["name_it", () => ({ title: "Named by the graph" })]);
export const routed = new StateGraph(Titled)
  .addNode("agent", answer)
  .addEdge(START, "agent")
  .addConditionalEdges("agent", (state) => (state.title ? "agent" : END))
  .compile();
export const exchange = new StateGraph(new StateSchema({ question: optional(), answer: optional() }))
  .addNode("reply", () => ({ answer: "About 330 metres." }))
  .addEdge(START, "reply")
  .compile();
