import pytest

from threadgate_contracts import keys
from threadgate_contracts.precedence import has_own_title, shown_title, stored_title

DERIVED = {keys.DERIVED_TITLE: "Derived"}
MODEL = {**DERIVED, keys.MODEL_TITLE: "Model"}
MANUAL = {**MODEL, keys.MANUAL_TITLE: "Manual"}


def state(source):
    return {"title": "State", "title_source": source}


@pytest.mark.parametrize(
    ("metadata", "values", "shown", "belongs_in_state"),
    [
        (MANUAL, state("manual"), ("Manual", "manual"), True),
        (MANUAL, {"title": "State"}, ("Manual", "manual"), True),
        (MODEL, state("manual"), ("State", "manual"), False),
        (MODEL, {"title": "State"}, ("State", "auto"), False),
        (MODEL, state("imported"), ("State", "auto"), False),
        (MODEL, state(["junk"]), ("State", "auto"), False),
        (MODEL, state("auto"), ("Model", "auto"), True),
        (MODEL, state("default"), ("Model", "auto"), True),
        (DERIVED, state("auto"), ("State", "auto"), False),
        (DERIVED, state("default"), ("State", "default"), False),
        (DERIVED, {}, ("Derived", "default"), False),
        ({}, {}, None, False),
    ],
)
def test_order(metadata, values, shown, belongs_in_state):
    assert shown_title(metadata, values) == shown
    assert stored_title(metadata, values) == (shown if belongs_in_state else None)


@pytest.mark.parametrize("unusable", [None, "", " \u200b", "<think>hm</think>", 7, ["a"], {"a": 1}])
def test_skips_unusable_candidates(unusable):
    metadata = {**DERIVED, keys.MANUAL_TITLE: unusable, keys.MODEL_TITLE: unusable}
    values = {"title": unusable, "title_source": "manual"}
    assert shown_title(metadata, values) == ("Derived", "default")
    assert not has_own_title(values)


def test_cleans_the_winner():
    assert shown_title({}, {"title": " Trip\nto Oslo"}, 5) == ("Trip…", "auto")


@pytest.mark.parametrize(
    ("source", "own"), [(None, True), ("manual", True), ("auto", False), ("default", False)]
)
def test_own_title(source, own):
    assert has_own_title(state(source)) is own


@pytest.mark.parametrize(
    ("metadata", "source", "shown"),
    [
        (MODEL, "manual", ("Model", "auto")),
        (DERIVED, "manual", ("Derived", "default")),
        ({**DERIVED, keys.MANUAL_TITLE: None}, "manual", ("Derived", "default")),
        (MANUAL, "manual", ("Manual", "manual")),
        (MODEL, None, ("State", "auto")),
        (DERIVED, "auto", ("State", "auto")),
    ],
)
def test_a_reset_gives_up_only_a_manual_title_in_state(metadata, source, shown):
    metadata = {**metadata, keys.TITLE_RESET: True}
    assert shown_title(metadata, state(source)) == shown
    is_stored = shown[0] in ("Model", "Manual")
    assert stored_title(metadata, state(source)) == (shown if is_stored else None)


def test_a_title_that_was_given_up_does_not_keep_the_model_away():
    assert not has_own_title(state("manual"), {keys.TITLE_RESET: True})
    assert has_own_title(state("manual"), {keys.TITLE_RESET: None})


@pytest.mark.parametrize(
    ("source", "shown"), [(None, "Derived"), ("auto", "Derived"), ("manual", "<think>hm")]
)
def test_only_a_person_keeps_an_unclosed_reasoning_tag(source, shown):
    assert shown_title(DERIVED, {"title": "<think>hm", "title_source": source}).text == shown
