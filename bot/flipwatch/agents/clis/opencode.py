"""opencode."""

import json
from typing import Any

from flipwatch.agents.adapter import Adapter, Job, Launch, Layout, native_tools
from flipwatch.agents.clis.opencode_stream import TOOLS, OpencodeReader
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.agents.npm import Package

PROVIDER = "flipwatch"
"""The provider of a model that is named without one, in a probe or at an `endpoint`."""
_KEYS = (
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "XAI_API_KEY",
    "OPENROUTER_API_KEY",
    "OPENCODE_API_KEY",
)
_CONFIG = f"{OWN_FOLDER}/opencode.json"
_RULES = f"{OWN_FOLDER}/rules.md"
_SWITCHED_OFF = ("AUTOUPDATE", "LSP_DOWNLOAD")
_SWITCHED_OFF_AT_A_URL = ("MODELS_FETCH", "DEFAULT_PLUGINS")


def launch(job: Job) -> Launch:
    config: dict[str, Any] = {"share": "disabled"}
    model = job.model
    if job.url:
        model = model if model and "/" in model else f"{PROVIDER}/{model or 'scripted'}"
        config["provider"] = _provider(job, model)
    args = ["run", "--format", "json", "--print-logs", "--log-level", "ERROR"]
    # A title saves the request that would ask for one.
    args += job.default("--title", "flipwatch") + job.default("--auto")
    args += job.default("--model", model, unless=["-m"])
    args += job.default("--session", job.session)
    args += job.default("--dir", job.missing_directory)
    args += [f"--file={image.path}" for image in job.images]
    off = _SWITCHED_OFF + (_SWITCHED_OFF_AT_A_URL if job.url else ())
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in off}
    env["OPENCODE_CONFIG"] = str(job.home / _CONFIG)
    if permissions := _permissions(job):
        env["OPENCODE_PERMISSION"] = json.dumps(permissions)
    files = {}
    if job.rules:
        files[_RULES], config["instructions"] = job.rules, [str(job.home / _RULES)]
    return Launch([*args, *job.args], env, job.prompt, files=files | {_CONFIG: json.dumps(config)})


def _provider(job: Job, model: str) -> dict[str, Any]:
    provider, _, name = model.partition("/")
    key = next((variable for variable in _KEYS if variable in job.env), None)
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


ADAPTER = Adapter(
    title="opencode",
    package=Package("opencode-ai", "opencode", native="bin/opencode"),
    launch=launch,
    reader=OpencodeReader,
    key_variables=_KEYS,
    login_file=".local/share/opencode/auth.json",
    layout=Layout(
        ("AGENTS.md", "CLAUDE.md"), (".opencode/skills", ".agents/skills", ".claude/skills")
    ),
    refuses={
        "max_turns": "it tells the model of a limit, but does not enforce it",
        "untrusted": "it trusts every folder",
    },
)
