"""A user who chats, renames, pins and deletes through either replica, and checks every list."""

import asyncio
import json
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
MOST_THREADS = 20
WEIGHTS = {"begin": 2, "chat": 3, "rename": 4, "pin": 3, "delete": 1, "look": 5, "pry": 2}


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
        if not usable:
            name = "begin"
        elif name == "begin" and len(usable) >= MOST_THREADS:
            name = "delete"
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

    def check_list(self, previews):
        shown = {preview["thread_id"]: preview for preview in previews}
        for thread_id in shown.keys() - self.threads.keys():
            self._report.find("leak", f"{self.name} saw {thread_id}")
        for thread in self.threads.values():
            found = None
            if preview := shown.get(thread.id):
                title = preview["title"] if preview["title_source"] == "manual" else None
                found = {"title": title, "pinned": preview["pinned"]}
            if (found or thread.must_be_listed) and (words := thread.mismatch(found)):
                self._report.find("lost", f"in a list, {words}")

    async def _begin(self, _):
        thread = Thread(str(UUID(int=self._random.getrandbits(128), version=4)))
        self.threads[thread.id] = thread
        outcome = await self._write(
            thread.exists, True, "POST", "/threads", {"thread_id": thread.id}
        )
        return await self._chat(thread) if outcome is Outcome.ACKNOWLEDGED else outcome

    async def _chat(self, thread):
        text = f"{self._words()} ticks:{self._random.choice([0, 0, 10])}"
        body = {"assistant_id": "chat", "input": say(text), "metadata": {"message": text}}
        database_life = self._stack.database_life
        for _ in range(RUN_TRIES):
            status, stream = await self._send("POST", f"/threads/{thread.id}/runs/stream", body)
            if (status or 0) < 500:
                break
            await asyncio.sleep(PAUSE_SECONDS)
        outcome = {200: Outcome.ACKNOWLEDGED, 503: Outcome.REFUSED}.get(status)
        thread.runs[text] = Register(0)
        thread.runs[text].write(1, outcome or Outcome.INDETERMINATE)
        if status == 200 and f"You said: {text}" in stream:
            thread.answered.add(text)
            if database_life and database_life is self._stack.database_life:
                thread.has_indexed_turn = True
        return outcome or Outcome.INDETERMINATE

    async def _rename(self, thread):
        title, path = self._words(), f"/threads/{thread.id}/title"
        return await self._write(thread.title, title, "POST", path, {"title": title})

    async def _pin(self, thread):
        pinned, path = True not in thread.pinned.allowed, f"/threads/{thread.id}/flags"
        return await self._write(thread.pinned, pinned, "POST", path, {"pinned": pinned})

    async def _delete(self, thread):
        return await self._write(thread.exists, False, "DELETE", f"/threads/{thread.id}")

    async def _look(self, _):
        status, text = await self._send("GET", "/previews?limit=200")
        if status != 200:
            return Outcome.REFUSED
        self.check_list(json.loads(text)["previews"])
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
        if status not in (None, 404, 503):
            self._report.find("leak", f"{self.name} got {status} for {method} {path}")
        return Outcome.ACKNOWLEDGED if status == 404 else Outcome.REFUSED

    async def _write(self, register, value, method, path, body=None):
        outage = self._stack.outage
        status, text = await self._send(method, path, body)
        if status in (200, 204):
            outcome = Outcome.ACKNOWLEDGED
        elif outage and outage is self._stack.outage:
            outcome = Outcome.REFUSED  # the Runtime was cut off from first to last
        else:
            outcome = Outcome.INDETERMINATE
        # A delete whose answer was lost is sent again by the HTTP client, and finds nothing.
        if status == 404 and method != "DELETE":
            self._report.find("lost", f"{method} {path} got 404")
        elif status not in (None, 200, 204, 404, 503):
            self._report.find("error", f"{method} {path} got {status}: {text[:200]}")
        register.write(value, outcome)
        return outcome

    async def _send(self, method, path, body=None):
        return await self.request(self._random.choice(self._stack.replicas).url, method, path, body)

    def _words(self):
        self._written += 1
        return f"{self.name} wrote {self._written}"
