"""The first tables."""

from alembic import op
from sqlalchemy import inspect

from threadgate_proxy.store.migrate import run

revision = "1"
down_revision = None

TABLES = """
CREATE TABLE threads (
    thread_id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    stamp TEXT NOT NULL,
    created_at TEXT NOT NULL,
    order_at TEXT NOT NULL,
    status TEXT NOT NULL,
    temporary INTEGER NOT NULL,
    listed INTEGER NOT NULL,
    pinned INTEGER NOT NULL,
    archived INTEGER NOT NULL,
    folded_title TEXT NOT NULL,
    facets TEXT NOT NULL,
    preview BYTEA NOT NULL,
    projection BYTEA NOT NULL,
    facts BYTEA NOT NULL
);
CREATE INDEX threads_for_previews
    ON threads (owner, archived, pinned, order_at, thread_id, folded_title) WHERE listed = 1;
CREATE INDEX threads_for_search ON threads (owner, temporary, order_at, thread_id);
CREATE INDEX threads_for_sweep ON threads (created_at, thread_id);

CREATE TABLE owners (
    owner TEXT PRIMARY KEY,
    epoch TEXT NOT NULL,
    revision BIGINT NOT NULL,
    horizon BIGINT NOT NULL,
    complete INTEGER NOT NULL
);

CREATE TABLE changes (
    owner TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    revision BIGINT NOT NULL,
    changed_at TEXT NOT NULL,
    PRIMARY KEY (owner, thread_id, kind)
);
CREATE INDEX changes_in_order ON changes (owner, revision);
CREATE INDEX changes_that_delete ON changes (changed_at) WHERE kind = 'deleted';

CREATE TABLE marks (
    mark_id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    holder TEXT NOT NULL,
    lifted_at TEXT NOT NULL,
    settle_by DOUBLE PRECISION NOT NULL
);
CREATE INDEX marks_of_thread ON marks (thread_id);
CREATE INDEX marks_of_owner ON marks (owner, settle_by);

CREATE TABLE jobs (
    thread_id TEXT PRIMARY KEY,
    due_at DOUBLE PRECISION NOT NULL,
    token TEXT NOT NULL,
    failures INTEGER NOT NULL,
    regenerates INTEGER NOT NULL
);
CREATE INDEX jobs_by_due_time ON jobs (due_at);

CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE threadgate_format (version INTEGER NOT NULL)
"""


def upgrade() -> None:
    # The first release made these without Alembic.
    if not inspect(op.get_bind()).has_table("threadgate_format"):
        run(TABLES)
