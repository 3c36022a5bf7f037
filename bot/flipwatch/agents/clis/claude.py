"""Claude Code."""

import json

from flipwatch.agents.adapter import RETRIES, Adapter, Job, Launch, Layout, native_tools
from flipwatch.agents.clis.claude_stream import TOOLS, ClaudeReader
from flipwatch.agents.npm import Package

# It refuses --dangerously-skip-permissions as root, which many runners are.
_APPROVED = (*native_tools(TOOLS, TOOLS), "Glob", "Grep", "WebFetch", "WebSearch")
_PERMISSION_FLAGS = ("--allowed-tools", "--permission-mode", "--dangerously-skip-permissions")
_FIRST_WITH_TOOLS_FLAG = (2, 1, 0)
_OTHER_OLD_TOOLS = ("BashOutput", "KillShell", "TodoWrite", "SlashCommand", "ExitPlanMode")


def launch(job: Job) -> Launch:
    args = ["-p", "--verbose", "--output-format", "stream-json"]
    args += job.default("--model", job.model)
    args += job.default("--append-system-prompt", job.rules)
    args += job.default("--max-turns", job.options.max_turns)
    args += job.default("--resume", job.session)
    args += _tool_flags(job)
    stdin = job.prompt
    if job.images:
        args += ["--input-format", "stream-json"]
        stdin = _message_with_images(job)
    env = {
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
    }
    if job.url:
        env["ANTHROPIC_BASE_URL"] = job.url.removesuffix("/v1")
    return Launch([*args, *job.args], env, stdin)


def _tool_flags(job: Job) -> list[str]:
    approved, denied, flags = list(_APPROVED), native_tools(job.options.deny_tools, TOOLS), []
    if job.options.allow_tools is not None:
        approved = native_tools(job.options.allow_tools, TOOLS)
        offered = list(dict.fromkeys(rule.partition("(")[0] for rule in approved))
        if job.version >= _FIRST_WITH_TOOLS_FLAG:
            flags += job.default("--tools", ",".join(offered))
        else:
            denied += [tool for tool in _APPROVED + _OTHER_OLD_TOOLS if tool not in offered]
    if approved:
        flags += job.default("--allowedTools", ",".join(approved), unless=_PERMISSION_FLAGS)
    return [*flags, "--disallowedTools", ",".join(denied)] if denied else flags


def _message_with_images(job: Job) -> str:
    sources = [{"type": "base64", "media_type": i.media_type, "data": i.base64} for i in job.images]
    content = [
        *({"type": "image", "source": s} for s in sources),
        {"type": "text", "text": job.prompt},
    ]
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


ADAPTER = Adapter(
    title="Claude Code",
    package=Package("@anthropic-ai/claude-code", "claude", native="claude"),
    launch=launch,
    reader=ClaudeReader,
    key_variables=("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"),
    login_file=".claude/.credentials.json",
    layout=Layout(("CLAUDE.md", "AGENTS.md"), (".claude/skills",), (".claude/settings.json",)),
    refuses={
        "untrusted": "it trusts every folder when it runs headless",
        "directory: missing": "it has no flag for the directory",
    },
)
