"""Whether a thread waits for its user. After a stopped run, the Runtime's status does not say.

| What happened                     | The Runtime says | It waits             |
|-----------------------------------|------------------|----------------------|
| An answer was stopped             | interrupted      | no                   |
| A queued run was stopped          | idle             | if it did before     |
| A run was stopped and rolled back | busy, for good   | if it did before     |

From 0.20, the last two leave the status that the thread had.
"""

from threadgate_contracts import keys
from threadgate_proxy.model.thread import Thread
from threadgate_proxy.runtime import runs, threads
from threadgate_proxy.runtime.client import Runtime


async def true_status(runtime: Runtime, thread: Thread, before: Thread | None) -> str:
    """A breakpoint is a pause with no interrupt, which only the thread's state shows."""
    thread_id, status, has_interrupts = thread.thread_id, thread.runtime_status, thread.interrupts
    if status == "busy" or (status == "interrupted" and not has_interrupts):
        latest = await runs.latest(runtime, thread_id, limit=runs.FEW, surely=True)
        is_hidden = (
            len(latest) == runs.FEW and status == "busy" and await runs.active(runtime, thread_id)
        )
        if is_hidden or any(run.status in runs.ACTIVE for run in latest):
            return status
        if status == "interrupted":
            # A queued run may have been stopped before the one ahead of it paused.
            last_to_end = max(latest, key=lambda run: run.updated_at, default=None)
            was_stopped = last_to_end and last_to_end.status == "interrupted"
            if was_stopped and thread.at_breakpoint and _has_no_new_message(thread, before):
                return status
            return "idle" if was_stopped or _is_still_idle(thread, before, latest) else status
    if status == "error":
        return status
    if has_interrupts or (thread.at_breakpoint and (await threads.state(runtime, thread_id)).next):
        return "interrupted"
    return "idle"


def _has_no_new_message(thread: Thread, before: Thread | None) -> bool:
    """Since its breakpoint. After a run outside the proxy, metadata goes on naming that."""
    if before is None:
        return thread.metadata.get(keys.LAST_MESSAGE_ID) in (None, thread.last_message_id)
    return not before.was_stopped and before.last_still[1] == thread.last_message_id


def _is_still_idle(thread: Thread, before: Thread | None, latest: list[runs.Run]) -> bool:
    """The run that was stopped may have been deleted since."""
    if not (before and before.was_stopped and before.last_message_id == thread.last_message_id):
        return False
    return all(run.created_at <= before.updated_at for run in latest)
