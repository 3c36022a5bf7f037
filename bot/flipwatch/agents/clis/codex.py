"""Codex."""

from typing import Any

from flipwatch.agents.adapter import RETRIES, Adapter, Job, Launch, Layout
from flipwatch.agents.clis.codex_stream import CodexReader
from flipwatch.agents.npm import Package

_CONFIG = ".codex/config.toml"
_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_NO_TOOL_LIST = "it has no tool list; try `args: [--sandbox, read-only]`"


def launch(job: Job) -> Launch:
    args = ["exec", "--json", "--skip-git-repo-check"]
    for image in job.images:
        args += [f"--image={image.path}"]
    args += job.default("--model", job.model, unless=["-m"])
    args += job.default("--cd", job.missing_directory, unless=["-C"])
    if job.trusted:
        # Without this it passes over a project's hooks in silence, even in a trusted folder.
        args += job.default("--dangerously-bypass-hook-trust")
    args += [*job.args, *(["resume", job.session] if job.session else ["--"]), "-"]
    key = next((job.env[name] for name in _KEYS if name in job.env), None)
    return Launch(args, {_KEYS[0]: key} if key else {}, job.prompt, {_CONFIG: _settings(job)})


def _settings(job: Job) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",
        "developer_instructions": job.rules,
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "features": {"unbounded_connection_retries": False},
    }
    if job.trusted:
        settings["projects"] = {
            str(path): {"trust_level": "trusted"} for path in (job.work, job.cwd)
        }
    if job.url:
        provider = {
            "name": "flipwatch",
            "base_url": job.v1_url,
            "wire_api": "responses",
            "env_key": _KEYS[0],
            "request_max_retries": 0,
            "stream_max_retries": RETRIES,
        }
        settings |= {"model_provider": "flipwatch", "model_providers": {"flipwatch": provider}}
    return settings


ADAPTER = Adapter(
    title="Codex",
    package=Package("@openai/codex", "codex"),
    launch=launch,
    reader=CodexReader,
    key_variables=_KEYS,
    login_file=".codex/auth.json",
    layout=Layout(("AGENTS.md",), (".agents/skills", ".codex/skills"), (".codex/hooks.json",)),
    refuses={
        "max_turns": "it has no limit on turns",
        "allow_tools": _NO_TOOL_LIST,
        "deny_tools": _NO_TOOL_LIST,
    },
)
