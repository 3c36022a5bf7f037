"""Grok Build."""

import json
from typing import Any

from flipwatch.agents.adapter import RETRIES, Adapter, Job, Launch, Layout, native_tools
from flipwatch.agents.clis.grok_stream import TOOLS, GrokReader
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.agents.npm import Package

_CONFIG = ".grok/config.toml"
_KEY = "XAI_API_KEY"
_PROMPT = f"{OWN_FOLDER}/prompt.json"


def launch(job: Job) -> Launch:
    options = job.options
    args = ["--prompt-file", str(job.home / _PROMPT), "--output-format", "streaming-json"]
    args += job.default("--model", job.model, unless=["-m"])
    args += job.default("--max-turns", options.max_turns)
    args += job.default("--resume", job.session)
    args += job.default("--cwd", job.missing_directory)
    args += job.default("--always-approve", unless=["--yolo", "--permission-mode"])
    args += [f"--rules={job.rules}"] if job.rules and not job.has_flag("--rules") else []
    if job.trusted:
        args += job.default("--trust")
    if options.allow_tools is not None:
        args += job.default("--tools", ",".join(native_tools(options.allow_tools, TOOLS)))
    if options.deny_tools:
        args += job.default("--disallowed-tools", ",".join(native_tools(options.deny_tools, TOOLS)))
    blocks = [{"type": "text", "text": job.prompt}]
    blocks += [{"type": "image", "mimeType": i.media_type, "data": i.base64} for i in job.images]
    env = {"GROK_MAX_RETRIES": str(RETRIES)}
    if job.v1_url:
        env["GROK_XAI_API_BASE_URL"] = job.v1_url
    files = {_PROMPT: json.dumps(blocks)}
    return Launch([*args, *job.args], env, settings={_CONFIG: _settings(job)}, files=files)


def _settings(job: Job) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "cli": {"auto_update": False},
        "features": {"telemetry": False, "turn_summary": False},
    }
    if job.url:
        # A model that the case declares, such as a child's, cannot know the scripted model's port.
        names = [*filter(None, [job.model]), *job.read_settings(_CONFIG).get("model", {})]
        served = {"base_url": job.v1_url, "env_key": _KEY}
        settings["model"] = {name: {"model": name, **served} for name in names}
    return settings


ADAPTER = Adapter(
    title="Grok Build",
    package=Package("@xai-official/grok", "grok", native="bin/grok"),
    launch=launch,
    reader=GrokReader,
    key_variables=(_KEY,),
    login_file=".grok/auth.json",
    layout=Layout(
        ("AGENTS.md", "CLAUDE.md"),
        (".grok/skills", ".agents/skills", ".claude/skills"),
        (".grok/hooks/*.json", ".claude/settings.json"),
    ),
    refuses={"tool: skill": "it reads a skill as a file, with no tool of its own"},
)
