"""What can be tested of the npm package with only Node."""

import json
import subprocess
import unicodedata

from tests.demo.programs import CLIENT, find, node_tests
from threadgate_proxy.model.matching import plain


def test_its_modules():
    node_tests("test/*.test.js")


def test_it_folds_titles_as_the_proxy_does():
    # Only letters that this Python knows, since Node's Unicode may be newer.
    letters = [c for c in map(chr, range(0x20, 0x10000)) if unicodedata.category(c)[0] in "LMNPS"]
    texts = [*letters, "ΟΔΟΣ ΟΔΟΣ.", "İstanbul’s STRAẞE", "ｶﾞ ᾳ"]
    code = """
        import { readFileSync } from "node:fs";
        import { fold } from "./src/matching.js";
        console.log(JSON.stringify(JSON.parse(readFileSync(0)).map(fold)));
    """
    command = [find("node"), "--input-type=module", "--eval", code]
    output = subprocess.check_output(command, cwd=CLIENT, input=json.dumps(texts).encode())

    differing = [t for t, ours in zip(texts, json.loads(output), strict=True) if ours != plain(t)]
    # Cherokee folds to its capitals in Python, and to its small letters in JavaScript.
    assert [t for t in differing if "CHEROKEE" not in unicodedata.name(t[0])] == []


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (CLIENT / "package-lock.json").read_text()
