"""The smallest requests that start a run."""

from tests.support.users import say

RUN = {"assistant_id": "chat", "input": say("Hello")}
START = {"id": 1, "method": "run.start", "params": RUN}
CRON = {**RUN, "schedule": "0 0 1 1 *"}
