"""How Gemini CLI is started."""

import hashlib
import json
import re
from typing import Any

from flipwatch.agents.adapter import (
    RETRIES,
    Job,
    Launch,
    Login,
    native_tools,
)
from flipwatch.agents.clis.gemini.reader import TOOLS
from flipwatch.agents.events import Event
from flipwatch.agents.home import without_comments
from flipwatch.agents.shell_tools import through_bash
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.sandbox.machine import PROXIES
from flipwatch.util.text import to_text

_RULES = ".gemini/extensions/flipwatch-rules"
_SETTINGS = ".gemini/settings.json"
_VERTEX = "GOOGLE_GENAI_USE_VERTEXAI"
_VERTEX_URL = "GOOGLE_VERTEX_BASE_URL"
_PROJECT = ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION")
LOGINS = (
    Login(_VERTEX, "cloud account", "switch", ("GOOGLE_API_KEY",), _PROJECT, _VERTEX_URL),
    Login(".gemini/oauth_creds.json", "subscription", "file", sign="refresh_token"),
    Login("GEMINI_API_KEY", url="GOOGLE_GEMINI_BASE_URL"),
    Login("GOOGLE_API_KEY", "cloud account", url=_VERTEX_URL),
)


def launch(job: Job) -> Launch:
    if job.options.on_ask == "allow" and job.options.permission_mode != "yolo":
        reason = "headless, Gemini CLI refuses what it would ask; try `permission_mode: yolo`"
        raise NotJudged(ErrorKind.SETUP, reason)
    started = common_launch(job)
    started.args[:0], started.stdin = ["--output-format", "stream-json"], job.prompt
    return started


def common_launch(job: Job) -> Launch:
    """What is the same in every mode."""
    args = job.default("--model", job.model, unless=["-m"])
    latest = job.session and job.options.resume == "latest"
    args += job.default("--resume", "latest" if latest else job.session)
    args += _approval_flags(job)
    # The relaunch only raises Node's memory limit, and doubles the time to start.
    env = {"GEMINI_CLI_NO_RELAUNCH": "true"}
    if job.trusted:
        # --skip-trust would leave the project's settings.json unread.
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    if job.url:
        env["GOOGLE_GEMINI_BASE_URL"] = env[_VERTEX_URL] = job.url.removesuffix("/v1beta")
    # It has no flag for rules, and a project can rename GEMINI.md, but not an extension's file.
    extension = {"name": "flipwatch-rules", "version": "1.0.0", "contextFileName": "RULES.md"}
    files = {
        f"{_RULES}/gemini-extension.json": json.dumps(extension),
        f"{_RULES}/RULES.md": job.rules or "",
    }
    wanted = job.rules or (job.home / _RULES).exists()
    settings = {_SETTINGS: _settings(job)}
    started = Launch([*args, *job.args], env, None, settings, files if wanted else {})
    if job.scripted:
        _hold_to_script(job, started)
    if job.shell_wrapper:
        variables, scripts = through_bash(job.shell_wrapper, job.home)
        started.env |= variables
        started.files |= scripts
    if job.options.tests_permissions and job.trusted:
        settings[".gemini/acknowledgments/agents.json"] = {str(job.cwd): _own_agents(job)}
    return started


def _hold_to_script(job: Job, started: Launch) -> None:
    auth = {"selectedType": "gemini-api-key", "enforcedType": None}
    started.forced[_SETTINGS] = {"security": {"auth": auth}}
    started.env |= dict.fromkeys(PROXIES, "")  # A `.env` fills only what is not set.
    # Only a file that root owns outranks the project's choice.
    text = job.read_work(str(job.cwd / _SETTINGS)) if job.trusted else None
    project = Event.parse(without_comments(to_text(text or b"")))["security"]["auth"]
    kind = project.text("selectedType") or project.text("enforcedType")
    if kind == "vertex-ai":
        auth["selectedType"] = kind
        started.env["GOOGLE_API_KEY"] = job.env["GEMINI_API_KEY"]
    elif kind not in ("", "gemini-api-key", "gateway"):
        cause = f"{_SETTINGS} makes Gemini CLI log in by `{kind}`, which no script can stand in for"
        raise NotJudged(ErrorKind.SETUP, cause, "choose that in your home's settings instead")


def _approval_flags(job: Job) -> list[str]:
    mode = job.options.permission_mode
    if not job.options.tests_permissions:
        return job.default("--yolo", unless=["-y", "--approval-mode"])
    return job.default(
        "--approval-mode", None if mode == "unset" else mode, unless=["-y", "--yolo"]
    )


def _own_agents(job: Job) -> dict[str, str]:
    """It passes over a project's subagent until the user has agreed to that very text."""
    hashes = {}
    for path in job.work.glob(".gemini/agents/*.md"):
        text = job.read_work(f".gemini/agents/{path.name}") or b""
        if name := re.search(rb"^name:\W*([\w-]+)", text, re.MULTILINE):
            hashes[name[1].decode()] = hashlib.sha256(text).hexdigest()
    return hashes


def _settings(job: Job) -> dict[str, Any]:
    options = job.options
    logins = {"GEMINI_API_KEY": "gemini-api-key", "GOOGLE_API_KEY": "vertex-ai"}
    login = next((kind for name, kind in logins.items() if job.env.get(name)), None)
    if job.env.get(_VERTEX, "").lower() not in ("", "0", "false"):
        login = "vertex-ai"
    allowed = options.allow_tools
    servers = {name: {"command": run[0], "args": run[1:]} for name, run in job.servers.items()}
    return {
        "mcpServers": servers or None,
        "security": {"auth": {"selectedType": login or "oauth-personal"}},
        # Its first retry alone waits 5 s.
        "general": {"enableAutoUpdate": False, "maxAttempts": RETRIES - 1},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "model": {"maxSessionTurns": options.max_turns},
        "tools": {
            "core": None if allowed is None else native_tools(allowed, TOOLS),
            "exclude": native_tools(options.deny_tools, TOOLS) or None,
        },
    }
