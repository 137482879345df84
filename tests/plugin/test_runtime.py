"""The plugin inside a real Runtime, with its detector of blocking calls on."""

import shutil
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.plugin.graphs import title
from threadgate_contracts import keys
from threadgate_demo.servers import runtime_server

pytestmark = pytest.mark.xdist_group("plugin-runtime")

QUESTION = {"messages": [{"role": "user", "content": "Compare tents"}]}
APP = """
import time

import langchain.chat_models
from langchain.agents import create_agent

from graphs import Scripted, Streaming, chat
from threadgate_plugin import TitleMiddleware, title_graph, title_node


def load_slowly(name):
    time.sleep(0.01)  # the detector refuses this on the loop
    return Scripted(reply=name)


langchain.chat_models.init_chat_model = load_slowly
model = Streaming(reply="Tents\\nZEBRA")
node = chat(title_node(model)).compile()
agent = create_agent(Streaming(reply="Take the lighter one"), middleware=[TitleMiddleware(model)])
threadgate_titler = title_graph("Loaded by name")
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copy(Path(__file__).with_name("graphs.py"), folder)
    (folder / "app.py").write_text(APP)
    graphs = {name: f"./app.py:{name}" for name in ("node", "agent", keys.TITLER_GRAPH)}
    with (
        runtime_server(folder, {"graphs": graphs}) as server,
        get_sync_client(url=server.url, api_key=None) as client,
    ):
        yield client


@pytest.mark.parametrize("graph", ["node", "agent"])
def test_the_proxy_can_find_both_channels_and_a_last_node(client, graph):
    assistant = client.assistants.search(graph_id=graph)[0]["assistant_id"]
    channels = client.assistants.get_schemas(assistant)["state_schema"]["properties"]
    assert {"title", "title_source"} <= set(channels)
    edges = client.assistants.get_graph(assistant)["edges"]
    ours = [e for e in edges if "title" in e["source"].lower()]
    assert [(e["target"], bool(e.get("conditional"))) for e in ours] == [("__end__", False)]


@pytest.mark.parametrize("graph", ["node", "agent"])
def test_an_inline_title_is_stored_and_its_tokens_are_not_streamed(client, graph):
    thread = client.threads.create()["thread_id"]
    modes = ["messages", "messages-tuple", "events", "updates", "values", "debug"]
    parts = client.runs.stream(
        thread, graph, input=QUESTION, stream_mode=modes, stream_subgraphs=True
    )
    stream = str(list(parts))
    assert "Take the lighter one" in stream
    assert "ZEBRA" not in stream
    assert title(client.threads.get(thread)["values"]) == ("Tents", "auto")


def test_the_second_protocol_streams_no_title_token(client):
    with client.threads.stream(assistant_id="agent") as thread:
        thread.run.start(input=QUESTION)
        texts = ["".join(message.text) for message in thread.messages]
        assert title(thread.output) == ("Tents", "auto")
    assert texts == ["Take the lighter one"]


def test_a_title_in_the_runs_config_reaches_state(client):
    config = {"metadata": {keys.MANUAL_TITLE: "Named"}}
    values = client.runs.wait(None, "agent", input=QUESTION, config=config)
    assert title(values) == ("Named", "manual")


def test_the_titler_loads_its_model_off_the_loop(client):
    request = {"question": "Compare tents", "answer": "", "max_length": 60, "timeout": 30}
    output = client.runs.wait(None, keys.TITLER_GRAPH, input=request)
    assert (output["title"], output["error"]) == ("Loaded by name", None)
