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
    has_topic,
    is_edited,
    is_first_turn,
    is_placeholder,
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


@pytest.mark.parametrize("content", [[IMAGE], "![](https://example.com/a.png)", " "])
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
    messages = ["Name this fern", {"role": "assistant", "content": "Let me look", **call}]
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


@pytest.mark.parametrize(
    "message",
    [
        HumanMessage([{"type": "file", "base64": "AAAA", "filename": "fees.pdf"}]),
        HumanMessage([{"type": "file", "file": {"file_data": "AAAA", "filename": "fees.pdf"}}]),
        HumanMessage([{"type": "file", "data": "AAAA", "metadata": {"filename": "fees.pdf"}}]),
        HumanMessage([{"type": "document", "title": "fees.pdf"}, "hi"]),
        HumanMessage("", additional_kwargs={"files": [{"filename": "fees.pdf"}]}),
        HumanMessage("<uploaded_files>\n- /uploads/fees.pdf (2 KB)\n</uploaded_files>"),
        HumanMessage('<file name="fees.pdf"/>'),
        HumanMessage("[fees.pdf](https://example.com/u/1)"),
    ],
)
def test_a_lone_file_is_titled_by_its_name(message):
    assert derive_title([message]) == "fees.pdf"
    assert first_excerpt([message, AIMessage("**Fees** rise")]).question == "fees.pdf"


def test_a_cameras_file_name_says_less_than_the_answer():
    photo = HumanMessage([{**IMAGE, "metadata": {"name": "IMG_2041.jpg"}}])
    assert (
        derive_title([photo, AIMessage("Sure! **A rusty** `hinge`.\nOil it.")]) == "A rusty hinge"
    )


@pytest.mark.parametrize(
    "opener",
    [
        *["hi", "/plan", "Hello!!", "👋", "?", "Hey Claude, how are you?", "can you help me?"],
        *[
            "¡Hola! ¿Qué tal?",
            "Guten Morgen",
            "Привет",
            "你好，在吗？",
            "こんにちは",
            "مرحبا",
            "नमस्ते",
        ],
        "Good morning! How are you doing today? I hope you're well. Can I ask you something?",
    ],
)
def test_the_title_waits_for_a_topic(opener):
    messages = [("user", opener), ("ai", "Lovely weather for walking today.")]
    assert derive_title(messages)
    assert is_placeholder(derive_title(messages))
    assert not has_topic(messages)
    assert first_excerpt(messages) is current_excerpt(messages) is None

    messages += [HumanMessage("Plan three days in Porto", id="q"), AIMessage("Day one", id="a")]
    assert derive_title(messages) == "Plan three days in Porto"
    assert first_excerpt(messages) == Excerpt("Plan three days in Porto", "Day one", "q", "a")
    assert current_excerpt(messages) == first_excerpt(messages)


@pytest.mark.parametrize(
    "text", ["Hello world in Rust", "/plan Porto", "hi, fix my tap", "no sound", "2+2", "History"]
)
def test_a_few_words_can_be_a_topic(text):
    assert has_topic(text)
    assert not is_placeholder(derive_title(text))


CODE = "total = total + prices[n] * 2\n" * 100
NOTES = "The stairwell will be painted in spring. " * 100


@pytest.mark.parametrize("asked", ["Why is this slow?", "Make it run faster", "这段代码为什么慢"])
@pytest.mark.parametrize(
    ("before", "after"),
    [(CODE, ""), ("", CODE), (CODE, CODE), (NOTES, NOTES), (f"```\n{CODE * 3}```", CODE * 3)],
    ids=["last", "first", "amid code", "amid prose", "amid much code"],
)
def test_the_excerpt_holds_the_question_wherever_it_stands(asked, before, after):
    messages = [("user", f"{before}\n{asked}\n{after}"), ("ai", "It loops.")]
    for excerpt in (first_excerpt(messages), current_excerpt(messages)):
        assert asked in excerpt.question
        assert len(excerpt.question) <= EXCERPT_LENGTH


def test_a_lone_reasoning_tag_is_the_users_own_word():
    asked = "How do I remove </think> from replies?"
    assert derive_title(asked) == first_excerpt([asked, ("ai", "So")]).question == asked


def test_where_only_the_assistant_speaks():
    messages = [
        AIMessage("Good morning!\n## Harbour traffic report\nTwo ferries are late.", id="a")
    ]
    assert derive_title(messages).startswith("Harbour traffic report")
    excerpt = first_excerpt(messages)
    assert (excerpt.question, excerpt.answer_id) == ("", "a")
    assert "Two ferries" in excerpt.answer


@pytest.mark.parametrize("invitation", ["Hello! How can I help?", "Where shall we travel next?"])
def test_an_assistants_invitation_is_listed_and_is_no_topic(invitation):
    messages = [("ai", invitation)]
    assert derive_title(messages) == invitation
    assert first_excerpt(messages) is None
    assert is_placeholder(invitation, [*messages, "Plan Porto"])


@pytest.mark.parametrize("mark", [{"lc_source": "summarization"}, {}])
@pytest.mark.parametrize(
    "summary",
    [
        "## SESSION INTENT\nThe user wants to plan three days in Porto.\n\n## SUMMARY\nA hotel.",
        "User's primary goal is to plan three days in Porto. A hotel is booked.",
    ],
)
def test_a_summarised_start_is_titled_from_its_summary(mark, summary):
    text = f"Here is a summary of the conversation to date:\n\n{summary}"
    messages = [HumanMessage(text, additional_kwargs=mark), "And the cheaper one?", ("ai", "Yes")]
    assert derive_title(messages) == "Plan three days in Porto"
    assert "Porto" in first_excerpt(messages).question
    assert not is_first_turn(messages)


def test_the_first_turn_ends_with_the_next_question():
    turn = ["hi", ("ai", "Hello"), "Plan Porto", ("ai", "Day one")]
    assert [is_first_turn(turn[:n]) for n in (2, 3, 4)] == [False, True, True]
    assert not is_first_turn([*turn, "And Braga?"])


@pytest.mark.parametrize(
    ("title", "messages", "edited"),
    [
        ("Plan Porto", ["Fix my tap", ("ai", "Day one"), ("ai", "Close the valve")], True),
        ("Plan days in Porto", ["Plan days in Braga", ("ai", "Day one")], True),
        ("Plan Porto", ["And the cheaper hotel?", ("ai", "Yes")], False),
        ("Plan Porto", ["Plan Porto", ("ai", "Day one"), ("ai", "Day two")], False),
        ("Plan Porto", ["Plan Braga", ("ai", "Day one"), "More", ("ai", "Day two")], False),
        (
            "You are a ta…",
            ["You are a tailor. " * 4 + "Hem my coat", ("ai", "a"), ("ai", "b")],
            False,
        ),
    ],
)
def test_an_edit_is_told_from_a_trimmed_history_and_from_an_older_title(title, messages, edited):
    assert is_edited(title, messages) is edited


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
