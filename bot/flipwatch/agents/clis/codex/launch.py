"""How Codex is started."""

import json
import tomllib
from contextlib import suppress
from typing import Any

from flipwatch.agents.adapter import (
    RETRIES,
    Job,
    Launch,
)
from flipwatch.agents.clis.codex.server import converse
from flipwatch.agents.events import Event
from flipwatch.agents.shell_tools import AGENT_MARK, through_bash

_CONFIG = ".codex/config.toml"
KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_FIRST_WITH_HOOK_TRUST_FLAG = (0, 131)


def launch(job: Job) -> Launch:
    started = common_launch(job)
    if job.options.tests_permissions or job.messages:
        # `exec` never asks, and takes one prompt.
        started.args, started.drive = ["app-server", *started.args, *job.args], converse
    else:
        started.args, started.stdin = _exec_args(job, started.args), job.prompt
    return started


def common_launch(job: Job) -> Launch:
    """What is the same in every mode. It leaves out the user's own arguments."""
    key = next((job.env[name] for name in KEYS if name in job.env), None)
    started = Launch([], {KEYS[0]: key} if key else {}, settings={_CONFIG: _settings(job)})
    overrides = []
    if job.shell_wrapper:
        env, started.files = through_bash(job.shell_wrapper, job.home)
        started.env |= env
        # These outrank the project's, which may keep the environment from commands.
        own = {"BASH_ENV": env["BASH_ENV"], AGENT_MARK: "1"}
        overrides = [f"shell_environment_policy.set.{k}={json.dumps(v)}" for k, v in own.items()]
        overrides += ["features.shell_snapshot=false"]
    if job.shell_wrapper or job.servers or job.options.tests_permissions:
        # A script cannot search for a deferred tool, whose name the request leaves out.
        overrides += [f'mcp_servers.{name}.omit_tools_from=["deferred"]' for name in _servers(job)]
    started.args = [word for each in overrides for word in ("-c", each)]
    return started


def _servers(job: Job) -> list[str]:
    names = list(job.servers)
    with suppress(ValueError):
        own = tomllib.loads((job.read_work(_CONFIG) or b"").decode()) if job.trusted else {}
        names += Event(own)["mcp_servers"].data
    return [name for name in names if "." not in name]


def _exec_args(job: Job, flags: list[str]) -> list[str]:
    args = ["exec", "--json", "--skip-git-repo-check", *flags]
    for image in job.images:
        args += [f"--image={image.path}"]
    return [*args, *session_flags(job), *job.args, *(session_command(job) or ["--"]), "-"]


def session_flags(job: Job) -> list[str]:
    args = job.default("--model", job.model, unless=["-m"])
    args += job.default("--cd", job.missing_directory, unless=["-C"])
    if job.trusted and not (job.version and job.version < _FIRST_WITH_HOOK_TRUST_FLAG):
        # Without this it passes over a project's hooks in silence, even in a trusted folder.
        args += job.default("--dangerously-bypass-hook-trust")
    return args


def session_command(job: Job) -> list[str]:
    """The subcommand that takes up an earlier session, if there is one."""
    if not job.session:
        return []
    how = job.options.resume
    return ["fork" if how == "fork" else "resume", "--last" if how == "latest" else job.session]


def _settings(job: Job) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",
        "developer_instructions": job.rules,
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "features": {"unbounded_connection_retries": False},
    }
    if job.options.tests_permissions:
        del settings["approval_policy"], settings["sandbox_mode"]
    if job.servers:
        servers = job.servers.items()
        settings["mcp_servers"] = {
            k: {"command": run[0], "args": run[1:], "required": True} for k, run in servers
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
            "env_key": KEYS[0],
            "request_max_retries": 0,
            "stream_max_retries": RETRIES,
        }
        settings |= {"model_provider": "flipwatch", "model_providers": {"flipwatch": provider}}
    return settings
