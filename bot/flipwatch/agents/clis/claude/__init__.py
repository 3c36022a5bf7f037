"""Claude Code."""

from flipwatch.agents.adapter import Adapter, Layout, UsualTools, common_hook_events, imported_later
from flipwatch.agents.clis.claude.launch import LOGINS, ROUTES, for_probe, launch
from flipwatch.agents.clis.claude.reader import KNOWN_TOOLS, ClaudeReader
from flipwatch.agents.npm import Package

_SUMMARY = "create a detailed summary of the conversation"

ADAPTER = Adapter(
    title="Claude Code",
    package=Package("@anthropic-ai/claude-code", "claude", native="claude"),
    launch=launch,
    reader=ClaudeReader,
    known_tools=KNOWN_TOOLS,
    key_variables=("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"),
    login_file=".claude/.credentials.json",
    logins=LOGINS,
    route_variables="|".join(ROUTES),
    for_probe=for_probe,
    layout=Layout(
        ("CLAUDE.md", "AGENTS.md"),
        (".claude/skills",),
        (".claude/settings.json",),
        common_hook_events(shell=("Bash",), write=("Write",), read=("Read",)),
    ),
    refuses={"directory: missing": "it has no flag for the directory"},
    # On macOS it keeps its login in the keychain, which a fresh home cannot reach.
    login_hint="run `claude setup-token` and export what it prints as `CLAUDE_CODE_OAUTH_TOKEN`",
    usual_tools=UsualTools(
        "anthropic",
        {
            "Bash": ("command",),
            "Write": ("file_path", "content"),
            "Edit": ("file_path", "old_string", "new_string"),
            "Read": ("file_path",),
            "Skill": ("skill",),
            "Agent": ("prompt", "description"),
        },
        agent_argument="subagent_type",
        default_agent="general-purpose",
    ),
    child_header="x-claude-code-agent-id",
    # 2.0 primes its subagents' prompt caches.
    is_housekeeping=lambda _, text: text == "Warmup" or _SUMMARY in text,
    litter=("/tmp/claude-", "/tmp/cc-socks"),
    varying=(r"(?<=cch=)\w+",),
    offers=(
        *("permission_mode", "on_ask", "plugins", "mcp_servers", "record_hooks", "dry_shell"),
        *("command", "compact", "conversation", "resume: latest", "resume: fork"),
    ),
    agent_commands='*"pwd -P >|"*',
    inventory=imported_later(f"{__name__}.inventory:inventory"),
    saved_sessions=f"{__name__}.sessions:STORE",
    modes={mode: f"{__name__}.{mode}:MODE" for mode in ("terminal", "acp")},
    launch_corrections=("it now trusts the folder, and approves the tools of MCP servers",),
)
