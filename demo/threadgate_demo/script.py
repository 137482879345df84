"""What the scripted models say, and the conversations that the demo starts with."""

from typing import NamedTuple


class Topic(NamedTuple):
    user: str
    graph: str
    question: str
    answer: str
    title: str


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
    ),
    Topic(
        "alice",
        "agent",
        "When do I need to start if I want fresh sourdough on Sunday morning?",
        "Feed the starter on Friday night. Mix on Saturday morning, shape in the afternoon, "
        "and leave the loaf in the fridge overnight. Bake it cold on Sunday.",
        "Sourdough timing for Sunday",
    ),
    Topic(
        "alice",
        "planner",
        "I have two days in Oslo in May and I like walking. What should I do?",
        "Saturday: the Opera House roof, the Munch museum, then up the river to Grünerløkka.\n\n"
        "Sunday: Vigeland Park in the morning, and a ferry to the islands after lunch.",
        "A weekend on foot in Oslo",
    ),
    Topic(
        "alice",
        "agent",
        "Email the landlord about the tap",
        "",  # Asking for an email makes the agent call its tool instead.
        "Tap repair email",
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

STOCK_ANSWER = (
    "I am a scripted stand-in, so I cannot answer that. The rest is real: this text streams "
    "from a LangGraph Runtime through the proxy, and the chat gets its title in the background.\n\n"
    "Ask the Assistant to send an email to see a run pause for approval, or start the demo "
    "with --model to talk to a real model."
)
APPROVED_ANSWER = "Done. This being a demo, the email went nowhere."
REJECTED_ANSWER = "All right, I have not sent it."
