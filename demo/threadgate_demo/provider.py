"""Finds out whether a real model works before anything is started."""

import sys

from threadgate_demo.servers import StartError


def check_model(name: str) -> None:
    # LangChain is slow to import, and the scripted demo needs it only inside the Runtime.
    from langchain.chat_models import init_chat_model

    try:
        # Some providers notice a missing key only when they are called.
        init_chat_model(name).invoke("Say OK.")
    except ImportError as error:
        raise StartError(
            f"--model {name} needs its provider's package in {sys.prefix}.\n{error}"
        ) from error
    except Exception as error:
        raise StartError(
            f"--model {name} does not work. Check the name, and that the provider's API key "
            f"is set in the environment.\n{error}"
        ) from error
