"""How Codex is started."""

import json
import tomllib
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flipwatch.agents.adapter import (
    RETRIES,
    Job,
    Launch,
    Login,
)
from flipwatch.agents.clis.codex.server import converse
from flipwatch.agents.events import Event
from flipwatch.agents.shell_tools import AGENT_MARK, through_bash

_CONFIG = ".codex/config.toml"
KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
LOGIN_FILE = ".codex/auth.json"
LOGINS = (
    Login(LOGIN_FILE, "subscription", "file", sign="tokens"),
    *map(Login, KEYS),
    Login("AZURE_OPENAI_API_KEY", "cloud account", only_if_named=True),
    Login(
        "AWS_BEARER_TOKEN_BEDROCK", "cloud account", settings=("AWS_REGION",), only_if_named=True
    ),
)
_FIRST_WITH_HOOK_TRUST_FLAG = (0, 131)


def launch(job: Job) -> Launch:
    started = common_launch(job)
    if job.options.tests_permissions or job.messages:
        # `exec` never asks, and takes one prompt.
        started.args, started.drive = ["app-server", *started.args, *job.args], converse
        started.files |= key_file(job, started)
    else:
        started.args, started.stdin = _exec_args(job, started.args), job.prompt
    return started


def common_launch(job: Job) -> Launch:
    """What is the same in every mode. It leaves out the user's own arguments."""
    key = next((job.env[name] for name in KEYS if job.env.get(name)), None)
    started = Launch([], {KEYS[0]: key} if key else {}, settings={_CONFIG: _settings(job)})
    if job.scripted:
        # A project may not choose the provider. A profile or a subagent may name any in the home.
        names = ["flipwatch", *Event(job.read_settings(_CONFIG))["model_providers"].data]
        providers = dict.fromkeys(names, _provider(job))
        started.forced[_CONFIG] = {"model_provider": "flipwatch", "model_providers": providers}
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


def key_file(job: Job, started: Launch) -> dict[str, str]:
    """Only `exec` takes the key for OpenAI itself from the environment."""
    if job.url or KEYS[0] not in started.env or (job.home / LOGIN_FILE).exists():
        return {}
    return {LOGIN_FILE: json.dumps({"OPENAI_API_KEY": started.env[KEYS[0]]})}


def for_probe(job: Job) -> Job:
    args, _ = job.without("-c", "--config", starting="model_provider")
    args, _ = replace(job, args=args).without("--local-provider")
    return replace(job, args=[each for each in args if each != "--oss"])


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
        providers = {"flipwatch": _provider(job)}
        settings |= {"model_provider": "flipwatch", "model_providers": providers}
    return settings


def _provider(job: Job) -> dict[str, Any]:
    return {
        "name": "flipwatch",
        "base_url": job.v1_url,
        "wire_api": "responses",
        "env_key": KEYS[0],
        "request_max_retries": 0,
        "stream_max_retries": RETRIES,
    }
