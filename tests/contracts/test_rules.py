import tracemalloc

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from threadgate_contracts.messages import derive_title
from threadgate_contracts.model_output import clean_model_title
from threadgate_contracts.rules import clean_title

SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
FAMILY = "👨\u200d👩\u200d👧\u200d👦"
SCIENTIST = "👩\u200d🔬"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("  Trip \n\n to   Oslo ", "Trip to Oslo"),
        ("Trip\u00a0to\u2028Oslo\t\u3000", "Trip to Oslo"),
        ("Trip \u200b to \x00 Oslo", "Trip to Oslo"),
        ("<think>hm</think>Bike repair", "Bike repair"),
        ("<THINKING effort='low'>a\nb</Thinking >Bike repair", "Bike repair"),
        ("Bike <reasoning>a</reasoning>repair<think>b</think>", "Bike repair"),
        ("<thi\u200bnk>hm</th\u200dink>Bike repair", "Bike repair"),
        ("<think<think></think>>hm</think>Bike repair", "Bike repair"),
        ("invoice\u202efdp.exe\u2066", "invoicefdp.exe"),
        ("a\x00b\x1bc\x7fd\ud800e\ufefff", "abcdef"),
        ("Plan\U000e0068\U000e0069", "Plan"),
        ("\u0301\u200dPlan", "Plan"),
    ],
)
def test_removes_what_does_not_belong(text, title):
    assert clean_title(text) == title


@pytest.mark.parametrize(
    "text",
    [
        *[
            "",
            "  \n",
            "<think>only this</think>",
        ],
        *["\u200b\u200b", "\u200d \u200c\u2060", "\u3164\u2800\ufe0f", "\u0301", "\u202e\x00"],
    ],
)
def test_nothing_usable(text):
    assert clean_title(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        *['"Dune" notes [draft]', "List<T> vs T[]", "“Quoted”", "**Bold.**", "Title: mine"],
        *["Parsing <think> tags", "<think> is a tag", "How do I remove </think> from replies?"],
        *['{"title": "x"}', "<thinker> and a < b > c", "?!", "x" * 60, "e\u0301" * 60],
        *["怎么给猫剪指甲", "می\u200cخواهم", "ශ්\u200dරී ලංකා", "അവന്\u200d വന്നു", "ที่นี่", "שָׁלוֹם"],
        *[SCIENTIST, FAMILY, SCOTLAND, "🇳🇴", "1\ufe0f\u20e3", "🏳\ufe0f\u200d🌈", "👍🏽"],
    ],
)
def test_leaves_a_persons_title_alone(text):
    assert clean_title(text) == text


def test_the_limit_includes_the_ellipsis():
    assert clean_title("x" * 61) == "x" * 59 + "…"
    assert clean_title("Trip to Oslo", 9) == "Trip to…"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Planning a holiday abroad", "Planning a holiday…"),
        ("Planning many holidays", "Planning many…"),
        ("Apples, pears, nectarines", "Apples, pears…"),
        ("Как выбрать зимние шины", "Как выбрать зимние…"),
        ("a " + "猫" * 30, "a " + "猫" * 17 + "…"),
        ("猫" * 15 + "Kubernetes", "猫" * 15 + "…"),
        ("See example.com/a/long/path", "See example.com/a/l…"),
    ],
)
def test_cuts_between_words_where_there_are_any(text, title):
    assert clean_title(text, 20) == title


@pytest.mark.parametrize("character", [SCIENTIST, FAMILY, SCOTLAND, "🇳🇴", "e\u0301", "👍🏽", "कि"])
def test_a_character_at_the_limit_is_whole_or_absent(character):
    assert clean_title("x" * 59 + character) == "x" * 59 + character
    assert clean_title("x" * 58 + character + "yy") == "x" * 58 + character + "…"
    assert clean_title("x" * 59 + character + "y") == "x" * 59 + "…"


@pytest.mark.parametrize(
    "text",
    ["a" + "\u0301" * 5000, ("a" + "\u20d7" * 99) * 99, FAMILY * 60, "a " + "👩\u200d" * 5000],
    ids=["one pile", "many piles", "long emoji", "endless emoji"],
)
def test_bounded_in_bytes(text):
    assert 0 < len(clean_title(text).encode()) <= 1000


def test_finds_the_title_beyond_long_filler():
    assert clean_title(f"<think>{'hm ' * 500_000}</think>Trip{' ' * 2000}Oslo") == "Trip Oslo"


@pytest.mark.parametrize("clean", [clean_title, clean_model_title, derive_title])
def test_the_middle_of_a_huge_text_is_not_read(clean):
    assert clean(" " * 1_000_000 + "Trip to Oslo" + " " * 1_000_000) == ""


@pytest.mark.parametrize("clean", [clean_title, clean_model_title, derive_title])
@pytest.mark.parametrize(
    "unit",
    ["a ", "<think>", "</think>", "<think ", "<a_b>", " \u200b", "\u0301\x00", "🇳", '{"', "*"],
    ids=ascii,
)
def test_a_huge_text_is_never_copied(clean, unit):
    text = "x" + unit * (5_000_000 // len(unit))
    tracemalloc.start()
    try:
        assert len(clean(text).encode()) <= 1000
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


PIECES = [
    *["<think>", "</think>", "<think", "</", "<", ">", "think", " ", "\n", "a", "word ", "…"],
    *["\u200d", "\u200c", "\u200b", "\u0301", "\ufe0f", "\x00", "\ud83d", "\u202e", "\u0600"],
    *["👩", "🏽", "🇳", "🏴", "\U000e0067", FAMILY, "\u1100", "क्", "é", '"', "**", "Title:", "{"],
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60).map("".join)


@pytest.mark.parametrize("clean", [clean_title, clean_model_title, derive_title])
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(text=texts, max_length=st.sampled_from([2, 5, 20, 60]))
def test_every_title_is_bounded_plain_and_stable(clean, text, max_length):
    title = clean(text, max_length)
    assert clean_title(title, max_length) == title
    assert len(regex.findall(r"\X", title)) <= max_length
    assert len(title.encode()) <= 1000
    assert title == " ".join(title.split())
    assert not regex.search(r"[\p{Cc}\p{Bidi_Control}]|<think>.*</think>", title)
