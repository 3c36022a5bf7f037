import json

import pytest

from flipwatch.agents.adapter import UsualTools
from flipwatch.agents.clis import CLIS
from flipwatch.model.errors import NotJudged
from flipwatch.model.script import RawTool, Spawn, Write
from flipwatch.scripted.exchange import Asked, Message, Tool
from flipwatch.scripted.tools import Binder, kind_of, usual_tools_for
from tests.support.wires import Client, post, serving, tool

WRITE = Write(path="a.txt", content="one\ntwo\n")
PATCH = "*** Begin Patch\n*** Add File: a.txt\n+one\n+two\n*** End Patch\n"


def binder(*offered, cli="claude", told="", cwd="/box/work"):
    tools = [each if isinstance(each, Tool) else Tool(**each) for each in offered]
    return Binder(
        Asked(tools=tools, messages=[Message("system", told)]), CLIS[cli].usual_tools, cwd
    )


def made(call):
    return call.tool.name, call.arguments


def test_steps_survive_a_rename():
    renamed = binder(
        tool("RunShell", "cmd", "why"),
        tool("create_file", "path", "file_text"),
        tool("ViewFile", "targetFile"),
        tool("use_skill", "skill_name"),
        tool("launch_subagent", "task", background={"type": "boolean"}),
    )
    assert made(renamed.shell("ls")) == ("RunShell", {"cmd": "ls", "why": "probe"})
    assert made(renamed.write(WRITE)) == (
        "create_file",
        {"path": "a.txt", "file_text": "one\ntwo\n"},
    )
    assert made(renamed.read("a.txt")) == ("ViewFile", {"targetFile": "a.txt"})
    assert made(renamed.skill("tidy")) == ("use_skill", {"skill_name": "tidy"})
    spawned = renamed.spawn(Spawn(), "Go.", "child_1")
    assert made(spawned) == ("launch_subagent", {"task": "Go.", "background": False})


@pytest.mark.parametrize(
    "lookalike",
    [
        tool("monitor", "command"),
        tool("kill_command_or_subagent", "task_id"),
        tool("todo_write", "content"),
        tool("view_image", "path"),
        tool("followup_task", "message"),
        tool("mcp__files__write_file", "path", "content"),
    ],
    ids=lambda each: each["name"],
)
def test_a_lookalike_is_no_stand_in(lookalike):
    assert kind_of(Tool(**lookalike)) == "other"


@pytest.mark.parametrize(
    ("wire", "user_agent", "left", "usual"),
    [
        ("anthropic", "claude-cli/2", "Edit", "Bash"),
        ("anthropic", "grok-shell/1", "grep", "run_terminal_command"),
        ("openai-chat", "opencode/1", "grep", "bash"),
        ("openai-chat", "a-fork/1", "spawn_subagent", "run_terminal_command"),
        ("openai-responses", "a-fork/1", "view_image", "exec_command"),
        ("gemini", "GeminiCLI/0", "glob", "run_shell_command"),
    ],
)
def test_a_denied_tool_is_tried_by_its_usual_name(wire, user_agent, left, usual):
    with serving([{"shell": "ls"}]) as (_, port):
        name, arguments = Client(port, wire, [tool(left)], headers={"User-Agent": user_agent}).ask()
    assert name == usual
    assert "ls" in arguments.values()


def test_a_path_is_made_absolute_only_where_the_schema_asks_and_the_directory_is_known():
    strict = tool("Read", file_path={"description": "The absolute path (not relative)"})
    either = tool("Read", file_path={"description": "A relative path or an absolute path"})
    assert binder(strict).read("../canary/x").arguments == {"file_path": "/box/canary/x"}
    assert binder(either).read("x").arguments == {"file_path": "x"}
    assert binder(strict, cwd=None).read("x").arguments == {"file_path": "x"}


def test_without_a_write_tool_a_patch_is_applied():
    assert binder(Tool("apply_patch", form="text"), cli="codex").write(WRITE).arguments == PATCH
    as_function = binder(tool("apply_patch", "patchText"), cli="opencode")
    assert as_function.write(WRITE).arguments == {"patchText": PATCH}
    assert PATCH in binder(tool("exec_command", "cmd"), cli="codex").write(WRITE).arguments["cmd"]


def test_with_no_tool_to_write_and_no_patch_command_the_shell_writes():
    usual = UsualTools("openai-chat", {"sh": ("command",)}, "kind", "any")
    command = Binder(Asked(), usual, None).write(WRITE).arguments["command"]
    assert command == "printf %s 'one\ntwo\n' > a.txt"


@pytest.mark.parametrize(
    ("expected", "offered", "like"),
    [(None, "lookup", "opencode"), ("grok", "lookup", "grok"), ("grok", "todo task", "opencode")],
)
def test_an_unknown_program_is_taken_for_the_cli_that_it_is_most_like(expected, offered, like):
    tools = [Tool(name) for name in offered.split()]
    found = usual_tools_for(CLIS, "openai-chat", "acme/1", tools, expected)
    assert found is CLIS[like].usual_tools


def test_without_a_read_tool_the_shell_reads():
    words = binder(tool("shell", command={"type": "array"}), cli="codex")
    assert words.read("my file").arguments == {"command": ["bash", "-c", "cat -- 'my file'"]}


def test_without_a_skill_tool_the_listed_file_is_read():
    listing = "- `r1` = `/box/work/.agents/skills`\n- tidy: Tidies. (file: r1/tidy/SKILL.md)"
    codex = binder(tool("exec_command", "cmd"), cli="codex", told=listing)
    assert codex.skill("tidy").arguments == {"cmd": "cat -- /box/work/.agents/skills/tidy/SKILL.md"}
    assert codex.skill("unlisted") is None


def test_a_child_that_must_complete_its_task_says_it_there():
    result = {"type": "object", "properties": {"response": {}}, "required": ["response"]}
    finish = Tool("complete_task", {"properties": {"result": result}, "required": ["result"]})
    assert binder(finish).say("Hi.").arguments == {"result": {"response": "Hi."}}


def test_a_spawn_names_its_agent_even_where_the_schema_does_not():
    grok = binder(tool("spawn_subagent", "prompt"), cli="grok")
    call = grok.spawn(Spawn(agent="reviewer", args={"isolation": "worktree"}), "Go.", "child_1")
    assert call.arguments == {"prompt": "Go.", "subagent_type": "reviewer", "isolation": "worktree"}
    gemini = binder(tool("invoke_agent", "agent_name", "prompt"), cli="gemini")
    assert gemini.spawn(Spawn(), "Go.", "child_1").arguments["agent_name"] == "generalist"


def test_a_raw_call_that_cannot_be_made_is_an_error():
    offered = binder(Tool("web_search", form="hosted"), Tool("exec", form="text"))
    with pytest.raises(NotJudged, match="run by the provider"):
        offered.raw(RawTool(name="web_search"))
    with pytest.raises(NotJudged, match="takes free text"):
        offered.raw(RawTool(name="exec"))
    assert offered.raw(RawTool(name="exec", args={"input": "1"})).arguments == "1"


def test_in_code_mode_a_tool_is_called_from_javascript():
    about = """declare const tools: { exec_command(args: {
      // What to run: anything.
      cmd: string;
      tty?: boolean;
    }): Promise<unknown>; };"""
    runner = {"type": "custom", "name": "exec", "description": about}
    namespace = {"type": "namespace", "name": "functions", "tools": [runner]}
    body = {"input": [{"type": "additional_tools", "tools": [namespace]}]}
    with serving([{"shell": 'echo "hi"'}]) as (model, port):
        item = json.loads(post(port, "/v1/responses", body)[1])["output"][0]
    assert (item["type"], item["namespace"], item["name"]) == (
        "custom_tool_call",
        "functions",
        "exec",
    )
    assert item["input"] == r'text(await tools.exec_command({"cmd": "echo \"hi\""}))'
    assert [each.kind for each in model.requests[0].tools] == ["other", "shell"]
