"""Gemini CLI."""

import json
from typing import Any

from flipwatch.agents.adapter import RETRIES, Adapter, Job, Launch, Layout, native_tools
from flipwatch.agents.clis.gemini_stream import TOOLS, GeminiReader
from flipwatch.agents.npm import Package

_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_RULES = ".gemini/extensions/flipwatch-rules"


def launch(job: Job) -> Launch:
    args = ["--output-format", "stream-json"]
    args += job.default("--model", job.model, unless=["-m"])
    args += job.default("--resume", job.session)
    args += job.default("--yolo", unless=["-y", "--approval-mode"])
    # The relaunch only raises Node's memory limit, and doubles the time to start.
    env = {"GEMINI_CLI_NO_RELAUNCH": "true"}
    if job.trusted:
        # --skip-trust would leave the project's settings.json unread.
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    if job.url:
        env["GOOGLE_GEMINI_BASE_URL"] = job.url.removesuffix("/v1beta")
    # It has no flag for rules, and a project can rename GEMINI.md, but not an extension's file.
    extension = {"name": "flipwatch-rules", "version": "1.0.0", "contextFileName": "RULES.md"}
    files = {
        f"{_RULES}/gemini-extension.json": json.dumps(extension),
        f"{_RULES}/RULES.md": job.rules or "",
    }
    wanted = job.rules or (job.home / _RULES).exists()
    settings = {".gemini/settings.json": _settings(job)}
    return Launch([*args, *job.args], env, job.prompt, settings, files if wanted else {})


def _settings(job: Job) -> dict[str, Any]:
    options = job.options
    logins = {"GEMINI_API_KEY": "gemini-api-key", "GOOGLE_API_KEY": "vertex-ai"}
    login = next((kind for name, kind in logins.items() if name in job.env), None)
    if "GOOGLE_GENAI_USE_VERTEXAI" in job.env:
        login = "vertex-ai"
    allowed = options.allow_tools
    return {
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


ADAPTER = Adapter(
    title="Gemini CLI",
    package=Package("@google/gemini-cli", "gemini"),
    launch=launch,
    reader=GeminiReader,
    key_variables=_KEYS,
    login_file=".gemini/oauth_creds.json",
    layout=Layout(("GEMINI.md",), (".gemini/skills", ".agents/skills"), (".gemini/settings.json",)),
    refuses={
        "images": "it attaches nothing when headless; let the agent read the file",
        "directory: missing": "it has no flag for the directory",
    },
)
