"""Sizes that more than one layer has to know."""

MEGABYTE = 1024 * 1024
MAX_HEADER_BYTES = 64 * 1024
MAX_TITLE_LENGTH = 500
# Characters that a title may have before it is cleaned and cut.
MAX_TITLE_INPUT = 200_000
# The largest page that a Runtime gives.
MAX_PAGE = 1000
MAX_PREVIEWS = 200
