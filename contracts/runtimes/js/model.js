// The model of the titler in docs/cloud.md. The second table of tests/support/graphs.py scripts it.
import { SimpleChatModel } from "@langchain/core/language_models/chat_models";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export function argument(name, text) {
  return [...text.matchAll(new RegExp(`${name}:([\\w-]+)`, "g"))].at(-1)?.[1];
}

export async function waitAt(latch, signal) {
  if (!latch) return;
  writeFileSync(`${latch}.started`, "");
  while (!existsSync(latch)) await sleep(20, null, { signal });
}

class TitleModel extends SimpleChatModel {
  _llmType() {
    return "scripted";
  }

  async _call(messages, { signal }) {
    const text = String(messages.at(-1).content);
    await waitAt(argument("titler-waits", text), signal);
    const down = argument("titler-down", text);
    if (down && !existsSync(down)) throw new Error(`401 for key sk-not-for-users, prompt ${text}`);
    return argument("titler-says", text) ?? "Model title";
  }
}

export const model = new TitleModel({});
