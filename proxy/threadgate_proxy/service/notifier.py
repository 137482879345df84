"""Telling the operator's backend of runs that no one followed, as Standard Webhooks specifies."""

import asyncio
import base64
import hmac
import time
from dataclasses import dataclass, field
from functools import partial

import aiohttp
import msgspec

from threadgate_proxy.common.background import Background
from threadgate_proxy.common.logs import log
from threadgate_proxy.common.outbound import cause_of, proxy_for
from threadgate_proxy.model import canonical
from threadgate_proxy.model.errors import ApiError, Unavailable
from threadgate_proxy.model.owner import tenant_of, user_of
from threadgate_proxy.model.thread import MISSING, Thread
from threadgate_proxy.store import lists, notifications
from threadgate_proxy.store.index import Index
from threadgate_proxy.store.notifications import Notification

SECRET_PREFIX = "whsec_"
TICK_SECONDS = 0.5
AT_ONCE = 64
ANSWER_SECONDS = 6
# If its replica dies meanwhile, another sends it after this long.
LEASE_SECONDS = 9
# Each wait is twice the one before.
FIRST_WAIT_SECONDS = 2
LONGEST_WAIT_SECONDS = 300
GIVE_UP_SECONDS = 7 * 24 * 3600


def signing_key(secret: str) -> bytes:
    return base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)


@dataclass
class Notifier:
    index: Index
    background: Background
    url: str
    key: bytes
    wake: asyncio.Event
    _sending: set[str] = field(default_factory=set)

    def start(self) -> None:
        self.background.every(TICK_SECONDS, "Taking notifications", self._take, self.wake)

    async def _take(self) -> None:
        for each in await notifications.take(
            self.index, AT_ONCE - len(self._sending), LEASE_SECONDS
        ):
            self._sending.add(each.run_id)
            self.background.spawn("A notification", partial(self._deliver, each))

    async def _deliver(self, notification: Notification) -> None:
        try:
            async with asyncio.timeout(LEASE_SECONDS - 1):
                if thread := await self._thread_of(notification):
                    await self._post(notification, thread)
        except (ApiError, TimeoutError) as error:
            is_given_up = notification.ended_at < canonical.ago(GIVE_UP_SECONDS)
            outcome = "is given up" if is_given_up else "will be tried again"
            log.warning("A notification %s: %s", outcome, str(error) or "it timed out.")
            if not is_given_up:
                wait = min(
                    FIRST_WAIT_SECONDS * 2 ** min(notification.tries - 1, 20), LONGEST_WAIT_SECONDS
                )
                await notifications.put_off(self.index, notification.run_id, wait)
                return
        finally:
            self._sending.discard(notification.run_id)
            self.wake.set()
        await notifications.remove(self.index, notification.run_id)

    async def _thread_of(self, notification: Notification) -> Thread | None:
        """None once it is deleted. One that the Runtime merely denies may yet be back."""
        thread = await self.index.thread(notification.thread_id)
        if thread and thread.status == MISSING:
            raise Unavailable("Its thread is missing.")
        # A newer thread may have taken the id.
        is_same = thread and thread.owner and thread.created_at <= notification.ended_at
        return thread if is_same else None

    async def _post(self, notification: Notification, thread: Thread) -> None:
        data = {
            "owner": {"user": user_of(thread.owner), "tenant": tenant_of(thread.owner)},
            "thread_id": thread.thread_id,
            "title": thread.title,
            "unread_count": await lists.count_unread(self.index, thread.owner),
        }
        body = msgspec.json.encode(
            {"type": notification.event, "timestamp": notification.ended_at, "data": data}
        )
        webhook_id, sent_at = f"msg_{notification.run_id}", str(int(time.time()))
        signature = hmac.digest(self.key, f"{webhook_id}.{sent_at}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": sent_at,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            async with aiohttp.request(
                "POST",
                self.url,
                data=body,
                headers=headers,
                timeout=aiohttp.ClientTimeout(ANSWER_SECONDS),
                proxy=proxy_for(self.url),
                allow_redirects=False,
            ) as response:
                if response.status >= 300:
                    raise Unavailable(f"NOTIFY_URL answered {response.status}.")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"NOTIFY_URL did not answer ({cause_of(error)}).") from None
