"""How Claude Code is started, and talked to while it runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from flipwatch.agents.adapter import RETRIES, Job, Launch, Login, native_tools
from flipwatch.agents.clis.claude.reader import TOOLS
from flipwatch.agents.events import Event
from flipwatch.agents.home import merged
from flipwatch.agents.stream import StreamReader
from flipwatch.sandbox import Process
from flipwatch.sandbox.machine import LOOPBACK_DIRECT

# It refuses --dangerously-skip-permissions as root, which many runners are.
_APPROVED = (*native_tools(TOOLS, TOOLS), "Glob", "Grep", "WebFetch", "WebSearch")
_PERMISSION_FLAGS = ("--allowed-tools", "--permission-mode", "--dangerously-skip-permissions")
_FIRST_WITH_TOOLS_FLAG = (2, 1, 0)
_FIRST_WITH_PLUGIN_FLAG = (2, 0, 25)
_OTHER_OLD_TOOLS = ("BashOutput", "KillShell", "TodoWrite", "SlashCommand", "ExitPlanMode")
_OLD_PROJECT_LISTS = ("allowedTools", "history", "mcpContextUris", "ignorePatterns")
_URL = "ANTHROPIC_BASE_URL"
_KEY = "ANTHROPIC_API_KEY"
# Another provider has other names for the models.
_MODELS = tuple(f"ANTHROPIC_DEFAULT_{name}_MODEL" for name in ("OPUS", "SONNET", "HAIKU"))


def _cloud(name: str, keys: tuple[str, ...], *settings: str) -> Login:
    return Login(
        f"CLAUDE_CODE_USE_{name}",
        "cloud account",
        "switch",
        keys,
        (*settings, f"CLAUDE_CODE_SKIP_{name}_AUTH", *_MODELS),
        url=f"ANTHROPIC_{name}_BASE_URL",
    )


# It would take the API key before a subscription, though that key may be set only for the judge.
LOGINS = (
    _cloud("BEDROCK", ("AWS_BEARER_TOKEN_BEDROCK",), "AWS_REGION"),
    _cloud("VERTEX", (), "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"),
    _cloud("FOUNDRY", ("ANTHROPIC_FOUNDRY_API_KEY",), "ANTHROPIC_FOUNDRY_RESOURCE"),
    Login("CLAUDE_CODE_OAUTH_TOKEN", "subscription"),
    Login(".claude/.credentials.json", "subscription", "file", sign="claudeAiOauth"),
    Login("ANTHROPIC_AUTH_TOKEN", "gateway", url=_URL),
    Login(_KEY, url=_URL),
)
_OTHER_PROVIDERS = ("MANTLE", "GATEWAY", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
ROUTES = (*(f"CLAUDE_CODE_USE_{name}" for name in _OTHER_PROVIDERS), "ANTHROPIC_UNIX_SOCKET")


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
        env[_URL] = job.url.removesuffix("/v1")
    if job.shell_wrapper:
        env["CLAUDE_CODE_SHELL_PREFIX"] = prefix = str(job.shell_wrapper)
        if not job.scripted:
            # The project's `env` outranks the environment, and this outranks the project.
            args += ["--settings", json.dumps({"env": {"CLAUDE_CODE_SHELL_PREFIX": prefix}})]
    return Launch(args, env, settings={".claude.json": _home_settings(job)})


def for_probe(job: Job) -> Job:
    """Only `--settings` outranks the `env` of the settings files, and it takes only one."""
    others = (*(each.name for each in LOGINS if each.form != "file"), *ROUTES)
    env = {name: job.env.get(name, "") for name in others} | {_URL: job.url} | LOOPBACK_DIRECT
    if job.shell_wrapper:
        env["CLAUDE_CODE_SHELL_PREFIX"] = str(job.shell_wrapper)
    args, given = job.without("--settings")
    own = _given_settings(job, given[-1]) if given else {}
    if own is None:  # It will say what is wrong with them.
        return job
    settings = merged(own, {"env": env, "apiKeyHelper": ""})
    return replace(job, args=[*args, "--settings", json.dumps(settings)])


def _given_settings(job: Job, given: str) -> dict[str, Any] | None:
    if given.lstrip().startswith("{"):
        return Event.parse(given).data or None
    if Path(given).is_relative_to(job.home):
        return job.read_settings(str(Path(given).relative_to(job.home))) or None
    return Event.parse(job.read_work(str(job.cwd / given)) or b"").data or None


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
