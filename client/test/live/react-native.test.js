import assert from "node:assert/strict";
import { test } from "node:test";

// Node's own fetch needs some of these, so it takes its copies first.
await fetch(`${process.env.PROXY_URL}/healthz`);

test("it works without what React Native lacks", async (t) => {
  const lacking = [
    [globalThis, "crypto"],
    [globalThis, "TextDecoderStream"],
    [globalThis, "EventTarget"],
    [globalThis, "structuredClone"],
    [AbortSignal, "any"],
    [AbortSignal, "timeout"],
  ];
  for (const [holder, name] of lacking) Object.defineProperty(holder, name, { value: undefined });
  const { Device, script, texts, until } = await import("./device.js");

  const device = new Device(t);
  const list = device.list();
  const chat = device.chat(null, { list });
  await chat.send("Hello");
  assert.deepEqual(texts(chat), ["Hello", script.STOCK_ANSWER]);
  await until(list, () => list.get(chat.id)?.title);
  await list.remove(chat.id);
});
