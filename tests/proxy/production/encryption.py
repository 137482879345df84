"""A Runtime's encryption of every JSON value but those of its own keys and of `clear_*`."""

import json
import os

from cryptography.fernet import Fernet
from langgraph_sdk import Encryption

encryption = Encryption()
cipher = Fernet(os.environ["CIPHER_KEY"])
PREFIX = "sealed:"
CLEAR = ("clear_", "langgraph_", "graph_id", "assistant_id", "thread_id", "run_id", "__")


@encryption.encrypt.json
async def encrypt(ctx, data):
    def sealed(value):
        return PREFIX + cipher.encrypt(json.dumps(value).encode()).decode()

    return {k: v if v is None or k.startswith(CLEAR) else sealed(v) for k, v in data.items()}


@encryption.decrypt.json
async def decrypt(ctx, data):
    def opened(value):
        is_sealed = isinstance(value, str) and value.startswith(PREFIX)
        return json.loads(cipher.decrypt(value.removeprefix(PREFIX))) if is_sealed else value

    return {key: opened(value) for key, value in data.items()}
