import pytest

from threadgate_contracts.model_output import clean_model_title


@pytest.mark.parametrize(
    "reply",
    [
        "so a short one.</think>Tax dates",
        '<think>Maybe {"title": "Taxes"}?</think>\n\nTax dates',
        "[THINK]hm[/THINK]Tax dates",
        "<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>Tax dates<|return|>",
        '{"title":"Tax dates"}',
        '```json\n{"title":"Tax dates"}\n```',
        '```json {"title":"Tax dates"}```',
        'Here you go:\n{\n  "language": "en",\n  "Title": "Tax\\u0020dates"\n}',
        "{'title': 'Tax dates'}",
        '{"name": "Tax dates"}',
        '{"title": "Tax dates", "why": "cut o',
        '["Tax dates", "Filing"]',
        "```\nTax dates\n```",
        "```Tax dates```",
        "Title: **Tax dates**\nIt sums up the question.",
        "**Title:** Tax dates",
        "**Title: Tax dates**",
        "## Title\nTax dates",
        "Title:\n\nTax dates",
        "The user asks about tax.\nSuggested title: Tax dates",
        "标题：Tax dates",
        "Titre : « Tax dates »",
        'Sure! Here is a short title for it: "Tax dates"',
        "Sure!\nHow about this:\n\nTax dates",
        'The title of this conversation is "Tax dates".',
        "# Tax dates",
        "1. Tax dates\n2. Filing",
        "- *Tax dates*",
        "__Tax dates__",
        "`Tax dates`",
        "<title>Tax dates</title>",
        '"Tax dates."',
        '"Tax dates" (two words)',
        "'Tax dates'",
        "「Tax dates」",
        "„Tax dates“",
        "[Tax dates]",
        "Tax dates.<|im_end|>",
        'Title: "Tax dates.',
        "**Tax dates",
        '"Tax dates\ufffd',
    ],
)
def test_unwraps(reply):
    assert clean_model_title(reply) == "Tax dates"


@pytest.mark.parametrize(
    ("reply", "title"),
    [
        ("“Mały łoś”", "Mały łoś"),
        ("Title: **Sourdough timing**\nThis covers the question.", "Sourdough timing"),
        ("'A baker's dozen'", "A baker's dozen"),
        ('{"title": "Notes on \\"Dune\\""}', 'Notes on "Dune"'),
        ("Undoing `git push`", "Undoing git push"),
        ("猫の爪切り。", "猫の爪切り"),
        (f'"{"x" * 100}"', "x" * 59 + "…"),
    ],
)
def test_keeps_what_is_inside(reply, title):
    assert clean_model_title(reply) == title


@pytest.mark.parametrize(
    "reply",
    [
        *["Fix [urgent] bug", "[WIP] Fix [urgent]", '"Dune" vs "Emma"', "List<T> vs T[]"],
        *["Python: list sorting", "Title insurance costs", "Job title: what to pick", "C# basics"],
        *["**kwargs in Python", '"Dune" (1965)', '"Dune" - a review', 'A 27" screen'],
        *["*args and **kwargs", "2 * 3 * 4", "__init__ explained", "{x} in f-strings", "1984"],
        *["Moving to the U.S.", "Why is it slow?", "3.11 release notes", "None vs null", "🎉"],
    ],
)
def test_leaves_a_bare_title_alone(reply):
    assert clean_model_title(reply) == reply


@pytest.mark.parametrize(
    "reply",
    [
        *["", " \n", "<think>Let me", "<think>hm</think>", "[THINK]hm", '""', "...", "**", "```"],
        *['{"tit', '{"title": "Tax da', '```json\n{\n"tit', '{"title": null}', '{"title": ""}'],
        *["{}", "[]", '{"error": "overloaded"}', "Title:", "null", "Here is a title:"],
        *["I'm sorry, but I can't help with that.", "I cannot assist with this request."],
    ],
)
def test_no_title(reply):
    assert clean_model_title(reply) == ""
