"""Which part of a first message becomes its title."""

import random

import pytest

from threadgate_contracts.messages import current_excerpt, derive_title, has_topic, is_placeholder
from threadgate_contracts.rules import clean_title

CODE = "def join(xs):\n    out = []\n    for x in xs:\n        out = out + [x]\n    return out\n"
LOG = "2031-05-01T10:00:01Z INFO starting\n2031-05-01T10:00:09Z WARN query took 8s\n"


@pytest.mark.parametrize(
    "text",
    [
        *["Can you please fix my tap?", "Hi! How do I boil an egg?", "write a poem.", "x = 1"],
        *["You are a chef. Suggest a dinner.", "怎么给猫剪指甲", "/plan three days", "Wait…"],
    ],
)
def test_a_short_plain_message_stays_as_it_is(text):
    assert derive_title(text) == text


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (
            "Hi there! Hope you're doing well. I was wondering if you could size a heat pump",
            "Size a heat pump",
        ),
        (
            "Sorry to bother you, this might be a silly question but how do I descale a kettle?",
            "How do I descale a kettle?",
        ),
        (
            "Hallo zusammen, ich hoffe, es geht euch gut! Kannst du mir eine Wärmepumpe empfehlen?",
            "Eine Wärmepumpe empfehlen?",
        ),
        (
            "Здравствуйте! Надеюсь, у вас всё хорошо. Подскажите, как выбрать тепловой насос?",
            "Как выбрать тепловой насос?",
        ),
        (
            "You are an expert editor with twenty years in publishing. Shorten my cover letter.",
            "Shorten my cover letter",
        ),
        (
            "Act as a senior adviser with deep knowledge of tax and explain the marriage allowance",
            "Explain the marriage allowance",
        ),
        (
            "Eres un editor experto con años de experiencia. Acorta mi carta de presentación.",
            "Acorta mi carta de presentación",
        ),
        ("你是一位" + "非常" * 30 + "资深的编辑。请帮我缩短我的求职信。", "缩短我的求职信"),
        (
            "I have lived in this flat since last spring and love it. How do I bleed a radiator?",
            "How do I bleed a radiator?",
        ),
        (
            "Can you please write me a python script that converts shapefiles to GeoJSON files",
            "Python script that converts shapefiles to GeoJSON files",
        ),
        (
            "Hey, thanks for the help yesterday, it worked well. Today I need to pack for Iceland.",
            "Pack for Iceland",
        ),
        (
            "Cześć! Mam nadzieję, że wszystko u ciebie w porządku. Chciałbym dobrać pompę ciepła",
            "Dobrać pompę ciepła",
        ),
        (
            "Du är en erfaren redaktör med tjugo år i branschen. Korta ner mitt personliga brev.",
            "Korta ner mitt personliga brev",
        ),
        (
            "Agisci come un regista con molti premi alle spalle e converti il racconto in un film",
            "Converti il racconto in un film",
        ),
        (
            "Hello there, everyone! Could you please review Notes from the\nUnderground",
            "Review Notes from the Underground",
        ),
        (
            "We moved last spring. The garden is lovely. We are happy. Suggest a quiet cellar fan.",
            "Suggest a quiet cellar fan",
        ),
        (
            "Напиши подробную и интересную статью на тему зимовки пчёл в неотапливаемом сарае",
            "Зимовки пчёл в неотапливаемом сарае",
        ),
    ],
)
def test_takes_what_is_asked(text, title):
    assert derive_title(text) == title


@pytest.mark.parametrize(
    "pasted",
    [
        f"```python\n{CODE}```\n",
        f"```python\n{CODE}\n",
        "```x = 1``` ",
        CODE,
        CODE * 100,
        LOG,
        LOG.replace("\n", ". "),
        "Loading model weights from disk\n[1/3] done\nStarting the worker pool now\n",
        "![shot](https://files.example.com/u/1.png)\n",
        '![shot](https://files.example.com/u/1_(2).png "A shot")\n',
        "select a from orders o\njoin users u on u.id = o.user\nwhere total > 1\n",
        "npm ERR! code ERESOLVE\nnpm ERR! unable to resolve the dependency tree\n",
    ],
    ids=lambda pasted: f"{pasted[:12]!r}-{len(pasted)}",
)
def test_passes_over_what_was_pasted(pasted):
    assert derive_title(f"{pasted}Why is this slow?") == "Why is this slow?"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (
            "My cat has been sneezing for three days and is off her food. What should I do?",
            "What should I do? My cat has been sneezing for three days…",
        ),
        (
            "Summarise this:\n\nThe launch moves to autumn. Why is the audit late? Who knows.",
            "Summarise this: The launch moves to autumn",
        ),
        (
            "Fix this:\n```\nTraceback (most recent call last):\nKeyError: 'user_id'\n```",
            "Fix this: KeyError: 'user_id'",
        ),
        (f"Here is my Flask login view:\n{CODE}Why?", "Why? Here is my Flask login view"),
        (f"{CODE}\nPlease fix this code", "Fix this code: join"),
        (
            "Наш старый холодильник громко гудит по ночам. "
            "Можно ли как-нибудь починить его без мастера?",
            "Наш старый холодильник громко гудит по ночам",
        ),
        (
            "A ferry carries cars across the fjord. Each ferry trip takes twelve cars. "
            "Calculate the smallest number of crossings needed by noon.",
            "A ferry carries cars across the fjord",
        ),
    ],
)
def test_a_vague_request_takes_its_subject(text, title):
    assert derive_title(text) == title


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (
            "Trust funds versus wills for leaving a house to children who live abroad",
            "Trust funds versus wills for leaving a house to children…",
        ),
        (
            "My name is misspelled on my passport and my flight leaves on Tuesday",
            "My name is misspelled on my passport and my flight leaves…",
        ),
        ("import os\nimport sys\nmain(sys.argv)", "main(sys.argv)"),
        ('Traceback (most recent call last):\n  File "a.py"\nOSError: full', "OSError: full"),
        (
            "You are a patient tutor of Norwegian grammar and its many small exceptions.",
            "Patient tutor of Norwegian grammar and its many small…",
        ),
    ],
)
def test_with_no_request_the_most_telling_line(text, title):
    assert derive_title(text) == title


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (
            "What do you think is the best layout for a narrow galley kitchen with one window",
            "Layout for a narrow galley kitchen with one window",
        ),
        (
            "How to calculate the DC resistance of a long copper cable in winter",
            "DC resistance of a long copper cable in winter",
        ),
        (
            "Size a pump (the quiet kind that my neighbour once had) for a shallow koi pond",
            "Size a pump for a shallow koi pond",
        ),
        (
            "Escribe un poema corto sobre los faros abandonados de Galicia",
            "Poema corto sobre los faros abandonados de Galicia",
        ),
    ],
)
def test_words_that_name_nothing_go_before_the_end_does(text, title):
    assert derive_title(text) == title


@pytest.mark.parametrize(
    ("text", "term"),
    [
        (
            "Convert it to Rust without using any other libraries.\n```\n"
            "spline = fit(points)\nspline.smooth()\nplot(spline)\nsave(spline)\n```",
            "spline",
        ),
        (
            "Перепиши этот текст более понятным языком. Это началось давно. "
            "Пчеловодство требует сил. В пчеловодстве важен опыт. Я люблю пчеловодство.",
            "Пчеловодство",
        ),
    ],
)
def test_a_title_gains_the_term_that_the_message_keeps_naming(text, term):
    title = derive_title(text)
    assert title.startswith(text[:16])
    assert title.endswith(term)


def test_a_role_gives_no_term():
    role = "You are a publishing veteran who knows publishing contracts and publishing law."
    assert derive_title(f"{role} Shorten my cover letter.") == "Shorten my cover letter"


def test_a_password_that_recurs_is_no_term():
    text = "Speed up my login\n```\n{}=Marmalade\nlogin(Marmalade)\nretry(Marmalade)\n```"
    assert derive_title(text.format("nickname")).endswith("Marmalade")
    assert "Marmalade" not in derive_title(text.format("password"))


def test_any_mix_of_phrases_gives_a_clean_title_and_a_placeholder_shows_as_one():
    pieces = ["hi", "Hello, ", "please ", "can you ", "you are a ", "Fix this:", "```", "\n", "? "]
    pieces += [
        ". ",
        "İ",
        "猫",
        "。",
        "\u200b",
        "x = 1",
        "write a ",
        "the following: ",
        "# ",
        "so, ",
    ]
    draw = random.Random(3)
    for _ in range(1000):
        text = "".join(draw.choices(pieces, k=draw.choice([1, 2, 3, 8, 30])))
        title = derive_title(text)
        assert clean_title(title) == title
        assert is_placeholder(title) is not has_topic(text), text
        assert (current_excerpt(text) is not None) is has_topic(text)
