import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Device, newThread, script, server, until, untilStatus, untilWords } from "./device.js";

const ids = (rows) => rows.map((row) => row.thread_id);
const preview = (id) => server.json("GET", `/previews/${id}`);
const said = (content, id = "m") => [{ id, type: "human", content }];

describe("a list", { concurrency: 4 }, () => {
  test("turns a background answer unread, and reads it when it is opened", async (t) => {
    const device = new Device(t);
    const list = device.list();
    await list.show({ unread: true });
    const left = device.chat(null, { list });
    left.send(script.STORY_QUESTION); // Its answer outlasts the close.
    await untilWords(left);
    left.close();
    await until(list, () => ids(list.rows).includes(left.id) && list.unreadCount === 1);

    device.chat(left.id, { list });
    await until(list, () => list.unreadCount === 0);
    assert.deepEqual([list.rows, (await preview(left.id)).unread], [[], false]);
  });

  test("keeps folders and a folder's rows live", async (t) => {
    const list = new Device(t).list();
    await Promise.all([list.loadFolders(), list.show({ folder: "R&D" })]);
    const id = await newThread("Filed");
    await server.json("POST", `/threads/${id}/flags`, { body: { folder: "R&D" } });
    await until(list, () => list.folders.length && list.rows.length);
    assert.deepEqual([list.folders, ids(list.rows)], [[{ name: "R&D", count: 1 }], [id]]);
    await list.setFlags(id, { folder: "" });
    await until(list, () => !list.folders.length && !list.rows.length);
  });

  test("keeps a search of messages right, or says why not", async (t) => {
    const device = new Device(t);
    const list = device.list();
    const matches = () => list.search.matches;
    const old = await newThread("Old", said("😀 A quokka, <b>smiling</b>"));
    await list.show({ q: "quokka", messages: true });
    await until(list, () => matches().length === 1);
    assert.deepEqual(matches()[0].parts, [
      { text: "😀 A ", isHit: false },
      { text: "quokka", isHit: true },
      { text: ", <b>smiling</b>", isHit: false },
    ]);

    const chat = new Device(t).chat();
    await chat.send("Another Quokka");
    await until(list, () => ids(matches()).join() === [chat.id, old].join());
    await list.rename(old, "Renamed");
    assert.equal(matches()[1].title, "Renamed");
    await server.json("DELETE", `/threads/${chat.id}`);
    await until(list, () => matches().length === 1);

    device.setOnline(false);
    await list.show({ q: "smiling", messages: true });
    assert.deepEqual([matches(), list.search.error.code], [[], "offline"]);
    device.setOnline(true);
    await until(list, () => matches().length === 1 && !list.search.error);
  });

  test("pages through matches", async (t) => {
    const many = Array.from({ length: 45 }, (_, n) => said(`wombat ${n}`, `m${n}`)).flat();
    await newThread("Many", many);
    const list = new Device(t).list();
    await list.show({ q: "wombat", messages: true });
    await until(list, () => list.search.matches[0]?.message_id === "m44"); // It is read last.
    while (list.search.hasMore) await list.loadMoreMatches();
    const found = list.search.matches.map(({ message_id }) => message_id);
    assert.deepEqual(found, many.map(({ id }) => id).reverse());
  });

  test("regenerates a title, and gives up a manual one", async (t) => {
    const device = new Device(t);
    const list = device.list();
    const chat = device.chat(null, { list });
    await chat.send("How do I repot a fern?");
    await until(list, () => list.get(chat.id).title === "Repot fern");
    assert.equal((await list.regenerate(chat.id)).title, "Repot fern");
    await list.rename(chat.id, "Mine");
    await assert.rejects(list.regenerate(chat.id), { code: "title_is_fixed" });
    await assert.rejects(list.rename(chat.id, "<think>hm</think>"), { code: "empty_title" });
    await list.resetTitle(chat.id);
    await until(list, () => list.get(chat.id).title === "Repot fern");
  });

  test("tells an open conversation of another device's turn, and of its deletion", async (t) => {
    const device = new Device(t);
    const id = await newThread("Shared", said("Hello"));
    const chat = device.chat(id, { list: device.list() });
    await untilStatus(chat, "idle");
    await new Device(t).chat(id).send("From the other one");
    await until(chat, () => chat.status === "idle" && chat.messages.length === 3);
    assert.equal(chat.messages[2].content, script.STOCK_ANSWER);
    await server.json("DELETE", `/threads/${id}`);
    await untilStatus(chat, "gone");
  });
});
