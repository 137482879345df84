import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Conversation, textOf } from "../../src/index.js";
import { seeded } from "../support.js";
import {
  Device,
  newThread,
  runs,
  saved,
  script,
  server,
  texts,
  until,
  untilLastRunEnds,
  untilStatus,
  untilWords,
} from "./device.js";

const SEND = /^POST .*runs\/stream/;
const { STOCK_ANSWER, STORY, STORY_QUESTION } = script;
const refusal = (status, code) => Response.json({ detail: "For a developer.", code }, { status });
const numbered = (count) =>
  Array.from({ length: count }, (_, n) => ({
    id: `m${n}`,
    type: n % 2 ? "ai" : "human",
    content: `${n}`,
  }));
const storageWritten = () => new Promise(setImmediate);
const numbers = (from, to) => numbered(to).slice(from).map(textOf);

async function opened(device, messages, options) {
  const chat = device.chat(await newThread("A test", messages), options);
  await untilStatus(chat, "idle");
  return chat;
}

async function awaitingApproval(device) {
  const chat = device.chat(null, { agent: "agent" });
  await chat.send("Email the plumber");
  return chat;
}

describe("a conversation", { concurrency: 8 }, () => {
  test("is rejoined after a reload, with the text so far, and goes on live", async (t) => {
    const first = new Device(t).chat();
    first.send(STORY_QUESTION);
    await untilWords(first);
    first.close();

    const device = new Device(t);
    const chat = device.chat(first.id);
    const seen = [];
    chat.addEventListener("change", () => seen.push(texts(chat)[1] ?? ""));
    await untilWords(chat);
    assert.deepEqual([chat.status, chat.canCancel, chat.canSend], ["busy", true, false]);
    device.cutStreams();
    await untilStatus(chat, "idle");
    assert.deepEqual(texts(chat), [STORY_QUESTION, STORY]);
    assert.ok(
      seen.every((text, n) => STORY.startsWith(text) && text.startsWith(seen[n - 1] ?? "")),
    );
  });

  test("streams with no `values`, and fetches each turn once", async (t) => {
    const device = new Device(t);
    const chat = await opened(device, numbered(100));
    const seen = new Set();
    chat.addEventListener("change", () => seen.add(texts(chat).at(-1)));
    await chat.send("Hello");
    assert.deepEqual(texts(chat), [...numbers(70, 100), "Hello", STOCK_ANSWER]);
    assert.ok(seen.size > 10);
    assert.deepEqual(device.requests.find(({ body }) => body).body.stream_mode, ["messages-tuple"]);
    const asked = device.requests.map(({ request }) => request.split(chat.id)[1]);
    assert.deepEqual(asked.slice(0, 2), ["/messages", "/runs/stream"]);
    assert.ok(
      asked.slice(2).every((path) => /^\/(messages\?after=|runs\?)/.test(path)),
      asked.join(),
    );
  });

  test("pages back to its first message, each page once", async (t) => {
    const chat = await opened(new Device(t), numbered(100));
    while (chat.hasOlder) await Promise.all([chat.loadOlder(), chat.loadOlder()]);
    assert.deepEqual(texts(chat), numbers(0, 100));
  });

  test("opens at a message, pages on from there, and goes to the end to send", async (t) => {
    const chat = await opened(new Device(t), numbered(200), { around: "m50" });
    assert.deepEqual(
      [texts(chat).includes("50"), chat.hasOlder, chat.hasNewer],
      [true, true, true],
    );
    await Promise.all([chat.loadNewer(), chat.loadNewer(), chat.loadOlder()]);
    const first = Number(texts(chat)[0]);
    assert.deepEqual(texts(chat), numbers(first, first + 90));
    await chat.send("Hello");
    assert.deepEqual(texts(chat), [...numbers(170, 200), "Hello", STOCK_ANSWER]);
  });

  test("opens at the end if the message is gone, and follows a removal", async (t) => {
    const device = new Device(t);
    const chat = await opened(device, numbered(4), { around: "none", list: device.list() });
    assert.deepEqual(texts(chat), numbers(0, 4));
    const messages = ["m2", "m3"].map((id) => ({ type: "remove", id, content: "" }));
    await server.json("POST", `/threads/${chat.id}/state`, { body: { values: { messages } } });
    await until(chat, () => texts(chat).join() === "0,1");
  });

  test("gives all of a long message when asked", async (t) => {
    const content = "x".repeat(30_000);
    const chat = await opened(new Device(t), [{ id: "a b?c", type: "human", content }]);
    assert.equal(chat.messages[0].truncated, true);
    await chat.loadWhole("a b?c");
    assert.deepEqual([texts(chat), chat.messages[0].truncated], [[content], undefined]);
  });

  test("opens at a long message with all of it, and a refresh does not cut it", async (t) => {
    const content = `${"word ".repeat(5000)}needle`;
    const messages = [...numbered(1), { id: "long", type: "ai", content }];
    const chat = await opened(new Device(t), messages, { around: "long" });
    assert.ok(texts(chat)[1] === content);
    const values = { messages: [{ id: "later", type: "ai", content: "Later" }] };
    await server.json("POST", `/threads/${chat.id}/state`, { body: { values } });
    chat.reconnect();
    await until(chat, () => texts(chat)[2] === "Later");
    assert.ok(texts(chat)[1] === content);
  });

  test("recovers by itself from a load that fails", async (t) => {
    const device = new Device(t);
    device.once(/messages/, refusal(503, "unavailable"));
    const chat = device.chat(await newThread("A test", numbered(2)));
    await until(chat, () => chat.error?.code === "unavailable");
    await untilStatus(chat, "idle");
    assert.deepEqual([texts(chat), chat.error], [["0", "1"], null]);
  });

  for (const [moment, agent, id] of [
    ["in a new chat", "agent", async () => null],
    ["in an old chat", "planner", () => newThread("A test", numbered(2))],
  ]) {
    test(`keeps a message that is stopped before its run starts, ${moment}`, async (t) => {
      const device = new Device(t);
      const chat = device.chat(await id(), { agent });
      await untilStatus(chat, "idle");
      const before = texts(chat);
      device.once(SEND, () => (chat.cancel(), "queued"));
      await chat.send("Hello");
      for (const messages of [chat.messages, await saved(chat.id)]) {
        assert.deepEqual(messages.map(textOf), [...before, "Hello"]);
      }
      assert.deepEqual([chat.status, chat.draft], ["idle", ""]);
      await chat.send("Again");
      assert.deepEqual(texts(chat), [...before, "Hello", "Again", STOCK_ANSWER]);
    });
  }

  test("returns a message that is stopped before it has left, and lists no chat", async (t) => {
    const device = new Device(t);
    const list = device.list();
    const chat = device.chat(null, { list });
    const sent = chat.send("Hello");
    assert.equal(list.get(chat.id).draft, true);
    chat.cancel();
    await sent;
    assert.deepEqual([chat.draft, texts(chat), list.get(chat.id)], ["Hello", [], undefined]);
    await assert.rejects(saved(chat.id), { status: 404 });
  });

  test("returns a message that waits for a connection as soon as it is stopped", async (t) => {
    const device = new Device(t);
    const chat = await opened(device, numbered(2));
    device.setOnline(false);
    chat.reconnect();
    await until(chat, () => chat.error);
    const sent = chat.send("Hello");
    chat.cancel();
    await sent;
    assert.deepEqual([chat.draft, texts(chat), chat.canSend], ["Hello", ["0", "1"], true]);
  });

  test("shows all of a large action before it is approved", async (t) => {
    const chat = new Device(t).chat(null, { agent: "agent" });
    const text = `Email ${"word ".repeat(20_000)}end`;
    await chat.send(text);
    assert.ok(chat.interrupts[0].value.action_requests[0].args.body === text);
  });

  test("keeps the words of a stopped answer, marked, for every device", async (t) => {
    const chat = new Device(t).chat(null, { agent: "agent" });
    const sent = chat.send(STORY_QUESTION);
    await untilWords(chat);
    const shown = texts(chat)[1];
    chat.cancel();
    chat.close();
    await sent;
    const other = new Device(t).chat(chat.id, { agent: "agent" });
    await untilStatus(other, "idle");
    for (const { messages } of [chat, other]) {
      assert.deepEqual(
        messages.map(({ stopped }) => stopped),
        [undefined, true],
      );
      const words = textOf(messages[1]);
      assert.ok(words.startsWith(shown) && STORY.startsWith(words) && words !== STORY);
    }
    await other.send("Hello");
    assert.deepEqual(texts(other).slice(2), ["Hello", STOCK_ANSWER]);
  });

  test("keeps stopped words on the device if the server will not", async (t) => {
    const device = new Device(t);
    device.once(/^POST .*state/, refusal(400));
    const chat = device.chat();
    const sent = chat.send(STORY_QUESTION);
    await untilWords(chat);
    device.once(/cancel/, "request lost");
    chat.cancel();
    await sent;
    await chat.send("Hello");
    assert.deepEqual(
      chat.messages.map(({ stopped }) => stopped),
      [undefined, true, undefined, undefined],
    );
    assert.equal((await saved(chat.id)).length, 3);
  });

  for (const fault of ["reply lost", "request lost", "silence", refusal(409, "may_have_started")]) {
    test(`sends one message after ${fault.status ?? fault}`, async (t) => {
      const device = new Device(t, { timeoutMs: fault === "silence" ? 3000 : undefined });
      device.once(SEND, fault);
      const chat = device.chat();
      await chat.send("Hello");
      assert.deepEqual([texts(chat), chat.draft], [["Hello", STOCK_ANSWER], ""]);
      assert.equal((await runs(chat.id)).length, 1);
    });
  }

  for (const fault of ["reply lost", "request lost"]) {
    test(`sends one message through a reload after ${fault}`, async (t) => {
      const device = new Device(t);
      device.once(SEND, () => ((device.isOnline = false), fault));
      const first = device.chat();
      first.send("Hello");
      await until(first, () => first.error);
      assert.deepEqual([first.status, first.messages[0].pending], ["sending", true]);
      first.close();
      if (fault === "reply lost") await untilLastRunEnds(first.id);

      const again = new Device(t, { storage: device.storage });
      assert.deepEqual(await Conversation.unsent(again.api), [first.id]);
      const chat = again.chat(first.id);
      await until(chat, () => chat.status === "idle" && texts(chat)[1] === STOCK_ANSWER);
      assert.equal((await runs(chat.id)).length, 1);
      assert.deepEqual(await Conversation.unsent(again.api), []);
    });
  }

  for (const [status, code, tries] of [
    [429, "too_many", 1],
    [500, "internal", 3],
  ]) {
    test(`puts a message back before what was typed since, after ${code}`, async (t) => {
      const device = new Device(t);
      device.fault = (request) => SEND.test(request) && refusal(status, code);
      const chat = device.chat();
      chat.draft = "Hello";
      const sent = chat.send();
      assert.equal(chat.draft, "");
      chat.draft = "And more";
      await assert.rejects(sent, { code });
      assert.deepEqual(
        [chat.draft, chat.refusal.code, texts(chat)],
        ["Hello\n\nAnd more", code, []],
      );
      assert.equal(device.requests.filter(({ request }) => SEND.test(request)).length, tries);
    });
  }

  test("gives a message back if its run ends without saving it", async (t) => {
    const device = new Device(t);
    const chat = await opened(device, numbered(2));
    device.once(SEND, "queued");
    const sent = assert.rejects(chat.send("Hello"), { code: "run_failed" });
    await untilStatus(chat, "busy");
    await server.json("POST", `/threads/${chat.id}/runs/${(await runs(chat.id))[0].run_id}/cancel`);
    await sent;
    assert.deepEqual([texts(chat), chat.draft], [["0", "1"], "Hello"]);
  });

  test("sends a decision again if the request was lost", async (t) => {
    const device = new Device(t);
    const chat = await awaitingApproval(device);
    device.once(SEND, "request lost");
    await chat.decide("reject");
    assert.deepEqual(
      [texts(chat).at(-1), (await runs(chat.id)).length],
      [script.REJECTED_ANSWER, 2],
    );
  });

  for (const fault of ["request lost", "reply lost"]) {
    test(`sends one decision through a reload after ${fault}`, async (t) => {
      const device = new Device(t);
      const first = await awaitingApproval(device);
      device.once(SEND, () => ((device.isOnline = false), fault));
      first.decide("approve");
      await until(first, () => first.error);
      first.close();
      if (fault === "reply lost") await untilLastRunEnds(first.id);

      const again = new Device(t, { storage: device.storage });
      assert.deepEqual(await Conversation.unsent(again.api), [first.id]);
      const chat = again.chat(first.id);
      await untilStatus(chat, "idle");
      assert.deepEqual([texts(chat).at(-1), chat.refusal], [script.APPROVED_ANSWER, null]);
      assert.equal((await runs(chat.id)).length, 2);
      assert.deepEqual(await Conversation.unsent(again.api), []);
    });
  }

  test("does not send a decision that was stopped before a reload", async (t) => {
    const device = new Device(t);
    const first = await awaitingApproval(device);
    device.once(SEND, () => ((device.isOnline = false), "request lost"));
    first.decide("approve");
    await until(first, () => first.error);
    first.cancel();
    first.close();
    await storageWritten();
    const chat = new Device(t, { storage: device.storage }).chat(first.id);
    await untilStatus(chat, "interrupted");
    assert.equal((await runs(chat.id)).length, 1);
  });

  test("says so if another device has decided, and shows what came of that", async (t) => {
    const chat = await awaitingApproval(new Device(t));
    const other = new Device(t).chat(chat.id, { agent: "agent" });
    await untilStatus(other, "interrupted");
    await other.decide("reject");
    await assert.rejects(chat.decide("approve"), { code: "already_decided" });
    assert.deepEqual(
      [chat.refusal.code, texts(chat).at(-1), (await runs(chat.id)).length],
      ["already_decided", script.REJECTED_ANSWER, 2],
    );
  });

  for (const [moment, after_seconds] of [
    ["is under way", 600],
    ["has ended", 0],
  ]) {
    test(`does not take another's decision that ${moment} for its own lost one`, async (t) => {
      const device = new Device(t);
      const chat = await awaitingApproval(device);
      const resume = { [chat.interrupts[0].id]: { decisions: [{ type: "reject" }] } };
      device.once(SEND, () => ((device.isOnline = false), "request lost"));
      const refused = assert.rejects(chat.decide("approve"), { code: "already_decided" });
      await until(chat, () => chat.error);
      const body = { assistant_id: "agent", command: { resume }, after_seconds };
      await server.json("POST", `/threads/${chat.id}/runs${after_seconds ? "" : "/wait"}`, {
        body,
      });
      device.setOnline(true);
      chat.reconnect();
      await refused;
      assert.equal((await runs(chat.id)).length, 2);
    });
  }

  test("tells an unknown agent from a deleted chat, and can then be used", async (t) => {
    const device = new Device(t);
    const chat = device.chat(null, { agent: crypto.randomUUID(), list: device.list() });
    await assert.rejects(chat.send("Hello"), { code: "no_agent" });
    chat.agent = "planner";
    await chat.send();
    assert.deepEqual(texts(chat), ["Hello", STOCK_ANSWER]);
  });

  test("does not make a deleted chat again, and keeps the text", async (t) => {
    const chat = await opened(new Device(t), numbered(2));
    await server.json("DELETE", `/threads/${chat.id}`);
    await assert.rejects(chat.send("Hello"), { code: "not_found" });
    assert.deepEqual([chat.status, chat.draft, chat.canSend], ["gone", "Hello", false]);
    await assert.rejects(saved(chat.id), { status: 404 });
  });

  test("gives a message back if another device's run is under way, and follows that", async (t) => {
    const chat = await opened(new Device(t), numbered(2));
    const input = { messages: [{ id: "theirs", type: "human", content: "Theirs" }] };
    const body = { assistant_id: "planner", input, after_seconds: 600 };
    await server.json("POST", `/threads/${chat.id}/runs`, { body });
    await assert.rejects(chat.send("Mine"), { code: "busy" });
    await until(chat, () => chat.canCancel);
    assert.deepEqual([texts(chat), chat.draft], [["0", "1", "Theirs"], "Mine"]);
    chat.cancel();
    await untilStatus(chat, "idle");
    assert.deepEqual((await saved(chat.id)).map(textOf), ["0", "1", "Theirs"]);
  });

  test("keeps a stopped message through a reload that comes before it is saved", async (t) => {
    const device = new Device(t);
    const chat = await opened(device, numbered(2));
    device.once(SEND, "queued");
    device.once(/^POST .*state/, () => (device.setOnline(false), "request lost"));
    chat.send("Mine");
    await untilStatus(chat, "busy");
    chat.cancel();
    await until(chat, () => chat.error);
    chat.close();

    const again = new Device(t, { storage: device.storage });
    const reloaded = again.chat(chat.id);
    await untilStatus(reloaded, "idle");
    assert.deepEqual([texts(reloaded), reloaded.draft], [["0", "1"], "Mine"]);
    assert.deepEqual(await Conversation.unsent(again.api), []);
  });

  test("keeps stopped words through a reload that comes before they are saved", async (t) => {
    const device = new Device(t);
    device.once(/^POST .*state/, () => (device.setOnline(false), "request lost"));
    const chat = device.chat();
    chat.send(STORY_QUESTION);
    await untilWords(chat);
    const shown = texts(chat);
    chat.cancel();
    await until(chat, () => chat.error);
    chat.close();

    const reloaded = new Device(t, { storage: device.storage }).chat(chat.id);
    await untilStatus(reloaded, "idle");
    assert.deepEqual((await saved(chat.id)).map(textOf), shown);
    assert.equal(reloaded.messages[1].stopped, true);
  });

  test("sends the message that each of two tabs left for one chat", async (t) => {
    const id = await newThread("A test", numbered(2));
    const { storage } = new Device(t);
    const tabs = [new Device(t, { storage }), new Device(t, { storage })];
    for (const [place, tab] of tabs.entries()) {
      tab.setOnline(false);
      const chat = tab.chat(id);
      await until(chat, () => chat.error);
      chat.send(`Tab ${place}`);
      chat.close();
      await storageWritten();
    }

    const chat = new Device(t, { storage }).chat(id);
    await untilStatus(chat, "idle");
    assert.deepEqual(texts(chat).slice(2), ["Tab 0", STOCK_ANSWER, "Tab 1", STOCK_ANSWER]);
  });

  test("stops calling a message unsent once it turns up", async (t) => {
    const device = new Device(t);
    const chat = await opened(device, numbered(2));
    device.once(SEND, refusal(408, "timeout"));
    await assert.rejects(chat.send("Late"), { code: "timeout" });
    const { input } = device.requests.find(({ request }) => SEND.test(request)).body;
    await server.json("POST", `/threads/${chat.id}/state`, { body: { values: input } });

    chat.reconnect();
    await until(chat, () => texts(chat).includes("Late"));
    assert.deepEqual([chat.refusal, chat.draft], [null, ""]);
  });

  test("approves once though the reply is lost, and takes no message meanwhile", async (t) => {
    const device = new Device(t);
    const chat = await awaitingApproval(device);
    assert.equal(chat.interrupts[0].value.action_requests[0].name, "send_email");
    await assert.rejects(chat.send("Hello"), { code: "waiting" });
    device.once(SEND, "reply lost");
    await chat.decide("approve");
    assert.deepEqual([chat.status, texts(chat).at(-1)], ["idle", script.APPROVED_ANSWER]);
    assert.deepEqual([(await runs(chat.id)).length, chat.draft], [2, "Hello"]);
  });

  test("leaves an approval standing when the decision is stopped in time", async (t) => {
    const device = new Device(t);
    const chat = await awaitingApproval(device);
    device.once(SEND, () => (chat.cancel(), "queued"));
    await chat.decide("approve");
    assert.equal(chat.interrupts.length, 1);
    await chat.decide("reject");
    assert.equal(texts(chat).at(-1), script.REJECTED_ANSWER);
  });

  test("leaves the next new chat's text alone when its own first message arrives", async (t) => {
    const device = new Device(t);
    const [first, next] = [device.chat(), device.chat()];
    const sent = first.send("Hello");
    first.draft = "For the first";
    next.draft = "For the next";
    await sent;
    assert.deepEqual([first.draft, next.draft], ["For the first", "For the next"]);
  });

  test("keeps what is typed for each chat and user", async (t) => {
    const device = new Device(t);
    const chat = await opened(device, numbered(2));
    chat.draft = "Half a thought";
    device.chat().draft = "A new one";
    await storageWritten();
    const drafts = async (user) => {
      const { api } = new Device(t, { storage: device.storage, user });
      await api.store.ready;
      return [chat.id, null].map((id) => new Conversation(api, id).draft);
    };
    assert.deepEqual(await drafts("bob"), ["Half a thought", "A new one"]);
    assert.deepEqual(await drafts("alice"), ["", ""]);
  });

  for (let seed = 1; seed <= 4; seed++) {
    test(`has each message once, answered, on a bad network (seed ${seed})`, async (t) => {
      const below = seeded(seed);
      const device = new Device(t);
      const chat = device.chat();
      device.fault = (request) =>
        ["request lost", "reply lost"][below(SEND.test(request) ? 3 : 12)];
      chat.addEventListener("change", () => {
        if (!below(60)) device.cutStreams();
        if (chat.error) setTimeout(() => chat.error && chat.reconnect(), 50);
      });
      const questions = ["One", "Two", "Three"];
      for (const question of questions) await chat.send(question);
      const expected = questions.flatMap((question) => [question, STOCK_ANSWER]);
      assert.deepEqual([texts(chat), (await saved(chat.id)).map(textOf)], [expected, expected]);
      assert.equal((await runs(chat.id)).length, questions.length);
    });
  }
});
