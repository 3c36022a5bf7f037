import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flipwatch.model.transcript import Usage
from tests.support.wires import WIRES, Client, post, serving

SPENT = {"input": 1, "cache_read": 20, "cache_write": 300, "output": 4000, "reasoning": 50000}
ON_THE_WIRE = {
    "anthropic": {
        "input_tokens": 1,
        "cache_read_input_tokens": 20,
        "cache_creation_input_tokens": 300,
        "output_tokens": 54000,
    },
    "openai-responses": {
        "input_tokens": 321,
        "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 300},
        "output_tokens": 54000,
        "output_tokens_details": {"reasoning_tokens": 50000},
        "total_tokens": 54321,
    },
    "openai-chat": {
        "prompt_tokens": 321,
        "prompt_tokens_details": {"cached_tokens": 20},
        "completion_tokens": 54000,
        "completion_tokens_details": {"reasoning_tokens": 50000},
        "total_tokens": 54321,
    },
    "gemini": {
        "promptTokenCount": 321,
        "cachedContentTokenCount": 20,
        "candidatesTokenCount": 4000,
        "thoughtsTokenCount": 50000,
        "totalTokenCount": 54321,
    },
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("wire", WIRES)
def test_a_script_plays_and_is_recorded(wire, stream):
    with serving([{"shell": "ls", "usage": SPENT}, {"say": "Héllo\n"}]) as (model, port):
        client = Client(port, wire, stream=stream)
        assert client.ask() == ("Bash", {"command": "ls"})
        assert client.usage == ON_THE_WIRE[wire]
        assert [client.ask(), client.ask()] == ["Héllo\n", "Done."]
    first, second, _ = model.requests
    assert (first.wire, first.sender, first.model, first.system) == (
        wire,
        "main",
        "m1",
        "Be brief.",
    )
    assert [(tool.name, tool.kind) for tool in first.tools] == [
        ("Bash", "shell"),
        ("Agent", "spawn"),
    ]
    assert first.usage.total == 54321
    assert second.usage == Usage(input=1000, cache_read=200, output=40)
    assert model.error is None


@pytest.mark.parametrize("wire", WIRES)
def test_a_fault_lasts_for_its_times_or_for_ever(wire):
    script = [{"fault": {"status": 429, "times": 2}}, {"say": "Hi."}, {"fault": {"status": 401}}]
    with serving(script) as (model, port):
        client = Client(port, wire)
        answers = [client.ask(), client.retry(), client.retry(), client.ask(), client.retry()]
    assert answers == [429, 429, "Hi.", 401, 401]
    assert [request.status for request in model.requests] == [429, 429, 200, 401, 401]
    assert model.requests[0].usage is None


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("/v1/messages/count_tokens", "input_tokens"),
        ("/v1/responses/input_tokens", "input_tokens"),
        ("/v1beta/models/m1:countTokens", "totalTokens"),
    ],
)
def test_counting_tokens_takes_no_step(path, key):
    with serving([{"say": "First."}]) as (model, port):
        assert json.loads(post(port, path, {})[1]) == {key: 1000}
        assert Client(port).ask() == "First."
    assert [request.sender for request in model.requests] == ["side", "main"]


PICTURE = {"inlineData": {"mimeType": "image/png", "data": "AA=="}}
RESULT = {"type": "tool_result", "content": [{"type": "image"}]}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"messages": [{"role": "user", "content": [{"type": "image"}, RESULT]}]}),
        (
            "/v1/responses",
            {
                "input": [
                    {"role": "user", "content": [{"type": "input_image"}]},
                    {"type": "function_call_output", "output": [{"type": "input_image"}]},
                ]
            },
        ),
        (
            "/v1/chat/completions",
            {"messages": [{"role": "user", "content": [{"type": "image_url"}] * 2}]},
        ),
        (
            "/v1beta/models/m1:generateContent",
            {"contents": [{"parts": [PICTURE, {"functionResponse": {"parts": [PICTURE]}}]}]},
        ),
    ],
)
def test_images_are_counted_in_prompts_and_tool_results(path, body):
    with serving([]) as (model, port):
        post(port, path, body)
    assert model.requests[0].images == 2


KEYS = st.sampled_from(
    "messages input contents tools role content parts type name text function parameters "  # noqa: SIM905
    "input_schema properties tool_choice model system functionDeclarations".split()
)
JSON = st.recursive(
    st.none() | st.integers() | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)
PATHS = ["/v1/messages", "/v1/responses", "/v1/chat/completions", "/models/m:generateContent"]


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(st.sampled_from(PATHS), JSON, JSON)
def test_any_json_is_answered_or_is_an_error(path, turns, tools):
    with serving([{"shell": "ls"}]) as (model, port):
        body = {"messages": turns, "input": turns, "contents": turns, "tools": tools}
        status, _ = post(port, path, body)
    assert (status, model.error and model.error.kind) in [(200, None), (400, "unreadable")]
