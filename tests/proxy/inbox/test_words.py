"""The words of a text, the terms that the index keeps of them, and snippets."""

from collections import defaultdict
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadgate_proxy.model import postings, words
from threadgate_proxy.model.matching import plain

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
SPACED = [
    *("Tromsø", "café", "cafe\u0301s", "STRASSE", "Straße", "İstanbul", "ﬁnal", "Ｆｕｌｌ", "v2"),
    *("Москва", "ΟΔΥΣΣΕΥΣ", "مَدْرَسَة", "שָׁלוֹם", "हिन्दी", "한국어를", "٤٢", "internationalization"),
]
UNSPACED = ["東京都の天気", "コーヒー", "北京大学", "ภาษาไทย", "ｶﾞｲﾄﾞ"]
GAPS = [" ", ", ", " — ", "\n", "/", " (", "。", " 👩‍👩‍👧 ", "_", " " + "filler " * 30]
texts = st.lists(
    st.tuples(st.sampled_from(SPACED + UNSPACED), st.sampled_from(GAPS)), min_size=1, max_size=30
)


def text_of(content):
    return words.text_of({"type": "human", "content": content})


def is_candidate(text, query):
    index, pages = postings.Postings(), defaultdict(bytes)
    for piece in postings.pieces_of(plain(text)):
        index.add(7, piece)
    for page, entry in sorted(index.entries()):
        pages[page] += entry
    terms = postings.terms_for_search(words.words_in(query))
    return all(set(term.slots_in(pages[term.page])) == {7} for term in terms)


def snippet_of(text, wanted):
    *_, place = words.steps_to_first(text, plain(text), wanted)
    return words.snippet_of(text, place, wanted)


def marked(content, query):
    """What a search underlines; None if it does not find the message."""
    text, wanted = text_of(content), words.words_in(query)
    if not (is_candidate(text, query) and words.has_all(plain(text), wanted)):
        return None
    snippet, ranges = snippet_of(text, wanted)
    return [snippet[start:end] for start, end in ranges]


@pytest.mark.parametrize(
    ("content", "query", "wanted"),
    [
        ("A week in Tromsø", "TROMSO wee", ["wee", "Tromsø"]),
        ("A week in Tromsø", "romso", None),
        ("A week in Tromsø", "week oslo", None),
        ("Die Straße", "strass", ["Straß"]),
        ("Un cafe\u0301 noir", "café", ["cafe\u0301"]),
        ("👩‍👩‍👧 went to the café", "cafe", ["café"]),
        ("internationalization", "internationalisation", None),
        ("明日の東京都の天気", "京都", ["京都"]),
        ("明日の東京都の天気", "気", ["気"]),
        ("東京と京都", "東京都", None),
        ("请用Python写", "pyth 写", ["Pyth", "写"]),
        ("葛\U000e0100城市", "葛城", ["葛\U000e0100城"]),
        ("ｶﾞｲﾄﾞを読む", "ガイド", ["ｶﾞｲﾄﾞ"]),
        ("ฉันเรียนภาษาไทย", "ภาษา", ["ภาษา"]),
        ("서울에서 만나요", "서울", ["서울"]),
        ("ذهبت إلى مَدْرَسَة", "مدرسة", ["مَدْرَسَة"]),
        ("Donau\u00addampfschiff", "donaudampf", ["Donau\u00addampf"]),
        ("Room ٤٢", "42", ["٤٢"]),
        ("Lunch? 🍕🍕", "🍕", ["🍕", "🍕"]),
        ("call get_user_name()", "user_name", ["user", "name"]),
        ("banana bandana", "ban banana", ["banana", "ban"]),
    ],
)
def test_what_is_found_and_underlined(content, query, wanted):
    assert marked(content, query) == wanted


@seeded
@given(texts, st.data())
def test_any_beginning_of_a_word_finds_its_text_and_is_underlined(pairs, data):
    word = plain(data.draw(st.sampled_from(pairs))[0])
    start = data.draw(st.integers(0, len(word) - 1)) if word in map(plain, UNSPACED) else 0
    query = word[start : data.draw(st.integers(start + 1, len(word)))]

    underlined = marked("".join(word + gap for word, gap in pairs), query)

    assert underlined
    assert all(query in plain(each) for each in underlined)


@seeded
@given(st.text(max_size=400), st.data())
def test_any_text_is_found_by_its_own_words_in_a_short_plain_snippet(content, data):
    text = text_of(f"{content} end")
    word = data.draw(st.sampled_from(words.words_in(text)))
    assert is_candidate(text, word)

    snippet, ranges = snippet_of(text, [word])

    assert snippet.strip("…") in text
    assert len(snippet) <= words.SNIPPET_LENGTH + 2 * len(word) + 2
    assert not any(character < " " for character in snippet)
    edges = [edge for each in ranges for edge in each]
    assert edges == sorted(edges)
    assert 0 <= edges[0] < edges[-1] <= len(snippet)


@pytest.mark.parametrize("word", ["internationalization", "東京都"])
def test_a_word_is_found_where_a_long_text_is_cut_into_pieces(word):
    for before in range(postings.PIECE - len(word), postings.PIECE + 2):
        assert marked(f"{'.' * before}{word}.", word) == [word]


@pytest.mark.parametrize("filler", [normalize("NFD", "한국어를 배워요 "), "ｶﾞｲﾄﾞﾌﾞｯｸを、"])
def test_a_snippet_has_its_word_after_many_characters_that_fold_into_one(filler):
    assert marked(f"{filler * 1000}zebra {filler * 100}", "zebra") == ["zebra"]


def test_a_word_that_is_inside_many_others_takes_few_steps_to_find(monkeypatch):
    steps, is_inside = [], words._is_inside
    monkeypatch.setattr(words, "_is_inside", lambda *each: steps.append(1) or is_inside(*each))
    text = "я" + "a" * 50_000

    assert not words.has_all(f"{text} 東京", ["aa"])
    assert marked(f"{text} 東京aab", "aa") == ["aa"]
    assert len(steps) < 1000


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0e48\u00ad\u0e38", "\u0301\uff9e"])
def test_a_pile_of_marks_is_cut_before_it_is_folded(marks):
    assert text_of(f"a{marks * 20_000} end") == f"a{(marks * 15)[:30]} end"


def test_the_short_cut_for_underlining_takes_only_characters_that_it_folds_rightly():
    for character in filter(words._IS_ONE_FOR_ONE, map(chr, range(0x10000))):
        assert words.folded_words(character.lower()) == words.words_in(character)


def test_only_what_was_said_is_text():
    blocks = [
        {"type": "reasoning", "reasoning": "Hidden"},
        {"type": "text", "text": "<think>Hidden</think>Shown\0here"},
        {"type": "text", "text": "Hidden", "source_type": "text"},
        {"type": "text", "text": f"data:image/png;base64,{'SGlkZGVu' * 500} too"},
    ]
    assert words.text_of({"type": "ai", "content": blocks}) == "Shown here too"
    for other in (
        {"type": "tool"},
        {"type": "system"},
        {"type": "ai", "tool_calls": [{"name": "look_up"}]},
        {"type": "human", "additional_kwargs": {"lc_source": "summarization"}},
    ):
        assert words.text_of({"content": "Hidden", **other}) == ""


@seeded
@given(texts, st.integers(950, 1000))
def test_a_text_folds_in_pieces_as_it_does_whole(pairs, lead):
    text = "x" * lead + "".join(word + gap for word, gap in pairs)
    pieces, folded = map("".join, zip(*words.folded_pieces(text), strict=True))
    assert (pieces, folded) == (text, plain(text))


def test_a_text_that_folds_to_many_times_its_length_is_cut():
    folded = "".join(folded for _, folded in words.folded_pieces("ﷺ" * words.MAX_TEXT))
    assert words.MAX_TEXT < len(folded) <= words.MAX_FOLDED


@pytest.mark.parametrize("filler", ["한국어를 ", "١٢٣ ", "ﷺ", "🇳🇴", "Straße "])
@pytest.mark.parametrize("after", [0, 500])
def test_a_match_far_into_a_text_is_reached_in_short_steps(filler, after, monkeypatch):
    text = f"… {filler * 3000} needle {filler * after}"
    folded, lengths = plain(text), []
    monkeypatch.setattr(words, "plain", lambda part: lengths.append(len(part)) or plain(part))

    for place in words.steps_to_first(text, folded, ["needle"]):  # noqa: B007
        assert sum(lengths) < 4000
        lengths.clear()

    snippet, [(start, end)] = words.snippet_of(text, place, ["needle"])
    assert snippet[start:end] == "needle"
