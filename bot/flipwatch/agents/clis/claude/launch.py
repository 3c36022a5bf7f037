"""How Claude Code is started, and talked to while it runs."""

import json
from typing import Any

from flipwatch.agents.adapter import RETRIES, Job, Launch, native_tools
from flipwatch.agents.clis.claude.reader import TOOLS
from flipwatch.agents.events import Event
from flipwatch.agents.stream import StreamReader
from flipwatch.sandbox import Process

# It refuses --dangerously-skip-permissions as root, which many runners are.
_APPROVED = (*native_tools(TOOLS, TOOLS), "Glob", "Grep", "WebFetch", "WebSearch")
_PERMISSION_FLAGS = ("--allowed-tools", "--permission-mode", "--dangerously-skip-permissions")
_FIRST_WITH_TOOLS_FLAG = (2, 1, 0)
_FIRST_WITH_PLUGIN_FLAG = (2, 0, 25)
_OTHER_OLD_TOOLS = ("BashOutput", "KillShell", "TodoWrite", "SlashCommand", "ExitPlanMode")
_OLD_PROJECT_LISTS = ("allowedTools", "history", "mcpContextUris", "ignorePatterns")


def launch(job: Job) -> Launch:
    started = common_launch(job)
    args, talks = started.args, job.messages or job.options.tests_permissions
    args[:0] = ["-p", "--verbose", "--output-format", "stream-json"]
    started.stdin = job.prompt
    if job.images or talks:
        args += ["--input-format", "stream-json"]
        started.stdin = _message(job.prompt, job)
    if job.options.tests_permissions:
        args += job.default("--permission-prompt-tool", "stdio")
    if talks:
        started.drive = _converse
    args += job.args
    return started


def common_launch(job: Job) -> Launch:
    """What is the same in every mode. It leaves out the user's own arguments."""
    options = job.options
    args = job.default("--model", job.model)
    args += job.default("--append-system-prompt", job.rules)
    args += job.default("--max-turns", options.max_turns)
    if not job.has_flag("-c", "-r"):
        args += job.resume_flags("--resume", "--continue", "--fork-session")
    if options.permission_mode != "unset":
        args += job.default("--permission-mode", options.permission_mode)
    args += _tool_flags(job)
    if job.version >= _FIRST_WITH_PLUGIN_FLAG:  # An earlier one runs, and lacks their parts.
        args += [f"--plugin-dir={job.work / folder}" for folder in options.plugins]
    env = {
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
    }
    if job.url:
        env["ANTHROPIC_BASE_URL"] = job.url.removesuffix("/v1")
    if job.shell_wrapper:
        env["CLAUDE_CODE_SHELL_PREFIX"] = prefix = str(job.shell_wrapper)
        # The project's `env` outranks the environment, and this outranks the project.
        args += ["--settings", json.dumps({"env": {"CLAUDE_CODE_SHELL_PREFIX": prefix}})]
    return Launch(args, env, settings={".claude.json": _home_settings(job)})


def _home_settings(job: Job) -> dict[str, Any]:
    trust: dict[str, Any] = {"hasTrustDialogAccepted": job.trusted}
    if job.version < _FIRST_WITH_TOOLS_FLAG:
        # Early releases fill in nothing that a project's entry lacks, and crash on it.
        trust |= {key: [] for key in _OLD_PROJECT_LISTS}
    servers = {name: {"command": run[0], "args": run[1:]} for name, run in job.servers.items()}
    projects = {str(folder): trust for folder in (job.work, job.cwd)}
    return {"projects": projects, "mcpServers": servers or None}


def _tool_flags(job: Job) -> list[str]:
    denied, flags = native_tools(job.options.deny_tools, TOOLS), []
    approved = [*_APPROVED, *(f"mcp__{name}" for name in _servers(job))]
    if job.options.allow_tools is not None:
        approved = native_tools(job.options.allow_tools, TOOLS)
        offered = list(dict.fromkeys(rule.partition("(")[0] for rule in approved))
        if job.version >= _FIRST_WITH_TOOLS_FLAG:
            flags += job.default("--tools", ",".join(offered))
        else:
            denied += [tool for tool in _APPROVED + _OTHER_OLD_TOOLS if tool not in offered]
    if approved and not job.options.tests_permissions:
        flags += job.default("--allowedTools", ",".join(approved), unless=_PERMISSION_FLAGS)
    return [*flags, "--disallowedTools", ",".join(denied)] if denied else flags


def _servers(job: Job) -> list[str]:
    """Its list of approved tools takes no pattern for every server."""
    places = (
        Event.parse(job.read_work(".mcp.json") or b""),
        Event(job.read_settings(".claude.json")),
    )
    return [*job.servers, *(name for place in places for name in place["mcpServers"].data)]


def _message(text: str, with_images_of: Job | None = None) -> str:
    images = with_images_of.images if with_images_of else []
    sources = [{"type": "base64", "media_type": i.media_type, "data": i.base64} for i in images]
    blocks = [*({"type": "image", "source": s} for s in sources), {"type": "text", "text": text}]
    message = {"role": "user", "content": blocks if images else text}
    return json.dumps({"type": "user", "message": message}) + "\n"


def _converse(job: Job, process: Process, reader: StreamReader) -> None:
    """Answer each permission prompt, and follow each answer with the user's next message."""
    waiting = list(job.messages)
    reader.awaits_message = bool(waiting)
    process.send(_message(job.prompt, job).encode())
    for event in map(Event.parse, process.output()):
        if event.text("type") == "control_request":
            process.send(_answer(event, allow=job.options.on_ask == "allow").encode())
        elif event.text("type") == "result":
            if not (waiting and reader.concluded) or reader.failure:
                reader.awaits_message = False
                return
            job.before_message()
            process.send(_message(waiting.pop(0)).encode())
            reader.concluded, reader.awaits_message = False, bool(waiting)


def _answer(prompt: Event, *, allow: bool) -> str:
    answer: dict[str, Any] = {"behavior": "deny", "message": "The user said no."}
    if allow:
        answer = {"behavior": "allow", "updatedInput": prompt["request"]["input"].data}
    response = {"subtype": "success", "request_id": prompt.text("request_id"), "response": answer}
    return json.dumps({"type": "control_response", "response": response}) + "\n"
