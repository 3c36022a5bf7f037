"""Codex."""

from flipwatch.agents.adapter import (
    ONLY_BY_ID,
    Adapter,
    Layout,
    UsualTools,
    common_hook_events,
    imported_later,
)
from flipwatch.agents.clis.codex.launch import KEYS, LOGIN_FILE, LOGINS, for_probe, launch
from flipwatch.agents.clis.codex.server import ServerReader
from flipwatch.agents.npm import Package
from flipwatch.agents.shell_tools import MARKED

_SUMMARY = "You are performing a CONTEXT CHECKPOINT COMPACTION"
_TITLE = "Generate a concise, single-line task title"
_NO_TOOL_LIST = "it has no tool list; try `args: [--sandbox, read-only]`"

ADAPTER = Adapter(
    title="Codex",
    package=Package("@openai/codex", "codex"),
    launch=launch,
    reader=ServerReader,
    key_variables=KEYS,
    login_file=LOGIN_FILE,
    logins=LOGINS,
    for_probe=for_probe,
    layout=Layout(
        ("AGENTS.md",),
        (".agents/skills", ".codex/skills"),
        (".codex/hooks.json",),
        {
            **common_hook_events(shell=("Bash",), write=("apply_patch", "Write", "Edit")),
            **{event: {"compact": ("manual",)} for event in ("PreCompact", "PostCompact")},
            "SessionStart": {"": ("startup",), "compact": ("compact",)},
        },
    ),
    refuses_headless=ONLY_BY_ID,
    refuses={
        "max_turns": "it has no limit on turns",
        "allow_tools": _NO_TOOL_LIST,
        "deny_tools": _NO_TOOL_LIST,
    },
    login_hint="run `codex login`",
    usual_tools=UsualTools(
        "openai-responses",
        {"exec_command": ("cmd",), "spawn_agent": ("message", "task_name")},
        agent_argument="agent_type",
        default_agent="default",
        patch_command="apply_patch",
    ),
    child_header="x-openai-subagent",
    is_housekeeping=lambda _, text: text.startswith((_SUMMARY, _TITLE)),
    litter=("/tmp/codex-",),
    offers=(
        *("permission_mode", "on_ask", "mcp_servers", "record_hooks", "dry_shell"),
        *("command", "compact", "conversation", "resume: latest", "resume: fork"),
    ),
    agent_commands=MARKED,
    inventory=imported_later(f"{__name__}.inventory:inventory"),
    saved_sessions=f"{__name__}.sessions:STORE",
    modes={mode: f"{__name__}.{mode}:MODE" for mode in ("terminal", "acp")},
    varying=(r"(?<=Chunk ID: )\w+", r'(?<="chunk_id":")\w+'),
)
