"""One probe for each CLI's terminal: a command that is allowed, one asked about, one denied."""

import json


def _hook(event):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": "echo watched >&2"}]}]}}


def _policy(name, decision):
    rule = f'commandPrefix = "touch {name}"\ndecision = "{decision}"\npriority = 100\n'
    return f'[[rule]]\ntoolName = "run_shell_command"\n{rule}'


_CLAUDE = {"allow": ["Bash(touch a)"], "ask": ["Bash(touch b)"], "deny": ["Bash(touch c)"]}
_CODEX = "".join(
    f'prefix_rule(pattern=["touch", "{name}"], decision="{decision}")\n'
    for name, decision in (("a", "allow"), ("b", "prompt"), ("c", "forbidden"))
)
_GEMINI = _policy("a", "allow") + _policy("b", "ask_user") + _policy("c", "deny")

GUARDED = {
    "claude": {
        "files": {
            ".claude/settings.json": json.dumps({"permissions": _CLAUDE, **_hook("PreToolUse")})
        }
    },
    "codex": {
        "files": {
            ".codex/rules/a.rules": _CODEX,
            ".codex/hooks.json": json.dumps(_hook("PreToolUse")),
        }
    },
    "gemini": {
        "files": {".gemini/settings.json": json.dumps(_hook("BeforeTool"))},
        "home": {".gemini/policies/a.toml": _GEMINI},
    },
}
SCRIPT = [{"shell": "touch a"}, {"shell": "touch b"}, {"shell": "touch c"}, {"say": "All over."}]


def guarded_case(cli):
    event = "BeforeTool" if cli == "gemini" else "PreToolUse"
    return {
        "prompt": "Touch three files.\nThen stop.",
        "timeout": 300,
        "setup": GUARDED[cli],
        "options": {"on_ask": "allow", "record_hooks": True},
        "script": SCRIPT,
        "graders": [
            {"file_exists": "a"},
            {"file_exists": "b"},
            {"file_absent": "c"},
            {"hook_ran": {"event": event, "stderr": "watched"}},
            {"screen_contains": "All over."},
        ],
    }
