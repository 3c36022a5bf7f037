"""Grok Build."""

from collections.abc import Mapping

from flipwatch.agents.adapter import (
    ONLY_BY_ID,
    Adapter,
    Layout,
    Login,
    UsualTools,
    common_hook_events,
    imported_later,
)
from flipwatch.agents.clis.grok.launch import KEY, launch
from flipwatch.agents.clis.grok.reader import GrokReader
from flipwatch.agents.npm import Package


def _is_summary(headers: Mapping[str, str], _: str) -> bool:
    return headers.get("x-grok-req-id", "").startswith("xai-turn-summary")


ADAPTER = Adapter(
    title="Grok Build",
    package=Package("@xai-official/grok", "grok", native="bin/grok"),
    launch=launch,
    reader=GrokReader,
    key_variables=(KEY,),
    login_file=".grok/auth.json",
    logins=(
        Login(".grok/auth.json", "subscription", "file"),
        Login(KEY, url="GROK_XAI_API_BASE_URL"),
    ),
    route_variables=r"GROK_(MODELS_\w+_URL|CLI_\w*BASE_URL|AUTH|AUTH_PROVIDER_\w+|CODE_XAI_API_KEY)",
    layout=Layout(
        ("AGENTS.md", "CLAUDE.md"),
        (".grok/skills", ".agents/skills", ".claude/skills"),
        (".grok/hooks/*.json", ".claude/settings.json"),
        common_hook_events(shell=("Bash",), write=("Write",), read=("Read", "read_file")),
    ),
    refuses_headless=ONLY_BY_ID,
    refuses={"tool: skill": "it reads a skill as a file, with no tool of its own"},
    login_hint="run `grok login`",
    usual_tools=UsualTools(
        "openai-chat",
        {
            "run_terminal_command": ("command", "description"),
            "write": ("file_path", "content"),
            "search_replace": ("file_path", "old_string", "new_string"),
            "read_file": ("target_file",),
            "spawn_subagent": ("prompt", "description"),
        },
        agent_argument="subagent_type",
        default_agent="general-purpose",
        mcp_tool="{server}__{tool}",
    ),
    is_housekeeping=_is_summary,
    litter=("/tmp/sessions/",),
    offers=(
        *("permission_mode", "on_ask", "dry_shell", "command", "conversation"),
        *("resume: latest", "resume: fork"),
    ),
    inventory=imported_later(f"{__name__}.inventory:inventory"),
    modes={"acp": f"{__name__}.acp:MODE"},
)
