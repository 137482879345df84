import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)

from threadgate_contracts.messages import (
    EXCERPT_LENGTH,
    Excerpt,
    awaits_tools,
    current_excerpt,
    derive_title,
    first_excerpt,
)

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
TOOL_TURN = [
    SystemMessage("Be brief"),
    AIMessage("Welcome!"),
    HumanMessage([IMAGE, {"type": "text", "text": "Name this fern"}], id="q"),
    AIMessage("Let me look", tool_calls=[{"name": "look", "args": {}, "id": "c"}]),
    ToolMessage("tool output", tool_call_id="c"),
    AIMessage([{"type": "thinking", "thinking": "hm"}, "<think>hm</think>A maidenhair"], id="a"),
]


@pytest.mark.parametrize(
    "messages",
    [
        "Hi there",
        ["Hi there"],
        ("user", "Hi there"),
        [["system", "Be brief"], ["human", "Hi there"]],
        {"role": "user", "content": "Hi there"},
        [
            {
                "type": "message",
                "role": "user",
                "content": [{"type": "input_text", "text": "Hi there"}],
            }
        ],
        [{"type": "human", "content": ["Hi", {"type": "text", "text": "there"}]}],
        [ChatMessage("Hi there", role="user")],
        (HumanMessage("Hi there"), AIMessage("Hello")),
        [None, 7, {}, HumanMessage("Hi there")],
        [HumanMessage("Reminder", additional_kwargs={"hide_from_ui": True}), "Hi there"],
        [HumanMessage([{"type": "text", "source_type": "text", "text": "a file"}, "Hi there"])],
    ],
)
def test_reads_every_form(messages):
    assert derive_title(messages) == "Hi there"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("<current_uploads>rent.csv</current_uploads>Total my rent", "Total my rent"),
        ('<uploaded_files n="1">\na\n</uploaded_files>\n<context>b</context> Sum it', "Sum it"),
        ("Sum it\n<system-reminder>Today is Monday</system-reminder>", "Sum it"),
        ('<file name="a.csv"/>Sum it', "Sum it"),
        ("<user_info>Linux</user_info><user_query>Sum it</user_query>", "Sum it"),
        ("![scan](data:image/png;base64,AAAA==) Sum it", "Sum it"),
        ("Sort a vector<size_t>", "Sort a vector<size_t>"),
        ("<div>a</div> is not centred", "<div>a</div> is not centred"),
        ("Is <a_b>1</a_b> valid XML?", "Is <a_b>1</a_b> valid XML?"),
        ('"Dune" notes', '"Dune" notes'),
        ("怎么给猫剪指甲", "怎么给猫剪指甲"),
    ],
)
def test_derives_from_the_users_own_words(text, title):
    assert derive_title([HumanMessage(text)]) == title


@pytest.mark.parametrize("content", [[IMAGE], "<current_uploads>a.png</current_uploads>", " "])
def test_a_wordless_question_is_titled_from_its_answer(content):
    assert derive_title([HumanMessage(content)]) == ""
    messages = [HumanMessage(content), *TOOL_TURN[3:5], AIMessage("A rusty hinge")]
    assert derive_title(messages) == "A rusty hinge"


def test_deriving_reads_only_the_opening():
    assert derive_title([SystemMessage("x")] * 10_000 + [HumanMessage("Late")]) == ""


@pytest.mark.parametrize(
    "form", [list, dumpd, messages_to_dict, lambda messages: [m.model_dump() for m in messages]]
)
def test_the_first_excerpt_holds_only_what_was_said(form):
    messages = form([*TOOL_TURN, HumanMessage("More"), AIMessage("Later")])
    assert derive_title(messages) == "Name this fern"
    assert first_excerpt(messages) == Excerpt("Name this fern", "A maidenhair", "q", "a")


@pytest.mark.parametrize("length", range(len(TOOL_TURN)))
def test_no_first_excerpt_before_a_complete_answer(length):
    assert first_excerpt(TOOL_TURN[:length]) is None


@pytest.mark.parametrize(
    "call",
    [
        {"tool_calls": [{"id": "c"}]},
        {"additional_kwargs": {"function_call": {"name": "look"}}},
        {"content": [{"type": "text", "text": "Let me look"}, {"type": "tool_use"}]},
    ],
)
def test_a_tool_call_is_not_an_answer(call):
    messages = ["Hi", {"role": "assistant", "content": "Let me look", **call}]
    assert first_excerpt(messages) is None
    assert awaits_tools(messages)
    assert not awaits_tools([*messages, ("ai", "Done")])


def test_the_current_excerpt_has_the_opening_and_the_latest_turns():
    turns = [m for n in range(500) for m in (("user", f"Q{n}"), ("ai", f"A{n}"))]
    assert current_excerpt(TOOL_TURN + turns) == Excerpt(
        "Name this fern\nQ497\nQ498\nQ499", "A499", "q", "a"
    )
    assert current_excerpt(TOOL_TURN) == first_excerpt(TOOL_TURN)
    assert current_excerpt(TOOL_TURN[:4]) == Excerpt("Name this fern", "", "q", None)
    assert current_excerpt(TOOL_TURN[:2]) is None


@pytest.mark.parametrize("excerpt", [first_excerpt, current_excerpt])
def test_excerpts_are_bounded(excerpt):
    found = excerpt([(role, f"{n} " * 50_000) for n in range(5) for role in ("user", "ai")])
    assert 0 < len(found.question) <= EXCERPT_LENGTH
    assert 0 < len(found.answer) <= EXCERPT_LENGTH


words = st.sampled_from(["human", "ai", "user", "constructor", "text", "\x00\ud800"])
names = st.sampled_from(["type", "role", "content", "id", "kwargs", "data", "text", "tool_calls"])
junk = st.recursive(
    st.none() | st.integers() | words,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(names, inner),
    max_leaves=15,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(junk)
def test_junk_gives_text_that_can_be_stored_or_nothing(messages):
    excerpts = filter(None, [first_excerpt(messages), current_excerpt(messages)])
    text = derive_title(messages) + "".join(e.question + e.answer for e in excerpts)
    assert b"\x00" not in text.encode()
