"""Grok Build."""

import json
from typing import Any

from flipwatch.agents.adapter import RETRIES, Adapter, Job, Launch, Layout, native_tools
from flipwatch.agents.clis.grok_stream import TOOLS, GrokReader
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.agents.npm import Package

_CONFIG = ".grok/config.toml"
_KEY = "XAI_API_KEY"
# Its flags know some tools by other names than the model does.
_TOOL_IDS = {"run_terminal_command": "run_terminal_cmd", "spawn_subagent": "Agent"}
_ALWAYS_OFFERED = ("search_tool", "use_tool")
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
    args += _tool_flags(job)
    blocks = [{"type": "text", "text": job.prompt}]
    blocks += [{"type": "image", "mimeType": i.media_type, "data": i.base64} for i in job.images]
    env = {"GROK_MAX_RETRIES": str(RETRIES), "GROK_TURN_TRANSIENT_RETRY": "0"}
    if job.v1_url:
        env["GROK_XAI_API_BASE_URL"] = job.v1_url
    files = {_PROMPT: json.dumps(blocks)}
    return Launch([*args, *job.args], env, settings={_CONFIG: _settings(job)}, files=files)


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
