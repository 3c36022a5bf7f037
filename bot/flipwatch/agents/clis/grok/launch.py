"""How Grok Build is started: headless, or over ACP where its prompts must be answered."""

import json
from functools import partial
from shlex import quote
from typing import Any

from flipwatch.agents.acp import converse
from flipwatch.agents.adapter import (
    RETRIES,
    Job,
    Launch,
    native_tools,
)
from flipwatch.agents.clis.grok.reader import TOOLS
from flipwatch.agents.events import Event
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.model.errors import ErrorKind, NotJudged

_CONFIG = ".grok/config.toml"
KEY = "XAI_API_KEY"
# Its flags know some tools by other names than the model does.
_TOOL_IDS = {"run_terminal_command": "run_terminal_cmd", "spawn_subagent": "Agent"}
_ALWAYS_OFFERED = ("search_tool", "use_tool")
_PROMPT = f"{OWN_FOLDER}/prompt.json"
SETTINGS = ".claude/settings.json"
_MODES_BY_FLAG = ("bypassPermissions", "auto")
_BASH = f"{OWN_FOLDER}/shell/bash"


def launch(job: Job, *, over_acp: bool = False) -> Launch:
    env = {"GROK_MAX_RETRIES": str(RETRIES), "GROK_TURN_TRANSIENT_RETRY": "0"}
    if job.v1_url:
        env["GROK_XAI_API_BASE_URL"] = job.v1_url
    started = Launch([], env, settings={_CONFIG: _settings(job)})
    if job.scripted:
        # Only the home can name an address.
        served = {"base_url": job.v1_url, "env_key": KEY, "api_key": None}
        models = dict.fromkeys(started.settings[_CONFIG]["model"], served)
        started.forced[_CONFIG] = {"model": models, "endpoints": None}
    if job.shell_wrapper:
        # The command is the last argument, after a script of its own.
        wrapper = quote(str(job.shell_wrapper))
        started.files[_BASH] = f'#!/bin/sh\nfor last; do :; done\nexec {wrapper} "$last"\n'
        env["GROK_SHELL"] = str(job.home / _BASH)
    if over_acp or job.options.tests_permissions or job.messages:
        started.args = _over_acp(job)
        started.drive = partial(converse, meta={"rules": job.rules}, sets_mode=False)
        started.settings |= _mode_settings(job)
    else:
        started.args, started.files[_PROMPT] = _headless(job), json.dumps(_prompt_blocks(job))
    return started


def _prompt_blocks(job: Job) -> list[dict[str, str]]:
    images = [{"type": "image", "mimeType": i.media_type, "data": i.base64} for i in job.images]
    return [{"type": "text", "text": job.prompt}, *images]


def _over_acp(job: Job) -> list[str]:
    """It ignores most flags before `agent`, so the user's go where an unknown one is refused."""
    options = job.options
    if options.max_turns or options.deny_tools or options.allow_tools is not None:
        reason = "Grok Build cannot limit its turns or tools while flipwatch talks to it"
        raise NotJudged(ErrorKind.SETUP, reason)
    mode = options.permission_mode if options.tests_permissions else "bypassPermissions"
    args = ["--trust"] if job.trusted else []
    args += ["--permission-mode", mode] if mode and mode != "unset" else []
    return [*args, "agent", *job.default("--model", job.model, unless=["-m"]), *job.args, "stdio"]


def _mode_settings(job: Job) -> dict[str, dict[str, Any]]:
    """Over ACP it takes most modes only from Claude Code's settings, the project's first."""
    mode = job.options.permission_mode
    if mode in (None, "unset", *_MODES_BY_FLAG):
        return {}
    if own_mode(Event.parse(job.read_work(SETTINGS) or b"")) not in ("", mode):
        reason = f"Grok Build would take the `defaultMode` of {SETTINGS}, and not `{mode}`"
        raise NotJudged(ErrorKind.SETUP, reason)
    return {SETTINGS: {"permissions": {"defaultMode": mode}}}


def own_mode(settings: Event) -> str:
    return settings["permissions"].text("defaultMode") or settings.text("defaultMode")


def _headless(job: Job) -> list[str]:
    options = job.options
    args = ["--prompt-file", str(job.home / _PROMPT), "--output-format", "streaming-json"]
    args += job.default("--model", job.model, unless=["-m"])
    args += job.default("--max-turns", options.max_turns)
    args += job.resume_flags("--resume", "--continue", "--fork-session")
    args += job.default("--cwd", job.missing_directory)
    args += job.default("--always-approve", unless=["--yolo", "--permission-mode"])
    args += [f"--rules={job.rules}"] if job.rules and not job.has_flag("--rules") else []
    if job.trusted:
        args += job.default("--trust")
    return [*args, *_tool_flags(job), *job.args]


def _tool_flags(job: Job) -> list[str]:
    def ids(names: list[str]) -> list[str]:
        return [_TOOL_IDS.get(tool, tool) for tool in native_tools(names, TOOLS)]

    flags, denied = [], ids(job.options.deny_tools)
    if job.options.allow_tools is not None:
        allowed = ids(job.options.allow_tools)
        if "read_file" not in allowed:
            # It will not start with this tool and no way to read.
            allowed = [tool for tool in allowed if tool != "search_replace"]
        # It ignores an empty list, or one with a name that it does not know.
        listed = [tool for tool in allowed if tool not in _ALWAYS_OFFERED]
        flags = job.default("--tools", ",".join(listed or ["read_file"]))
        denied += [tool for tool in ("read_file", *_ALWAYS_OFFERED) if tool not in allowed]
    return flags + job.default("--disallowed-tools", ",".join(denied) or None)


def _settings(job: Job) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "cli": {"auto_update": False},
        "features": {"telemetry": False, "turn_summary": False},
    }
    if job.url:
        # A model that the case declares, such as a child's, cannot know the scripted model's port.
        names = [*filter(None, [job.model]), *job.read_settings(_CONFIG).get("model", {})]
        served = {"base_url": job.v1_url, "env_key": KEY}
        settings["model"] = {name: {"model": name, **served} for name in names}
    return settings
