"""The keys here are made up, and built from parts so that no scanner takes them for real."""

import random
import string

import pytest

from threadgate_contracts.messages import current_excerpt, derive_title, first_excerpt
from threadgate_contracts.redaction import MASK, without_secrets

BODY = "Zq7Lm2Xv9Kd4Rt8W"
KEYS = [
    "sk-proj-" + BODY * 6,
    "sk-" + "abcdefghijklmnopqrstuvwx",
    "sk_live_" + BODY,
    "ghp_" + BODY * 2,
    "AKIA" + BODY.upper(),
    f"eyJ{BODY}.eyJ{BODY * 50}.{BODY}",
    "0a1b2c3d" * 4,
    "0a1b2c3d-0a1b-2c3d-0a1b-2c3d0a1b2c3d",
    f"{BODY}/{BODY}+a==",
    f"-----BEGIN PRIVATE KEY-----\n{BODY * 4}\n{BODY}\n-----END PRIVATE KEY-----",
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:10])
def test_no_part_of_a_key_is_in_a_title_or_an_excerpt(key):
    assert "rejected, why?" in derive_title(f"{key} is rejected, why?")
    parts = {key[n : n + 8] for n in range(len(key) - 7)}
    for before in (0, 11, 78, 195, 298, 1000):
        for after in (0, 48, 298):
            text = f"{'word ' * before}{key} is rejected, why? {'word ' * after}"
            messages = [("user", text), ("ai", text)]
            shown = [derive_title(messages), first_excerpt(messages), current_excerpt(messages)]
            assert not [part for part in parts if part in str(shown)], (before, after)


@pytest.mark.parametrize("key", [*KEYS, f"{BODY}+{BODY}", f"SG.{BODY}Yp3Nb6.{BODY * 3}"], ids=len)
def test_a_key_that_recurs_is_no_key_term(key):
    title = derive_title("Speed up my login\n```\n" + f"login('{key}')\n" * 4 + "```")
    assert title.startswith("Speed up my login")
    assert not [n for n in range(len(key) - 5) if key[n : n + 6] in title]


def test_no_start_of_a_key_shows_where_reading_stops():
    for length in range(40, 130):
        assert BODY[:3] not in derive_title(f"{(BODY * 9)[:length]} " * 20), length


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("my password is hunter2, why", "my password is [secret], why"),
        ('{"password": "correcthorse"}', '{"password": "[secret]"}'),
        ("Пароль: qwerty", "Пароль: [secret]"),
        ("postgres://bob:tiger@db/app", "postgres://bob:[secret]@db/app"),
        ("MAPS_API_KEY=abcd1234efgh fails", "MAPS_API_KEY=[secret] fails"),
        (f"Bearer {BODY}", "Bearer [secret]"),
        (f"密钥ghp_{BODY}无效", "密钥[secret]无效"),
    ],
)
def test_a_secret_is_known_by_what_stands_beside_it(text, masked):
    assert without_secrets(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        *["the password is wrong", "sorted(x, key=len)", "key: C major", "token limit is 128000"],
        *["AbstractSingletonProxyFactoryBean", "getHTTPResponseV2ForUserById", "sk-learn-tutorial"],
        *["src/main/java/com/example/App", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "ASIAN-cooking"],
        *["https://example.com:8080/a", "2031-05-01T10:00:01Z", "Donaudampfschifffahrtskapitän"],
    ],
)
def test_ordinary_words_and_names_stay(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize("marks", ["", "+/", "-_"])
def test_nearly_every_random_key_of_an_unknown_kind_is_found(marks):
    choose = random.Random(1).choices
    keys = ["".join(choose(string.ascii_letters + string.digits + marks, k=32)) for _ in range(500)]
    assert sum(without_secrets(key) == MASK for key in keys) >= 485
