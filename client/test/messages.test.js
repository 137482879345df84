import assert from "node:assert/strict";
import { test } from "node:test";

import { Answer, textOf } from "../src/messages.js";

const chunk = (id, content, message = "m") => ({
  event: "messages",
  id,
  data: [{ type: "AIMessageChunk", id: message, content }],
});

function answerOf(...events) {
  const answer = new Answer();
  for (const event of events) event ? answer.take(event) : answer.rejoin();
  return answer;
}

test("text is taken from blocks, and from nothing else", () => {
  const content = ["a", { type: "thinking", text: "hm" }, { type: "text", text: "b" }, null];
  assert.deepEqual([textOf({ content }), textOf({ content: null })], ["ab", ""]);
});

test("a replay adds only what was missed", () => {
  const [a, b, c] = [chunk("1", "a"), chunk("2", "b"), chunk("3", "c")];
  assert.equal(answerOf(a, b, null, a, b, c, c).messages[0].content, "abc");
});

test("where a stream cannot be replayed, the gap shows", () => {
  const answer = answerOf(null, chunk(undefined, "c "), null, chunk(undefined, "f"));
  assert.equal(answer.messages[0].content, "… c … f");
});

test("streamed messages from before the last saved one are not shown again", () => {
  const answer = answerOf(chunk("1", "a", "old"), chunk("2", "b", "saved"), chunk("3", "c", "new"));
  assert.deepEqual(answer.unsaved((id) => id === "saved").map(textOf), ["c"]);
});
