"""The agent releases that `make test` installs. Tests use these, and never the latest one."""

CLAUDE = "2.1.358"
# The first of these keeps a repository's AGENTS.md from the model, and the second sends it.
CLAUDE_WITHOUT_AGENTS_MD = "2.1.207"
CLAUDE_WITH_AGENTS_MD = "2.1.328"

PINNED = {
    "claude": CLAUDE,
    "codex": "0.177.3",
    "gemini": "0.72.0",
    "opencode": "1.19.5",
    "grok": "1.0.41",
    "copilot": "1.0.102",
}
# It has no adapter, and stands for any agent that speaks ACP.
QWEN = "0.24.4"
QWEN_PACKAGE = "@qwen-code/qwen-code"
ALL_RELEASES = [
    *PINNED.items(),
    ("claude", CLAUDE_WITHOUT_AGENTS_MD),
    ("claude", CLAUDE_WITH_AGENTS_MD),
]
