"""Plain names, a fair line for title jobs, and which code encoded each owner's rows."""

from threadgate_proxy.store.migrate import run

revision = "2"
down_revision = "1"


def upgrade() -> None:
    # The first release finds a 2 in `threadgate_format`, and so refuses this index.
    run("""
        ALTER TABLE threads RENAME COLUMN stamp TO updated_at;
        ALTER TABLE threads RENAME COLUMN order_at TO last_message_at;
        ALTER TABLE threads RENAME COLUMN projection TO search_row;
        ALTER TABLE owners RENAME COLUMN horizon TO oldest_revision;
        ALTER TABLE owners ADD COLUMN encoding TEXT NOT NULL DEFAULT '';
        ALTER TABLE marks RENAME TO admissions;
        ALTER TABLE admissions RENAME COLUMN mark_id TO admission_id;
        ALTER TABLE admissions RENAME COLUMN holder TO replica;
        ALTER TABLE admissions RENAME COLUMN lifted_at TO turn_at;
        ALTER TABLE admissions RENAME COLUMN settle_by TO lists_wait_until;
        ALTER TABLE jobs ADD COLUMN owner TEXT NOT NULL DEFAULT '';
        ALTER TABLE jobs ADD COLUMN place DOUBLE PRECISION NOT NULL DEFAULT 0;
        CREATE INDEX jobs_in_line ON jobs (place);
        CREATE INDEX jobs_of_owner ON jobs (owner, place);
        INSERT INTO threadgate_format VALUES (2)
    """)
