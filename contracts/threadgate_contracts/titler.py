"""What goes into the titler graph and what comes out.

The graph never raises for a model's failure. It answers with a code and never with the
exception's text, which may hold keys or the prompt.
"""

from collections.abc import Mapping
from typing import TypedDict

TIMEOUT = "timeout"
MODEL_ERROR = "model_error"
UNUSABLE_TITLE = "unusable_title"
# The titler's run itself failed, so this code is the caller's to record.
RUNTIME_ERROR = "runtime_error"

FAILURE_REASONS: Mapping[str, str] = {
    TIMEOUT: "The title model took too long to answer.",
    MODEL_ERROR: "The title model could not be reached or returned an error.",
    UNUSABLE_TITLE: "The title model did not return a usable title.",
    RUNTIME_ERROR: "The server could not run the title model.",
}


class TitlerInput(TypedDict):
    question: str
    answer: str
    max_length: int
    timeout: float


class TitlerOutput(TypedDict):
    """`title` is clean, and is "" exactly when `error` holds a code."""

    title: str
    prompt_version: str
    error: str | None
