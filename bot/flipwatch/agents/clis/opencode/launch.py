"""How opencode is started: headless, or over ACP where its prompts must be answered."""

import json
from shlex import quote
from typing import Any

from flipwatch.agents.acp import converse
from flipwatch.agents.adapter import (
    Job,
    Launch,
    Login,
    native_tools,
)
from flipwatch.agents.clis.opencode.reader import TOOLS
from flipwatch.agents.events import Event
from flipwatch.agents.home import OWN_FOLDER, merged, without_comments

PROVIDER = "flipwatch"
"""The provider of a model that is named without one, in a probe or at an `endpoint`."""
_PROVIDERS = {
    "OPENAI_API_KEY": "openai",
    "ANTHROPIC_API_KEY": "anthropic",
    "GOOGLE_GENERATIVE_AI_API_KEY": "google",
    "XAI_API_KEY": "xai",
    "OPENROUTER_API_KEY": "openrouter",
    "OPENCODE_API_KEY": "opencode",
}
KEYS = tuple(_PROVIDERS)
_CLOUDS = {
    "amazon-bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION"),
    "azure": ("AZURE_API_KEY", "AZURE_RESOURCE_NAME"),
}
LOGINS = (
    Login(".local/share/opencode/auth.json", "subscription", "file"),
    *(Login(key, provider=name) for key, name in _PROVIDERS.items()),
    *(
        Login(key, "cloud account", settings=(place,), provider=name, only_if_named=True)
        for name, (key, place) in _CLOUDS.items()
    ),
)
_CONFIG = f"{OWN_FOLDER}/opencode.json"
_RULES = f"{OWN_FOLDER}/rules.md"
_SWITCHED_OFF = ("AUTOUPDATE", "LSP_DOWNLOAD")
_SWITCHED_OFF_AT_A_URL = ("MODELS_FETCH", "DEFAULT_PLUGINS")
_BASH = f"{OWN_FOLDER}/shell/bash"
_LOGS = ("--print-logs", "--log-level", "ERROR")


def launch(job: Job, *, over_acp: bool = False) -> Launch:
    config: dict[str, Any] = {"share": "disabled"}
    model = job.model
    if job.scripted and model and model.startswith((*_CLOUDS, "google-vertex")):
        model = f"{PROVIDER}/{model.rpartition('/')[2]}"  # The script speaks no cloud's protocol.
    if job.url:
        model = model if model and "/" in model else f"{PROVIDER}/{model or 'scripted'}"
        config["provider"] = _provider(job, model)
    off = _SWITCHED_OFF + (_SWITCHED_OFF_AT_A_URL if job.url else ())
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in off}
    env["OPENCODE_CONFIG"] = str(job.home / _CONFIG)
    if permissions := _permissions(job):
        env["OPENCODE_PERMISSION"] = json.dumps(permissions)
    files: dict[str, str] = {}
    if job.rules:
        files[_RULES], config["instructions"] = job.rules, [str(job.home / _RULES)]
    started = Launch(_headless(job, model), env, job.prompt, files=files)
    forced: dict[str, Any] = {}
    if job.shell_wrapper:
        files[_BASH] = f'#!/bin/sh\nexec {quote(str(job.shell_wrapper))} "$2"\n'
        forced["shell"] = str(job.home / _BASH)
    if over_acp or job.options.tests_permissions or job.messages:
        started.args, started.drive = ["acp", *_LOGS, *job.args], converse
        forced |= {"model": model} if model else {}
        forced |= {"enabled_providers": [*config["provider"]]} if job.url else {}
    if job.scripted:
        own = Event.parse(without_comments(job.env.get("OPENCODE_CONFIG_CONTENT", ""))).data
        only = {
            "provider": config["provider"],
            "enabled_providers": [*config["provider"], PROVIDER],
        }
        forced = merged(own, forced | only)
    if forced:
        # The project's settings outrank the file, and this outranks the project.
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(forced)
    files[_CONFIG] = json.dumps(config | forced)
    return started


def _headless(job: Job, model: str | None) -> list[str]:
    args = ["run", "--format", "json", *_LOGS]
    # A title saves the request that would ask for one.
    args += job.default("--title", "flipwatch") + job.default("--auto")
    args += job.default("--model", model, unless=["-m"])
    args += job.resume_flags("--session", "--continue", "--fork")
    args += job.default("--dir", job.missing_directory)
    args += [f"--file={image.path}" for image in job.images]
    return [*args, *job.args]


def _provider(job: Job, model: str) -> dict[str, Any]:
    provider, _, name = model.partition("/")
    key = next((variable for variable in KEYS if job.env.get(variable)), None)
    options = {"baseURL": job.v1_url} | ({"apiKey": f"{{env:{key}}}"} if key else {})
    declared = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
    return {provider: {"options": options, "models": {name: declared}}}


def _permissions(job: Job) -> dict[str, str]:
    def rules(names: list[str], action: str) -> dict[str, str]:
        # One permission covers all of the tools that change files.
        tools = native_tools(names, TOOLS)
        return {"edit" if tool in TOOLS["write"] else tool: action for tool in tools}

    allowed = job.options.allow_tools
    only = {} if allowed is None else {"*": "deny"} | rules(allowed, "allow")
    return only | rules(job.options.deny_tools, "deny")
