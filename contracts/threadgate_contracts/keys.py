"""The names under which facts are kept in the Runtime.

The Runtime merges metadata by key and has no compare-and-set, so each writer has a key of
its own. A null value means the fact is absent.
"""

# Thread state.
TITLE = "title"
TITLE_SOURCE = "title_source"
SOURCE_AGENT_ID = "source_agent_id"
SOURCE_AGENT_NAME = "source_agent_name"

# Thread metadata. The manual and the model's title, and a reset, also travel
# in each run's `config.metadata`.
PREFIX = "threadgate_"
OWNER = "threadgate_owner"
TENANT = "threadgate_tenant"
MANUAL_TITLE = "threadgate_manual_title"
MODEL_TITLE = "threadgate_model_title"
DERIVED_TITLE = "threadgate_derived_title"
# The derived title only stands in until the user names a topic.
AWAITS_TOPIC = "threadgate_awaits_topic"
# The app's own title key has been written together with the manual title.
TITLE_MIRRORED = "threadgate_title_mirrored"
# The user has given up a manual title, so one in state counts for nothing.
TITLE_RESET = "threadgate_title_reset"
LAST_MESSAGE_AT = "threadgate_last_message_at"
LAST_MESSAGE_ID = "threadgate_last_message_id"
# When that time was stored without its message's id.
RECORDED_AT = "threadgate_recorded_at"
GENERATION = "threadgate_generation"
TITLE_CHECKPOINTS = "threadgate_title_checkpoints"
AT_BREAKPOINT = "threadgate_at_breakpoint"
PINNED = "threadgate_pinned"
ARCHIVED = "threadgate_archived"
FOLDER = "threadgate_folder"
# When the last run that no one followed ended, and up to which such time the user has read.
UNREAD_AT = "threadgate_unread_at"
READ_AT = "threadgate_read_at"
TEMPORARY = "threadgate_temporary"

# Cron metadata, for a transfer: on a cron that it paused, and on the one made in that one's place.
WAS_ENABLED = "threadgate_was_enabled"
REPLACES_CRON = "threadgate_replaces_cron"

# The titler's name in langgraph.json.
TITLER_GRAPH = "threadgate_titler"
