"""The names under which facts are kept in the Runtime.

The Runtime merges metadata shallowly and has no compare-and-set, so each writer has a key of
its own. A null value means the fact is absent.
"""

# Thread state.
TITLE = "title"
TITLE_SOURCE = "title_source"
SOURCE_AGENT_ID = "source_agent_id"
SOURCE_AGENT_NAME = "source_agent_name"

# Thread metadata. The manual and the model's title also travel in each run's `config.metadata`.
PREFIX = "threadgate_"
OWNER = "threadgate_owner"
MANUAL_TITLE = "threadgate_manual_title"
MODEL_TITLE = "threadgate_model_title"
DERIVED_TITLE = "threadgate_derived_title"
LAST_MESSAGE_AT = "threadgate_last_message_at"
LAST_MESSAGE_ID = "threadgate_last_message_id"
GENERATION = "threadgate_generation"
TITLE_CHECKPOINTS = "threadgate_title_checkpoints"
PINNED = "threadgate_pinned"
ARCHIVED = "threadgate_archived"
TEMPORARY = "threadgate_temporary"

# The titler's name in langgraph.json.
TITLER_GRAPH = "threadgate_titler"
