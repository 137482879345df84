import assert from "node:assert/strict";
import { test } from "node:test";

import { Api } from "../src/index.js";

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
  t.mock.timers.tick(35_000);
  await assert.rejects(next, { status: 0 });
});

test("a refusal has words for a user, and the server's reason for a developer", async (t) => {
  const reply = { detail: "It is empty once reasoning tags are removed.", code: "empty_title" };
  const fetch = answerWith(t, JSON.stringify(reply), { status: 422 });
  const message = "A name needs some visible text.";
  await assert.rejects(api.json("POST", "/"), { status: 422, message, ...reply });
  assert.equal(fetch.mock.calls[0].arguments[1].headers.Authorization, "Bearer token");
});

for (const [status, body, code] of [
  [502, "<h1>Bad Gateway</h1>", "unavailable"],
  [409, '{"detail": "Pick another multitask strategy."}', "busy"],
  [429, '{"detail": "See THREADGATE_X.", "code": "not_known_yet"}', "not_known_yet"],
  [422, '{"detail": [{"loc": "multitask"}], "code": 7}', "invalid"],
  [418, "", "internal"],
]) {
  test(`a ${status} of another's making has a code and plain words`, async (t) => {
    answerWith(t, body, { status });
    const error = await api.json("GET", "/").catch((error) => error);
    assert.deepEqual([error.status, error.code], [status, code]);
    assert.match(error.message, /^[A-Z][a-z .']+( [A-Z][a-z .']+)?$/);
    assert.doesNotMatch(error.message, /multitask/);
  });
}

test("a sign-in page in place of the reply counts as no answer", async (t) => {
  answerWith(t, "<h1>Welcome to the hotel's network</h1>");
  await assert.rejects(api.json("GET", "/"), { status: 0, code: "offline" });
});

test("a token or a reply that never comes is given up, even by a fetch deaf to signals", async () => {
  const never = () => new Promise(() => {});
  for (const [getToken, fetch] of [[never], [() => "token", never]]) {
    const slow = new Api("", getToken, { fetch, timeoutMs: 10 });
    await assert.rejects(slow.json("GET", "/"), { code: "offline" });
  }
});

test("a storage without a user is refused", () => {
  assert.throws(() => new Api("", () => "token", { storage: {} }), /needs `user`/);
});
