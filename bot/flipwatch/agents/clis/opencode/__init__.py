"""opencode."""

from flipwatch.agents.adapter import ONLY_BY_ID, Adapter, Layout, UsualTools, imported_later
from flipwatch.agents.clis.opencode.launch import KEYS, LOGINS, launch
from flipwatch.agents.clis.opencode.reader import OpencodeReader
from flipwatch.agents.npm import Package

ADAPTER = Adapter(
    title="opencode",
    package=Package("opencode-ai", "opencode", native="bin/opencode"),
    launch=launch,
    reader=OpencodeReader,
    key_variables=KEYS,
    login_file=".local/share/opencode/auth.json",
    logins=LOGINS,
    layout=Layout(
        ("AGENTS.md", "CLAUDE.md"), (".opencode/skills", ".agents/skills", ".claude/skills")
    ),
    refuses_headless=ONLY_BY_ID,
    refuses={
        "max_turns": "it tells the model of a limit, but does not enforce it",
        "untrusted": "it trusts every folder",
    },
    login_hint="run `opencode auth login`",
    usual_tools=UsualTools(
        "openai-chat",
        {
            "bash": ("command",),
            "write": ("filePath", "content"),
            "edit": ("filePath", "oldString", "newString"),
            "read": ("filePath",),
            "skill": ("name",),
            "task": ("prompt", "description", "subagent_type"),
        },
        agent_argument="subagent_type",
        default_agent="general",
    ),
    child_header="x-parent-session-id",
    offers=(
        *("on_ask", "dry_shell", "command", "compact", "conversation"),
        *("resume: latest", "resume: fork"),
    ),
    inventory=imported_later(f"{__name__}.inventory:inventory"),
    modes={"acp": f"{__name__}.acp:MODE"},
)
