import assert from "node:assert/strict";
import { test } from "node:test";

import { ApiError, ThreadList } from "../src/index.js";
import { Store } from "../src/store.js";
import { FakeProxy } from "./fake-proxy.js";
import { memoryStorage, seeded } from "./support.js";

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
function start(t, letters, store) {
  const proxy = new FakeProxy();
  for (const id of letters) proxy.message(id);
  if (store) proxy.store = store;
  const list = new ThreadList(proxy);
  list.start();
  t.after(() => list.stop());
  return { proxy, list };
}

async function live(t, letters, store) {
  const started = start(t, letters, store);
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
  list.show({ q: "c" });
  await deliver(proxy);
  const slowReply = proxy.inFlight.pop();
  list.show({ q: "nn" });
  await settle(proxy);
  slowReply();
  proxy.change("a", { title: "About ann" });
  await settle(proxy);
  assert.deepEqual(titles(list), ["About ann"]);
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
  assert.deepEqual(
    proxy.requests,
    [3, 6].map((since) => `GET /previews/changes?since=${since}`),
  );
});

test("a page that keeps failing is retried with backoff until it comes", async (t) => {
  const { proxy, list } = await live(t, "abcde");
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const json = proxy.json.bind(proxy);
  const broken = t.mock.method(proxy, "json", (method, path, options) =>
    path.includes("cursor") ? Promise.reject(new ApiError(503)) : json(method, path, options),
  );
  list.loadMore();
  await settle(proxy);
  assert.equal(list.error.code, "unavailable");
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

test("rows join and leave a search as their titles change", async (t) => {
  const { proxy, list } = await live(t, "abc");
  proxy.change("a", { title: "oslo one" });
  list.show({ q: "oslo" });
  await settle(proxy);
  proxy.change("a", { title: "Bergen" });
  proxy.change("b", { title: "ÖSLO two" });
  proxy.message("oslo three");
  await settle(proxy);
  assert.deepEqual(titles(list), ["About oslo three", "ÖSLO two"]);
});

test("offline, a search covers the rows at hand, and the rest follow", async (t) => {
  const { proxy, list } = await live(t, "abcde");
  for (const id of "ae") proxy.rows.set(id, { ...proxy.rows.get(id), title: "oslo" });
  proxy.change("e", {});
  await settle(proxy);
  proxy.setOnline(false);
  list.show({ q: "oslo" });
  await settle(proxy);
  assert.deepEqual([ids(list), list.loaded, list.error.code], ["e", false, "offline"]);
  proxy.setOnline(true);
  list.reconnect();
  await settle(proxy);
  assert.deepEqual([ids(list), list.loaded, list.error], ["ea", true, null]);
});

for (const [name, edit, expected] of [
  ["rename", (list) => list.rename("a", "Mine"), ["Mine"]],
  ["delete", (list) => list.remove("a"), []],
]) {
  test(`a ${name} whose reply is lost is found to have worked`, async (t) => {
    const { proxy, list } = await live(t, "a");
    const json = proxy.json.bind(proxy);
    const lose = (...request) => json(...request).then(() => Promise.reject(new ApiError(0)));
    t.mock.method(proxy, "json", lose, { times: 1 });
    await Promise.all([edit(list), settle(proxy)]);
    assert.deepEqual([titles(list), list.unsaved], [expected, 0]);
  });
}

test("of a chat that was deleted elsewhere, a delete succeeds and a rename says why not", async (t) => {
  const { proxy, list } = await live(t, "abc");
  list.stop();
  for (const id of "ab") proxy.change(id, null);
  const renamed = assert.rejects(list.rename("b", "Late"), { code: "not_found" });
  await Promise.all([list.remove("a"), renamed, settle(proxy)]);
  assert.equal(ids(list), "c");
});

test("an edit that meets silence shows as unsaved after two seconds", async (t) => {
  const { proxy, list } = await live(t, "a");
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const done = list.rename("a", "Mine");
  assert.deepEqual([list.unsaved, list.rows[0].unsaved], [0, undefined]);
  t.mock.timers.tick(2000);
  assert.deepEqual([list.unsaved, list.rows[0].unsaved], [1, true]);
  await Promise.all([done, settle(proxy)]);
  assert.deepEqual([list.unsaved, list.rows[0].unsaved], [0, undefined]);
});

for (const status of [401, 408, 429]) {
  test(`an edit that meets ${status} stays as unsaved, and is saved later`, async (t) => {
    const { proxy, list } = await live(t, "a");
    const change = t.mock.method(proxy, "change", () => {
      throw new ApiError(status);
    });
    const renamed = assert.rejects(list.rename("a", "Mine"), { code: "unconfirmed" });
    await Promise.all([renamed, settle(proxy)]);
    assert.deepEqual([titles(list), list.unsaved], [["Mine"], 1]);

    change.mock.restore();
    list.reconnect();
    await settle(proxy);
    assert.deepEqual([proxy.rows.get("a").title, list.unsaved], ["Mine", 0]);
  });
}

test("unconfirmed edits outlive a reload, and a late refusal is told", async (t) => {
  const storage = memoryStorage();
  const { proxy, list } = await live(t, "abc", new Store(storage, ["ann"]));
  proxy.setOnline(false);
  const edits = [list.rename("a", "Mine"), list.rename("b", " "), list.remove("c")];
  await Promise.all([
    ...edits.map((it) => assert.rejects(it, { code: "unconfirmed" })),
    settle(proxy),
  ]);
  list.stop();
  await settle(proxy);

  const { proxy: again, list: reloaded } = start(t, "abc", new Store(storage, ["ann"]));
  const refusals = [];
  reloaded.addEventListener("refused", ({ detail }) => refusals.push(detail));
  await turn();
  assert.deepEqual([titles(reloaded), reloaded.unsaved], [[" ", "Mine"], 3]);
  await settle(again);
  assert.deepEqual(
    again.list().map((row) => row.title),
    ["About b", "Mine"],
  );
  assert.deepEqual(reloaded.rows, again.list());
  assert.deepEqual(
    refusals.map(({ id, change, error }) => [id, change.title, error.status]),
    [["b", " ", 422]],
  );
});

test("a stored copy is drawn before the network answers, for its own user only", async (t) => {
  const storage = memoryStorage();
  const first = await live(t, "abc", new Store(storage, ["ann"]));
  first.proxy.change("a", { unread: true });
  await settle(first.proxy);
  first.list.stop();

  const ann = start(t, "bd", new Store(storage, ["ann"]));
  const ben = start(t, "x", new Store(storage, ["ben"]));
  await turn();
  assert.deepEqual([ids(ann.list), ann.list.unreadCount, ann.list.loaded], ["cba", 1, false]);
  assert.equal(ids(ben.list), "");
  await settle(ann.proxy);
  await settle(ben.proxy);
  assert.deepEqual([ids(ann.list), ann.list.unreadCount], ["db", 0]);

  await ann.proxy.store.forget();
  ann.proxy.message("e");
  await settle(ann.proxy);
  assert.deepEqual(
    [...storage.items.keys()].map((key) => key.includes("ben")),
    [true],
  );
});

for (const stored of [
  "{",
  "null",
  "[1]",
  '{"copy": 7}',
  '{"copy": {"rows": [null, 1]}}',
  new Error(),
]) {
  test(`a storage that holds or throws ${stored} costs only the copy`, async (t) => {
    const getItem = async () => (stored instanceof Error ? Promise.reject(stored) : stored);
    const setItem = () => assert.fail("The storage is full.");
    const { proxy, list } = await live(t, "ab", new Store({ getItem, setItem }, ["ann"]));
    await Promise.all([list.rename("a", "Mine"), settle(proxy)]);
    assert.deepEqual(titles(list), ["About b", "Mine"]);
  });
}

for (let seed = 1; seed <= 150; seed++) {
  test(`any interleaving ends with the server's list (seed ${seed})`, async (t) => {
    const below = seeded(seed);
    const pick = (items) => items[below(items.length)];
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const { proxy, list } = start(t, "abcdefgh");
    list.loadFolders();
    const views = [
      {},
      { archived: true },
      { archived: "all", q: "1" },
      { unread: true },
      { folder: "A" },
    ];
    let view = {};
    const flags = () =>
      below(4)
        ? { [pick(["pinned", "archived", "unread"])]: pick([true, false]) }
        : { folder: pick(["A", "B", null]) };
    const anyId = () => pick([...proxy.rows.keys()]);
    const elsewhere = (change) => proxy.rows.size && proxy.change(anyId(), change);
    const refused = (error) => assert.ok("status" in error, error);
    const here = (edit) => list.rows.length && edit(pick(list.rows).thread_id).catch(refused);
    const actions = [
      (step) => proxy.message(`new ${step}`),
      () => proxy.rows.size && proxy.message(anyId()),
      (step) => elsewhere({ title: `Theirs ${step}` }),
      () => elsewhere(pick([flags(), flags(), null])),
      (step) => here((id) => list.rename(id, pick([` Mine ${step} `, " "]))),
      () => here((id) => (below(3) ? list.setFlags(id, flags()) : list.remove(id))),
      () => list.loadMore(),
      () => below(3) || list.show((view = pick(views))),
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
      assert.deepEqual([list.error, list.unsaved], [null, 0]);
      assert.deepEqual([list.unreadCount, list.folders], [proxy.unreadCount, proxy.folders]);
      assert.deepEqual(list.rows, proxy.list(view).slice(0, list.rows.length), `step ${step}`);
    }

    while (list.hasMore) await Promise.all([list.loadMore(), settle(proxy)]);
    assert.deepEqual(list.rows, proxy.list(view));
  });
}
