"""Deleted ids, and the inbox: marks, folders, followers, notifications and the queue for search."""

from threadgate_proxy.store.migrate import run

revision = "3"
down_revision = "2"


def upgrade() -> None:
    run("""
        CREATE TABLE freed_ids (
            thread_id TEXT PRIMARY KEY,
            graph_id TEXT NOT NULL,
            freed_at TEXT NOT NULL
        );

        ALTER TABLE threads ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE threads ADD COLUMN folder TEXT NOT NULL DEFAULT '';
        CREATE INDEX threads_unread ON threads (owner, archived, pinned, last_message_at, thread_id)
            WHERE listed = 1 AND unread = 1;
        CREATE INDEX threads_in_folders
            ON threads (owner, folder, archived, pinned, last_message_at, thread_id)
            WHERE listed = 1 AND folder != '';

        CREATE TABLE followers (
            follower_id TEXT PRIMARY KEY,
            thread_id TEXT NOT NULL,
            owner TEXT NOT NULL,
            run_id TEXT NOT NULL,
            replica TEXT NOT NULL,
            left_at TEXT NOT NULL,
            saw_end INTEGER NOT NULL
        );
        CREATE INDEX followers_of_thread ON followers (thread_id);

        CREATE TABLE notifications (
            run_id TEXT PRIMARY KEY,
            thread_id TEXT NOT NULL,
            event TEXT NOT NULL,
            ended_at TEXT NOT NULL,
            due_at DOUBLE PRECISION NOT NULL,
            tries INTEGER NOT NULL
        );
        CREATE INDEX notifications_by_due_time ON notifications (due_at);

        CREATE TABLE text_queue (
            thread_id TEXT PRIMARY KEY,
            owner TEXT NOT NULL,
            urgency INTEGER NOT NULL,
            last_message_at TEXT NOT NULL,
            ticket INTEGER NOT NULL DEFAULT 0,
            retry_at DOUBLE PRECISION NOT NULL DEFAULT 0,
            is_doubted INTEGER NOT NULL DEFAULT 0,
            progress TEXT NOT NULL DEFAULT '{}'
        );
        CREATE INDEX text_queue_in_line ON text_queue (urgency, last_message_at) WHERE urgency > 0;
        CREATE INDEX text_queue_of_owner ON text_queue (owner, last_message_at) WHERE urgency > 0
    """)
