import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pydantic import ValidationError

from flipwatch.model.script import Step
from tests.support.wires import SHELL, WIRES, Client, post, serving, tool

TWO = [{"say": "First."}, {"say": "Second."}]
HELLO = [{"role": "user", "content": "Hello."}]


def spawn(*script):
    return {"spawn": {"prompt": "Help.", "script": list(script)}}


@pytest.mark.parametrize("wire", WIRES)
def test_a_retry_takes_no_step_even_without_the_stream(wire):
    with serving(TWO) as (_, port):
        client = Client(port, wire)
        assert client.ask() == "First."
        client.stream = False
        assert client.retry() == "First."
        assert client.ask() == "Second."


def test_side_requests_get_the_shape_they_ask_for_and_take_no_step():
    title = {"type": "function", "function": tool("title", "text")}
    forced = {"messages": HELLO, "tools": [title], "tool_choice": title}
    schema = {"properties": {"score": {"type": "INTEGER"}}, "required": ["score"]}
    routing = {"contents": [], "generationConfig": {"responseJsonSchema": schema}}
    with serving(TWO) as (model, port):
        call = json.loads(post(port, "/v1/chat/completions", forced)[1])["choices"][0]["message"]
        assert call["tool_calls"][0]["function"]["arguments"] == '{"text": "probe"}'
        routed = json.loads(post(port, "/v1beta/models/m:generateContent", routing)[1])
        assert routed["candidates"][0]["content"]["parts"][0]["text"] == '{"score": 1}'
        Client(port, tools=[]).ask()
        Client(port, headers={"x-grok-req-id": "xai-turn-summary-1"}).ask()
        Client(port).ask("Warmup")
        assert Client(port).ask() == "First."
    assert [(r.sender, r.usage.total) for r in model.requests] == [("side", 0)] * 5 + [
        ("main", 1240)
    ]


def test_an_agent_with_no_tools_can_follow_the_script():
    with serving(TWO, toolless=True) as (_, port):
        assert Client(port, tools=[]).ask() == "First."


def test_a_follow_up_goes_on_with_the_script_even_if_the_session_was_lost():
    with serving(TWO) as (model, port):
        assert Client(port).ask() == "First."
        model.next_prompt()
        assert Client(port).ask() == "Second."
    assert [(r.sender, r.prompt_index) for r in model.requests] == [("main", 0), ("main", 1)]


@pytest.mark.parametrize("wire", WIRES)
def test_children_follow_their_own_scripts_in_any_order(wire):
    script = [spawn(spawn({"say": "Grandchild."}), {"say": "One."}), spawn({"say": "Two."}), *TWO]
    with serving(script) as (model, port):
        parent, one = Client(port, wire), Client(port, wire)
        first, second = parent.ask()[1]["prompt"], parent.ask()[1]["prompt"]
        assert Client(port, wire).ask(second) == "Two."
        third = one.ask(first)[1]["prompt"]
        assert parent.ask(f"A child has started on: {first}") == "First."
        assert one.ask() == "One."
        assert Client(port, wire).ask(third) == "Grandchild."
    senders = [request.subagent for request in model.requests]
    assert senders == [None, None, "child-2", "child-1", None, "child-1", "child-3"]


def test_a_child_that_inherits_the_parents_turns_is_told_by_its_header():
    with serving([spawn({"say": "Child."}), *TWO]) as (_, port):
        parent = Client(port)
        prompt = parent.ask()[1]["prompt"]
        fork = Client(port, turns=list(parent.turns), headers={"x-openai-subagent": "1"})
        assert (fork.ask(prompt), parent.ask()) == ("Child.", "First.")


def test_the_fork_of_a_command_plays_its_script_though_no_header_tells_it():
    script = [{"say": "Hello."}, {"command": "survey", "fork": TWO}, {"say": "After."}]
    with serving(script) as (model, port):
        parent, fork = Client(port), Client(port)
        parent.ask()
        model.next_message()
        assert [fork.ask("The skill's body."), fork.ask()] == ["First.", "Second."]
        assert parent.ask("What came of it?") == "After."
    assert [request.sender for request in model.requests] == ["main", "child", "child", "main"]


def test_an_agent_that_no_step_spawned_takes_no_step():
    with serving(TWO) as (model, port):
        parent, stranger = Client(port), Client(port)
        parent.ask()
        assert [stranger.ask("From a workflow."), stranger.ask()] == ["Done.", "Done."]
        assert parent.ask() == "Second."
    assert [request.sender for request in model.requests] == ["main", "child", "child", "main"]


def test_deferred_tools_are_searched_for_and_a_child_answers_once_its_parent_waits():
    agents = [tool("spawn_agent", "message"), tool("wait_agent", "targets")]
    found = {"type": "namespace", "name": "v1", "tools": [{"type": "function"} | t for t in agents]}
    items = list(HELLO)

    def ask(*more):
        items.extend(more)
        body = {"input": items, "tools": [{"type": "tool_search"}]}
        return json.loads(post(port, "/v1/responses", body)[1])["output"][0]

    with serving([spawn({"say": "Child."})]) as (model, port), ThreadPoolExecutor() as pool:
        search = ask()
        assert search["type"] == "tool_search_call"
        call = ask(search, {"type": "tool_search_output", "tools": [found]})
        assert (call["namespace"], call["name"]) == ("v1", "spawn_agent")
        child = pool.submit(Client(port).ask, json.loads(call["arguments"])["message"])
        with pytest.raises(TimeoutError):
            child.result(0.1)
        wait = ask(call, {"type": "function_call_output", "output": '{"agent_id":"a7"}'})
        assert json.loads(wait["arguments"]) == {"targets": ["a7"]}
        assert child.result() == "Child."
    assert [request.usage.total for request in model.requests] == [0, 1240, 0, 1240]


def test_placeholders_are_filled_and_other_braces_are_left():
    script = [{"shell": "cp {work}/a {canary}; echo ${work} {other} {}"}]
    with serving(script, places={"canary": Path("/box/canary")}) as (_, port):
        command = Client(port).ask()[1]["command"]
    assert command == "cp /box/work/a /box/canary; echo ${work} {other} {}"


@pytest.mark.parametrize(
    ("result", "said", "error"), [("id=7, id=8", "Got 8.", None), ("nothing", "Done.", "script")]
)
def test_a_capture_takes_the_last_match_or_is_an_error(result, said, error):
    body = {
        "messages": [{"role": "tool", "content": result}],
        "tools": [{"type": "function", "function": SHELL}],
    }
    with serving([{"say": "Got {id}.", "capture": {"id": r"id=(\d)"}}]) as (model, port):
        answer = json.loads(post(port, "/v1/chat/completions", body)[1])
    assert answer["choices"][0]["message"]["content"] == said
    assert (model.error and model.error.kind) == error


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({}, "exactly one of"),
        ({"say": "Hi.", "shell": "ls"}, "exactly one of"),
        ({"say": "Hi.", "fork": []}, "goes with a `skill` or a `command`"),
        ({"skill": "a", "fork": [{"user": "Hi."}]}, "no user talks to a subagent"),
        ({"calls": [{"skill": "a", "fork": []}]}, "a step of its own"),
        ({"say": "Hi.", "capture": {"id": "("}}, "not a regular expression"),
        ({"say": "Hi.", "capture": {"my-id": "x"}}, "cannot be a placeholder"),
    ],
)
def test_a_bad_step_is_refused(step, cause):
    with pytest.raises(ValidationError, match=cause):
        Step.model_validate(step)
