"""Putting threads straight into the dev Runtime's database: by its API, 100,000 take too long."""

import json
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

from threadgate_contracts import keys

INSERT = """
    INSERT INTO thread (thread_id, created_at, updated_at, metadata, "values")
    VALUES (?1, ?2, ?2, ?3, ?4)
"""


def fill(runtime, count):
    """They are a second apart, and all old enough that polling takes none for news."""
    newest = datetime.now(UTC).replace(tzinfo=None) - timedelta(minutes=1)

    def row(number):
        messages = [
            {"id": str(uuid.uuid4()), "type": speaker, "content": f"Message of thread {number}"}
            for speaker in ("human", "ai")
        ]
        made_at = (newest - timedelta(seconds=number)).isoformat(" ", "milliseconds")
        metadata = {"graph_id": "plain", keys.OWNER: f"old-{number % 1000}"}
        return str(uuid.uuid4()), made_at, json.dumps(metadata), json.dumps({"messages": messages})

    path = runtime.folder / ".langgraph_api/core.sqlite"
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(INSERT, map(row, range(count)))
