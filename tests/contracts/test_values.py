import pytest

from threadgate_contracts.messages import derive_title, first_excerpt
from threadgate_contracts.values import conversation_in


@pytest.mark.parametrize(
    "values",
    [
        {"question": "Compare tents"},
        {"answer": "The light one", "mode": "very fast", "question": "Compare tents"},
        {"user_id": "ann lee", "system_prompt": "Be brief", "userQuery": "Compare tents"},
        {"request": {"locale": "en", "text": "Compare tents"}},
        {"locale": "en", "brief": "Compare tents", "title": "An older title"},
        {"answer": "**Compare tents**", "locale": "en"},
        {"history": [{"role": "user", "content": "Compare tents"}]},
        {"messages": ["Compare tents"], "question": "Another"},
        "Compare tents",
    ],
)
def test_finds_what_was_asked_or_else_the_answer(values):
    assert derive_title(conversation_in(values)) == "Compare tents"


@pytest.mark.parametrize(
    "values", [None, 7, {}, {"count": 3}, {"api_key": "abc def"}, {"messages": [], "mood": "so so"}]
)
def test_nothing_was_said(values):
    assert derive_title(conversation_in(values)) == ""


def test_the_fields_give_a_model_its_excerpt():
    assert first_excerpt(conversation_in({"question": "Compare tents"})) is None
    excerpt = first_excerpt(conversation_in({"question": "Compare tents", "answer": "This one"}))
    assert (excerpt.question, excerpt.answer) == ("Compare tents", "This one")
