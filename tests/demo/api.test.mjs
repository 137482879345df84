import assert from "node:assert/strict";
import { test } from "node:test";

import { Api } from "./api.js";

const api = new Api("", async () => "token");

function answerWith(t, body, init) {
  return t.mock.method(globalThis, "fetch", async () => new Response(body, init));
}

for (const newline of ["\n", "\r\n"]) {
  test(`events that arrive byte by byte are whole (${JSON.stringify(newline)})`, async (t) => {
    const whole = ["id: 7", "event: a", 'data: {"title":', 'data: "猫\u2028"}', ""];
    const lines = [": heartbeat", "", ...whole, 'data: {"cut off'];
    const bytes = new TextEncoder().encode(lines.join(newline));
    answerWith(t, ReadableStream.from(Array.from(bytes, (byte) => Uint8Array.of(byte))));
    const events = [];
    for await (const event of api.events("GET", "/")) events.push(event);
    assert.deepEqual(events, [{ event: "a", id: "7", data: { title: "猫\u2028" } }]);
  });
}

test("a stream that falls silent counts as broken", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  t.mock.method(globalThis, "fetch", async (_, { signal }) => {
    const start = (stream) => signal.addEventListener("abort", () => stream.error(signal.reason));
    return new Response(new ReadableStream({ start }));
  });
  const next = api.events("GET", "/").next();
  await new Promise(setImmediate);
  t.mock.timers.tick(60_000);
  await assert.rejects(next, { status: 0 });
});

test("a refusal carries the server's reason", async (t) => {
  const fetch = answerWith(t, '{"detail": "The title is empty."}', { status: 422 });
  await assert.rejects(api.json("POST", "/"), { status: 422, message: "The title is empty." });
  assert.equal(fetch.mock.calls[0].arguments[1].headers.Authorization, "Bearer token");
});

test("a refusal that is not JSON names its status", async (t) => {
  answerWith(t, "<h1>Bad Gateway</h1>", { status: 502 });
  await assert.rejects(api.json("GET", "/"), { status: 502, message: /502/ });
});
