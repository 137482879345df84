"""The `threadgate-demo` command. It must load with no extra installed, to say what is missing."""

import argparse
import asyncio
import sys
from contextlib import suppress
from importlib.util import find_spec

from threadgate_demo.provider import check_model
from threadgate_demo.servers import StartError

NEEDED = ("aiohttp", "jwt", "msgspec", "langchain", "langgraph_api", "langgraph_cli")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="threadgate-demo",
        description="Runs a LangGraph Runtime, the proxy and a chat page on free loopback ports.",
    )
    parser.add_argument(
        "--model",
        metavar="PROVIDER:NAME",
        help="use a real model, such as openai:gpt-4.1-mini, instead of the scripted one. It needs "
        "the provider's LangChain package and API key. Start-up makes up to 20 short calls.",
    )
    model: str | None = parser.parse_args().model
    if model is not None and not all(model.partition(":")):
        parser.error("--model takes PROVIDER:NAME, such as openai:gpt-4.1-mini")
    if not all(find_spec(name) for name in NEEDED):
        sys.exit(
            "The demo needs the demo extra, threadgate[demo]. "
            "In a checkout, run `make demo` or `pip install '.[demo]'`."
        )

    try:
        with suppress(KeyboardInterrupt):
            from threadgate_demo.stack import run_until_signal

            if model:
                check_model(model)
            asyncio.run(run_until_signal(model))
    except StartError as error:
        sys.exit(str(error))
