"""Titles thirty conversations with a small real model, and prints each reply beside its title.

Run it with `tox run -e real-model`, optionally followed by `-- MODEL`. It fails when fewer than
four in five get a title. Whether the titles are good is for a reader to judge.
"""

import sys

from langchain_core.messages import convert_to_openai_messages
from langchain_core.runnables import RunnableLambda
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.real_model.conversations import CONVERSATIONS
from threadgate_contracts.messages import first_excerpt
from threadgate_plugin import DEFAULT_PROMPT, title_graph


class LocalModel:
    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
        self.last_reply = None

    def reply(self, messages):
        inputs = self.tokenizer.apply_chat_template(
            convert_to_openai_messages(messages),
            add_generation_prompt=True,
            return_tensors="pt",
            return_dict=True,
        )
        tokens = self.model.generate(**inputs, max_new_tokens=32, do_sample=False)
        new_tokens = tokens[0, inputs["input_ids"].shape[1] :]
        self.last_reply = self.tokenizer.decode(new_tokens, skip_special_tokens=True)
        return self.last_reply


def main(name="HuggingFaceTB/SmolLM2-360M-Instruct"):
    model = LocalModel(name)
    titler = title_graph(RunnableLambda(model.reply))
    titled = 0
    for question, answer in CONVERSATIONS:
        excerpt = first_excerpt([("user", question), ("ai", answer)])
        model.last_reply = None
        output = titler.invoke(
            {"question": excerpt.question, "answer": excerpt.answer, "timeout": 300}
        )
        titled += output["error"] is None
        print(f"asked  {excerpt.question[:70]}\nreply  {model.last_reply!r}")
        print(f"title  {output['title'] or '(' + output['error'] + ')'}\n", flush=True)
    print(f"{titled} of {len(CONVERSATIONS)} titled by {name}, prompt {DEFAULT_PROMPT.version}")
    return 0 if titled >= 0.8 * len(CONVERSATIONS) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
