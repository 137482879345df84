"""What the scripted models say, and the conversations that the demo starts with."""

from collections.abc import Iterator
from typing import NamedTuple


class Topic(NamedTuple):
    user: str
    graph: str
    question: str
    answer: str
    title: str
    folder: str | None = None
    # No one waits for its answer, so it is unread.
    in_background: bool = False


TOPICS = (
    Topic(
        "alice",
        "agent",
        "My bike chain keeps skipping when I climb. What should I check?",
        "Start with the chain: if twelve links are longer than 12⅛ inches, it is worn. "
        "Then look for hooked teeth on the cassette, and check the cable tension.",
        "Fixing a skipping bike chain",
    ),
    Topic(
        "alice",
        "agent",
        "怎么给猫剪指甲",
        "趁猫放松时轻按肉垫，露出指甲，只剪透明的尖端，避开粉红色的血线。剪完给点零食。",
        "给猫剪指甲的方法",
    ),
    Topic(
        "alice",
        "planner",
        "Help me get ready to move house at the end of next month",
        "1. This week: book the van.\n2. Two weeks before: pack what you rarely use.\n"
        "3. One week before: change your address.\n4. On the day: read the meters.",
        "Moving house checklist",
        folder="Home",
    ),
    Topic(
        "alice",
        "agent",
        "When do I need to start if I want fresh sourdough on Sunday morning?",
        "Feed the starter on Friday night. Mix on Saturday morning, shape in the afternoon, "
        "and leave the loaf in the fridge overnight. Bake it cold on Sunday.",
        "Sourdough timing for Sunday",
        in_background=True,
    ),
    Topic(
        "alice",
        "planner",
        "I have two days in Oslo in May and I like walking. What should I do?",
        "Saturday: the Opera House roof, the Munch museum, then up the river to Grünerløkka.\n\n"
        "Sunday: Vigeland Park in the morning, and a ferry to the islands after lunch.",
        "A weekend on foot in Oslo",
        folder="Travel",
    ),
    Topic(
        "alice",
        "agent",
        "Email the landlord about the tap",
        "",  # Asking for an email makes the agent call its tool instead.
        "Tap repair email",
        folder="Home",
    ),
    Topic(
        "bob",
        "agent",
        "Is a tunnel tent or a dome tent better for windy campsites?",
        "A tunnel gives more room for its weight, but must be pitched end-on to the wind. "
        "A dome stands by itself and copes better when the wind turns.",
        "Tunnel or dome tent",
    ),
    Topic(
        "bob",
        "planner",
        "I want to be able to run five kilometres in eight weeks",
        "Go out three times a week. Begin with one minute of running and two of walking, "
        "and lengthen the running each week. Keep a pace at which you can talk.",
        "Eight weeks to 5 km",
    ),
)
USERS = tuple(dict.fromkeys(topic.user for topic in TOPICS))

LONG_CHAT_TITLE = "2,000 messages of sums"
LONG_CHAT_TURNS = 1000


def long_chat() -> Iterator[tuple[str, str]]:
    """Questions and answers, with one aside far back for a search to find."""
    for turn in range(LONG_CHAT_TURNS):
        a, b = turn // 25 + 2, turn % 25 + 2
        if turn == LONG_CHAT_TURNS // 4:
            yield ASIDE
        else:
            yield f"What is {a} × {b}?", f"{a} × {b} is {a * b}."


ASIDE = (
    "A break from sums. Where is the nearest lighthouse to Oslo?",
    "Dyna lighthouse stands on a reef just off Bygdøy. The ferries pass it.",
)
STORY_QUESTION = "Tell me a long story"
STORY = (
    "This takes a while, so try things: go back to the list and watch the chat turn unread, "
    "reload the page, or press Stop.\n\n"
    "A ferryman once kept a notebook of everything that his passengers left behind. There were "
    "gloves, mostly, and umbrellas, and once a cello. He wrote down the day, the seat and the "
    "weather, and he put each thing on a shelf in the shed by the landing.\n\n"
    "In thirty years nobody came for any of it. Then one wet morning a woman asked whether he had "
    "ever found a red mitten, a child's, a very long time ago. He asked what the weather had been. "
    "Snow, she said. He turned back through eleven notebooks, went into the shed, and came out "
    "with it. She took the other one from her pocket, and they crossed the river without a word."
)
STOCK_ANSWER = (
    "I am a scripted stand-in, so I cannot answer that. The rest is real: this text streams "
    "from a LangGraph Runtime through the proxy, and the chat gets its title in the background.\n\n"
    "Ask the Assistant to send an email to see a run pause for approval, or start the demo "
    "with --model to talk to a real model."
)
APPROVED_ANSWER = "Done. This being a demo, the email went nowhere."
REJECTED_ANSWER = "All right, I have not sent it."
