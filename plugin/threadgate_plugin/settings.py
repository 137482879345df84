"""The plugin's defaults, and the one setting that it reads from the environment."""

import logging
import os

from threadgate_contracts.rules import DEFAULT_MAX_LENGTH

logger = logging.getLogger(__name__)

# Seconds. An inline model holds the end of the run; the titler graph holds nothing.
INLINE_TIMEOUT = 5.0
BACKGROUND_TIMEOUT = 30.0


def configured_max_length() -> int:
    setting = os.environ.get("THREADGATE_TITLE_MAX_LENGTH", "").strip()
    if setting.isdecimal() and int(setting) > 1:
        return int(setting)
    if setting:
        # Not an error: a graph may be built anew for each run, and titles never fail one.
        logger.warning("Ignoring THREADGATE_TITLE_MAX_LENGTH=%r: not a number above 1", setting)
    return DEFAULT_MAX_LENGTH
