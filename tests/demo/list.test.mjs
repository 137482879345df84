import assert from "node:assert/strict";
import { test } from "node:test";

import { FakeProxy } from "./fake-proxy.mjs";
import { ThreadList } from "./list.js";

const turn = () => new Promise(setImmediate);
const titles = (list) => list.rows.map((row) => row.title);
const ids = (list) => list.rows.map((row) => row.thread_id).join("");

/** Lets the step at `index` arrive. */
async function deliver(proxy, index = 0) {
  await turn();
  proxy.inFlight.splice(index, 1)[0]?.();
  await turn();
}

async function settle(proxy, index = 0) {
  do await deliver(proxy, index);
  while (proxy.inFlight.length);
}

/** A started list over threads named by single letters, the last one newest. */
function start(t, letters) {
  const proxy = new FakeProxy();
  for (const id of letters) proxy.message(id);
  const list = new ThreadList(proxy);
  list.start();
  t.after(() => list.stop());
  return { proxy, list };
}

async function live(t, letters) {
  const started = start(t, letters);
  await settle(started.proxy);
  return started;
}

test("pages load on demand, each once", async (t) => {
  const { proxy, list } = await live(t, "abcde");
  assert.equal(ids(list), "edc");
  list.loadMore();
  list.loadMore();
  await settle(proxy);
  assert.equal(ids(list), "edcba");
  assert.equal(list.hasMore, false);
  assert.equal(proxy.requests.filter((request) => request.includes("cursor")).length, 1);
});

test("a changed row past the last page stays hidden until a message lifts it", async (t) => {
  const { proxy, list } = await live(t, "abcde");
  proxy.change("a", { title: "Renamed" });
  await settle(proxy);
  assert.equal(ids(list), "edc");
  proxy.message("b");
  proxy.message("a");
  proxy.message("a");
  await settle(proxy);
  assert.equal(list.rows[0].title, "Renamed");
});

test("a rename shows at once, settles on the server's title and keeps its place", async (t) => {
  const { proxy, list } = await live(t, "abc");
  const done = list.rename("a", "  Oslo ");
  assert.deepEqual(titles(list), ["About c", "About b", "  Oslo "]);
  await settle(proxy);
  await done;
  assert.deepEqual(titles(list), ["About c", "About b", "Oslo"]);
});

test("a refused rename rolls back to the server's newest title", async (t) => {
  const { proxy, list } = await live(t, "a");
  const refused = assert.rejects(list.rename("a", " "), { status: 422 });
  proxy.change("a", { title: "From the model" });
  await settle(proxy);
  await refused;
  assert.deepEqual(titles(list), ["From the model"]);
});

test("a slow reply does not undo a later rename from another device", async (t) => {
  const { proxy, list } = await live(t, "a");
  const done = list.rename("a", "Mine");
  await deliver(proxy);
  const reply = proxy.inFlight.shift();
  proxy.change("a", { title: "Theirs" });
  await settle(proxy);
  assert.deepEqual(titles(list), ["Mine"]);
  reply();
  await done;
  assert.deepEqual(titles(list), ["Theirs"]);
});

test("the last of two quick renames wins", async (t) => {
  const { proxy, list } = await live(t, "a");
  list.rename("a", "First");
  list.rename("a", "Second");
  await settle(proxy, -1);
  assert.equal(proxy.rows.get("a").title, "Second");
  assert.deepEqual(titles(list), ["Second"]);
});

test("a slow page does not bring back a deleted row", async (t) => {
  const { proxy, list } = await live(t, "abcde");
  const done = list.loadMore();
  await deliver(proxy);
  const reply = proxy.inFlight.pop();
  proxy.change("a", null);
  await settle(proxy);
  reply();
  await done;
  assert.equal(ids(list), "edcb");
});

test("an untitled draft lies under the pinned, and gives way to the server's row", async (t) => {
  const { proxy, list } = await live(t, "ab");
  list.setFlags("a", { pinned: true });
  list.addDraft({ thread_id: "n" });
  assert.deepEqual(titles(list), ["About a", null, "About b"]);
  proxy.message("n");
  await settle(proxy);
  assert.deepEqual(list.rows, proxy.list());
});

test("only the latest search counts, and its rows stay live", async (t) => {
  const { proxy, list } = await live(t, "acde");
  list.show({ q: "About c" });
  await deliver(proxy);
  const slowReply = proxy.inFlight.pop();
  list.show({ q: "About a" });
  await settle(proxy);
  slowReply();
  proxy.change("a", { title: "Renamed" });
  await settle(proxy);
  assert.deepEqual(titles(list), ["Renamed"]);
});

test("it reports being offline, and catches up without loading pages again", async (t) => {
  const { proxy, list } = await live(t, "abc");
  proxy.setOnline(false);
  await settle(proxy);
  assert.equal(list.error.status, 0);
  proxy.change("b", null);
  for (const id of "defg") proxy.message(id);
  proxy.setOnline(true);
  proxy.requests = [];
  list.reconnect();
  await settle(proxy);
  assert.equal(ids(list), "gfedca");
  assert.equal(list.error, null);
  assert.deepEqual(proxy.requests, [3, 6].map((since) => `GET /previews/changes?since=${since}`));
});

test("a page that keeps failing is retried with backoff until it comes", async (t) => {
  const { proxy, list } = await live(t, "abcde");
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const json = proxy.json.bind(proxy);
  const broken = t.mock.method(proxy, "json", (method, path, options) =>
    path.includes("cursor") ? Promise.reject(new Error("broken")) : json(method, path, options),
  );
  list.loadMore();
  await settle(proxy);
  assert.equal(list.error.message, "broken");
  assert.equal(broken.mock.callCount(), 2);
  broken.mock.restore();
  t.mock.timers.tick(10_000);
  await settle(proxy);
  assert.equal(ids(list), "edcba");
  assert.equal(list.error, null);
});

test("a stopped list is silent, and catches up when started again", async (t) => {
  const { proxy, list } = await live(t, "ab");
  list.stop();
  proxy.message("c");
  await settle(proxy);
  assert.equal(ids(list), "ba");
  list.start();
  await settle(proxy);
  assert.equal(ids(list), "cba");
});

for (let seed = 1; seed <= 300; seed++) {
  test(`any interleaving ends with the server's list (seed ${seed})`, async (t) => {
    let state = seed;
    const below = (n) => Math.floor(((state = (state * 48271) % 2147483647) / 2147483647) * n);
    const pick = (items) => items[below(items.length)];
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const { proxy, list } = start(t, "abcdefgh");
    let archived = false;
    const flags = () => ({ [pick(["pinned", "archived"])]: pick([true, false]) });
    const anyId = () => pick([...proxy.rows.keys()]);
    const elsewhere = (change) => proxy.rows.size && proxy.change(anyId(), change);
    const here = (edit) => list.rows.length && edit(pick(list.rows).thread_id).catch(() => {});
    const actions = [
      (step) => proxy.message(`new ${step}`),
      () => proxy.rows.size && proxy.message(anyId()),
      (step) => elsewhere({ title: `Theirs ${step}` }),
      () => elsewhere(pick([flags(), flags(), null])),
      (step) => here((id) => list.rename(id, pick([` Mine ${step} `, " "]))),
      () => here((id) => (below(3) ? list.setFlags(id, flags()) : list.remove(id))),
      () => list.loadMore(),
      () => below(3) || list.show({ archived: (archived = !archived) }),
      () => proxy.setOnline(below(5) > 0),
      () => below(3) || proxy.forgetHistory(),
      () => below(3) || list.reconnect(),
      () => below(3) || void list.start(),
      () => t.mock.timers.tick(10_000),
    ];
    // Later changes would paper over a wrong row, so compare after every short burst.
    for (let step = 1; step <= 150; step++) {
      pick(actions)(step);
      for (let n = below(3); n > 0; n--) await deliver(proxy, below(proxy.inFlight.length));
      if (step % 10) continue;
      proxy.setOnline(true);
      for (let round = 0; round < 3; round++) {
        t.mock.timers.tick(10_000);
        // Newest first keeps the oldest replies waiting until they are stale.
        await settle(proxy, pick([0, -1]));
      }
      assert.equal(list.error, null);
      assert.deepEqual(list.rows, proxy.list(archived).slice(0, list.rows.length), `step ${step}`);
    }

    while (list.hasMore) await Promise.all([list.loadMore(), settle(proxy)]);
    assert.deepEqual(list.rows, proxy.list(archived));
  });
}
