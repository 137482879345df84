"""A user who chats, tidies and deletes through either replica, and checks every list."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from uuid import UUID

import aiohttp

from tests.faults.model import Outcome, Register, Thread
from tests.support.users import say, token_for

ANSWER_SECONDS = 120
PAUSE_SECONDS = 1
# As the JavaScript SDK does, a run that gets a 5xx is sent again.
RUN_TRIES = 3
RUN_OUTCOMES = {200: Outcome.ACKNOWLEDGED, 503: Outcome.REFUSED}
MOST_THREADS = 20
WEIGHTS = {"begin": 2, "chat": 3, "leave": 2, "rename": 4, "pin": 2, "file": 1, "delete": 1}
WEIGHTS |= {"look": 4, "read": 1, "pry": 2}


@dataclass
class Report:
    say: Callable
    findings: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)

    def find(self, kind, words):
        if (kind, words) not in self.findings:
            self.findings.append((kind, words))
            self.say(f"FOUND {kind}: {words}")


class User:
    def __init__(self, name, seed, stack, session, report, everyone):
        self.name = name
        self.threads = {}
        self._random = Random(f"{seed}/{name}")
        self._stack = stack
        self._session = session
        self._report = report
        self._everyone = everyone
        self._headers = {"Authorization": f"Bearer {token_for(name, 7 * 86400)}"}
        self._written = 0

    async def act(self):
        [name] = self._random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        living = [t for t in self.threads.values() if True in t.exists.allowed]
        # A thread whose creation or deletion was left open stays so, for the final checks.
        usable = [t for t in living if t.exists.allowed == {True}]
        if name in ("begin", "leave") and len(usable) >= MOST_THREADS:
            name = "delete"
        elif name == "chat":
            usable = [t for t in usable if not t.is_left]
        if not usable and name != "leave":
            name = "begin"
        outcome = await getattr(self, f"_{name}")(self._random.choice(usable or [None]))
        self._report.counts[outcome.value] += 1
        if outcome is not Outcome.ACKNOWLEDGED:
            await asyncio.sleep(PAUSE_SECONDS)

    async def request(self, url, method, path, body=None):
        """Gives the status and the body; None for the status of a connection that broke."""
        try:
            async with (
                asyncio.timeout(ANSWER_SECONDS),
                self._session.request(method, url + path, json=body, headers=self._headers) as got,
            ):
                return got.status, await got.text()
        except aiohttp.ClientError:
            return None, ""
        except TimeoutError:
            self._report.find("stuck", f"{method} {path} got no answer")
            return None, ""

    def check_list(self, previews, may_lack=False):
        shown = {preview["thread_id"]: preview for preview in previews}
        for thread_id in shown.keys() - self.threads.keys():
            self._report.find("leak", f"{self.name} saw {thread_id}")
        for thread in self.threads.values():
            found = None
            if preview := shown.get(thread.id):
                title = preview["title"] if preview["title_source"] == "manual" else None
                found = {"title": title, "pinned": preview["pinned"], "folder": preview["folder"]}
                if preview["unread"] and thread.is_read.allowed == {True}:
                    self._report.find("lost", f"{thread.id} was read, and is unread again")
            is_due = thread.must_be_listed and not may_lack
            if (found or is_due) and (words := thread.mismatch(found)):
                self._report.find("lost", f"in a list, {words}")

    async def _create(self):
        thread = Thread(str(UUID(int=self._random.getrandbits(128), version=4)))
        self.threads[thread.id] = thread
        body = {"thread_id": thread.id}
        return thread, await self._write(thread.exists, True, "POST", "/threads", body)

    async def _begin(self, _):
        thread, outcome = await self._create()
        return await self._chat(thread) if outcome is Outcome.ACKNOWLEDGED else outcome

    async def _leave(self, _):
        thread, outcome = await self._create()
        if outcome is not Outcome.ACKNOWLEDGED:
            return outcome
        thread.is_left, text = True, f"{self._words()} ticks:{self._random.choice([0, 10, 40])}"
        body = {"assistant_id": "chat", "input": say(text), "metadata": {"message": text}}
        status, _ = await self._send("POST", f"/threads/{thread.id}/runs", body)
        thread.runs[text] = Register(0)
        thread.runs[text].write(1, outcome := RUN_OUTCOMES.get(status, Outcome.INDETERMINATE))
        return outcome

    async def _chat(self, thread):
        text = f"{self._words()} ticks:{self._random.choice([0, 0, 10])}"
        body = {"assistant_id": "chat", "input": say(text), "metadata": {"message": text}}
        if thread.head:
            body["checkpoint"], thread.head = thread.head, None
            self._report.counts["cached heads"] += 1
        database_life = self._stack.database_life
        for _ in range(RUN_TRIES):
            status, stream = await self._send("POST", f"/threads/{thread.id}/runs/stream", body)
            if (status or 0) < 500:
                break
            await asyncio.sleep(PAUSE_SECONDS)
        thread.runs[text] = Register(0)
        thread.runs[text].write(1, outcome := RUN_OUTCOMES.get(status, Outcome.INDETERMINATE))
        if status == 200 and f"You said: {text}" in stream:
            thread.answered.add(text)
            if database_life and database_life is self._stack.database_life:
                thread.has_indexed_turn = True
        if not thread.has_open_run:
            await self._cache_head(thread)
        return outcome

    async def _cache_head(self, thread):
        status, text = await self._send("GET", f"/threads/{thread.id}/state")
        if status == 200 and (head := json.loads(text)["checkpoint"]) and head.get("checkpoint_id"):
            thread.head = {"checkpoint_id": head["checkpoint_id"], "checkpoint_ns": ""}

    async def _rename(self, thread):
        title, path = self._words(), f"/threads/{thread.id}/title"
        return await self._write(thread.title, title, "POST", path, {"title": title})

    async def _pin(self, thread):
        pinned, path = True not in thread.pinned.allowed, f"/threads/{thread.id}/flags"
        return await self._write(thread.pinned, pinned, "POST", path, {"pinned": pinned})

    async def _file(self, thread):
        folder, path = self._words(), f"/threads/{thread.id}/flags"
        return await self._write(thread.folder, folder, "POST", path, {"folder": folder})

    async def _read(self, _):
        status, text = await self._send("GET", "/previews?unread=true")
        for preview in json.loads(text)["previews"] if status == 200 else ():
            thread = self.threads[preview["thread_id"]]
            if thread.is_left and thread.exists.allowed == {True}:
                path = f"/threads/{thread.id}/flags"
                return await self._write(thread.is_read, True, "POST", path, {"unread": False})
        return Outcome.ACKNOWLEDGED if status == 200 else Outcome.REFUSED

    async def _delete(self, thread):
        return await self._write(thread.exists, False, "DELETE", f"/threads/{thread.id}")

    async def _look(self, _):
        sent_at = time.monotonic()
        status, text = await self._send("GET", "/previews?limit=200")
        if status != 200:
            return Outcome.REFUSED
        self.check_list(json.loads(text)["previews"], may_lack=sent_at < self._stack.misled_until)
        return Outcome.ACKNOWLEDGED

    async def _pry(self, _):
        others = [id_ for user in self._everyone if user is not self for id_ in user.threads]
        if not others:
            return await self._look(None)
        path = f"/threads/{self._random.choice(others)}"
        method, path, body = self._random.choice(
            [
                ("GET", f"{path}/state", None),
                ("POST", f"{path}/title", {"title": "A stranger's title"}),
                ("DELETE", path, None),
            ]
        )
        status, _ = await self._send(method, path, body)
        if status not in (None, 404, 502, 503):
            self._report.find("leak", f"{self.name} got {status} for {method} {path}")
        return Outcome.ACKNOWLEDGED if status == 404 else Outcome.REFUSED

    async def _write(self, register, value, method, path, body=None):
        outage, sent_at = self._stack.outage, time.monotonic()
        status, text = await self._send(method, path, body)
        if sent_at < self._stack.empty_until and (method == "DELETE" or path == "/threads"):
            # The empty Runtime takes any new thread, and truly has none of the old ones.
            outcome = Outcome.INDETERMINATE
        elif status in (200, 204):
            outcome = Outcome.ACKNOWLEDGED
        elif outage and outage is self._stack.outage:
            outcome = Outcome.REFUSED  # the Runtime was cut off from first to last
        else:
            outcome = Outcome.INDETERMINATE
        expected = {None, 200, 204, 503}
        if method == "DELETE":
            expected.add(404)  # the HTTP client resends one whose answer was lost
        if sent_at < self._stack.misled_until:
            expected |= {404, 502}
        if status not in expected:
            kind = "lost" if status == 404 else "error"
            self._report.find(kind, f"{method} {path} got {status}: {text[:200]}")
        register.write(value, outcome)
        return outcome

    async def _send(self, method, path, body=None):
        return await self.request(self._random.choice(self._stack.replicas).url, method, path, body)

    def _words(self):
        self._written += 1
        return f"{self.name} wrote {self._written}"
