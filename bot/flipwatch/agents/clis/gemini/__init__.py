"""Gemini CLI."""

from flipwatch.agents.adapter import Adapter, HookEvents, Layout, UsualTools, imported_later
from flipwatch.agents.clis.gemini.launch import LOGINS, launch
from flipwatch.agents.clis.gemini.reader import GeminiReader
from flipwatch.agents.npm import Package

_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_ON_TOOLS = {"shell": ("run_shell_command",), "write": ("write_file",), "read": ("read_file",)}
_HOOK_EVENTS: HookEvents = {
    **dict.fromkeys(("BeforeTool", "AfterTool"), _ON_TOOLS),
    **{event: {"": ()} for event in ("BeforeAgent", "AfterAgent", "BeforeModel", "AfterModel")},
    "SessionStart": {"": ("startup",)},
    "BeforeToolSelection": {"": ()},
    "SessionEnd": {"": ()},
}

ADAPTER = Adapter(
    title="Gemini CLI",
    package=Package("@google/gemini-cli", "gemini"),
    launch=launch,
    reader=GeminiReader,
    key_variables=_KEYS,
    login_file=".gemini/oauth_creds.json",
    logins=LOGINS,
    layout=Layout(
        ("GEMINI.md",),
        (".gemini/skills", ".agents/skills"),
        (".gemini/settings.json",),
        _HOOK_EVENTS,
    ),
    refuses={
        "images": "it attaches nothing when headless; let the agent read the file",
        "directory: missing": "it has no flag for the directory",
    },
    login_hint="run `gemini` and sign in",
    usual_tools=UsualTools(
        "gemini",
        {
            "run_shell_command": ("command",),
            "write_file": ("file_path", "content"),
            "replace": ("file_path", "old_string", "new_string", "instruction"),
            "read_file": ("file_path",),
            "activate_skill": ("name",),
            "invoke_agent": ("prompt", "agent_name"),
        },
        agent_argument="agent_name",
        default_agent="generalist",
    ),
    offers=(
        *("permission_mode", "on_ask", "mcp_servers", "record_hooks", "dry_shell"),
        *("command", "resume: latest"),
    ),
    agent_commands='"shopt -u promptvars"*',
    inventory=imported_later(f"{__name__}.inventory:inventory"),
    saved_sessions=f"{__name__}.sessions:STORE",
    modes={mode: f"{__name__}.{mode}:MODE" for mode in ("terminal", "acp")},
    varying=(r"(?<=PGID: )\d+",),
)
