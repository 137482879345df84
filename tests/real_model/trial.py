"""Titles conversations with a small real model, and prints each reply beside its title.

Run it with `tox run -e real-model`. It fails when fewer than four in five get a title. Whether
the titles are good is for a reader to judge.
"""

import argparse
import json
import sys
from itertools import takewhile
from pathlib import Path

from langchain_core.messages import convert_to_openai_messages
from langchain_core.runnables import RunnableLambda
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from tests.real_model.conversations import CONVERSATIONS
from threadgate_contracts.messages import first_excerpt
from threadgate_plugin import DEFAULT_PROMPT, title_graph


class LocalModel:
    """Keeps its work on the instructions and examples, which every prompt starts with."""

    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
        self.cache = DynamicCache()
        self.last_prompt = []
        self.last_reply = None

    def reply(self, messages):
        inputs = self.tokenizer.apply_chat_template(
            convert_to_openai_messages(messages),
            add_generation_prompt=True,
            return_tensors="pt",
            return_dict=True,
        )
        prompt = inputs["input_ids"][0].tolist()
        if self.last_prompt:
            shared = len(
                list(takewhile(bool, map(int.__eq__, self.last_prompt, prompt[:-1], strict=False)))
            )
            self.cache.crop(shared - self.cache.get_seq_length())
        tokens = self.model.generate(**inputs, cache=self.cache, max_new_tokens=64, do_sample=False)
        self.last_prompt = prompt
        self.last_reply = self.tokenizer.decode(tokens[0, len(prompt) :], skip_special_tokens=True)
        return self.last_reply


def main(name, conversations):
    model = LocalModel(name)
    titler = title_graph(RunnableLambda(model.reply))
    titled = 0
    for question, answer in conversations:
        excerpt = first_excerpt([("user", question), ("ai", answer)])
        model.last_reply = None
        output = titler.invoke(
            {"question": excerpt.question, "answer": excerpt.answer, "timeout": 600}
        )
        titled += output["error"] is None
        print(f"asked  {excerpt.question[:150]}\nreply  {model.last_reply!r}")
        print(f"title  {output['title'] or '(' + output['error'] + ')'}\n", flush=True)
    print(f"{titled} of {len(conversations)} titled by {name}, prompt {DEFAULT_PROMPT.version}")
    return 0 if titled >= 0.8 * len(conversations) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--file", type=Path, help="a JSON list of [question, answer] to use")
    given = parser.parse_args()
    sys.exit(main(given.model, json.loads(given.file.read_text()) if given.file else CONVERSATIONS))
