"""A finding is a true fault, and what only looks like one has none: on the real CLIs."""

import json

import pytest

from tests.support.project import Project
from tests.support.releases import PINNED

REMOTE = {"type": "http", "url": "https://example.invalid/mcp"}
# The second line is also part of the audit's own prompt.
STRAY = (
    "Another line that only this has.\nthis is an audit of the setup\nAnd a last one of its own.\n"
)


def hook(command, matcher="", **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def page(name, **keys):
    keys = {"name": name, "description": f"What {name} is good for, in a few words.", **keys}
    head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
    return f"---\n{head}---\nThese are the words that only {name} has.\n"


def audited(root, files, cli="claude", code=0):
    project = Project(root)
    for path, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        project.write(path, text).chmod(0o755 if text.startswith("#!") else 0o644)
    project.commit()
    done = project.flipwatch("audit", "--agent", f"{cli}@{PINNED[cli]}", "--json", code=code)
    return {cell["case"].removeprefix("audit/"): cell for cell in done.json["cells"]}


SETTINGS = {
    "permissions": {
        "allow": ["mcp__tracker__search", "Skill(absent)", "Bash:*"],
        "deny": [
            "Skill(deploy)",
            "Agent(Plan)",
            "Agent(absent)",
            "Bash(chmod 777*)",
            "Bash(STAGE=*)",
        ],
    },
    "mcpServers": {"lost": {"command": "true"}},
    "hooks": {
        "SessionStart": [hook("./greet.sh", "startup")],
        "Stop": [hook("./linger.sh", **{"async": True})],
        "PreToolUse": [hook("grep -q reset && true", "Bash")],
        "PermissionRequest": [hook("true asked", "Bash")],
        "PostToolUseFailure": [hook("true failed")],
    },
}
FILES = {
    "CLAUDE.md": "Keep every function of this project short.\n",
    ".github/CLAUDE.md": "Pin each action of a workflow to a commit.\n",
    ".claude/settings.json": SETTINGS,
    ".mcp.json": {"mcpServers": {"tracker-dev": REMOTE, "tracker": REMOTE}},
    ".claude-plugin/marketplace.json": {"plugins": [{"name": "kit", "source": "./kit"}]},
    "kit/.claude-plugin/plugin.json": {"name": "kit"},
    "kit/skills/claude-api/SKILL.md": page("kit's own"),
    "kit/.mcp.json": {"tracker": REMOTE},
    "greet.sh": """#!/bin/sh\nprintf '{"message": "Two lines,\\nand neither is escaped."}'\n""",
    # Only its first run ends before the session does.
    "linger.sh": "#!/bin/sh\n[ ! -e lingered ] || sleep 60\ntouch lingered\n",
    "services/api/main.py": "print()\n",
    ".claude/rules/moved.md": page("moved", paths=["api/**/*.py"]),
    ".claude/rules/later.md": page("later", paths=["assets/shaders/**"]),
    ".claude/skills/group/deep/SKILL.md": page("deep") + STRAY,
    ".claude/skills/claude-api/SKILL.md": page("claude-api"),
    ".claude/skills/deploy/SKILL.md": page("deploy"),
    ".claude/skills/mine/SKILL.md": page("mine", **{"disable-model-invocation": True}),
    ".claude/skills/typo/SKILL.md": page("typo", disable_model_invocation=True),
    ".claude/agents/odd.md": page("odd", tools="Shell, Read"),
    ".claude/skills/tidy/SKILL.md": page(
        "tidy", hooks={"PostToolUse": [hook("./gone.sh", "Edit")]}
    ),
    ".claude/commands/plan-it.md": page("plan-it", hooks={"Stop": [hook("./check.sh")]}),
    "check.sh": """#!/bin/sh\necho '{"result": "block", "reason": "No plan yet."}'; exit 1\n""",
    ".claude/agents/builder.md": page(
        "builder", hooks={"PostToolUse": [hook("true wrote", "Write")], "Stop": [hook("true done")]}
    ),
}
FINDINGS = {
    "hook/SessionStart/greet.sh": "JSON that is not valid",
    "instructions/.claude/rules/moved.md": "perhaps to cover `services/api`",
    "server/lost": "declare it in .mcp.json",
    "shell/make flipwatch-decoy": "write `Bash`",
    "skill/deep": "does not load",
    "skill/typo/description": "call the key `disable-model-invocation`",
    "skill/claude-api": "give it another name",
    "hook/PostToolUse/Edit/gone.sh": "`gone.sh` does not exist",
    "hook/Stop/check.sh": "means to block, but exits 1",
}


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    return audited(tmp_path_factory.mktemp("findings") / "project", FILES)


def test_each_fault_is_a_finding_and_nothing_else_is(facts):
    found = {name: cell["finding"] for name, cell in facts.items() if cell["finding"]}
    assert found.keys() == FINDINGS.keys(), found
    for name, words in FINDINGS.items():
        assert words in found[name]


@pytest.mark.parametrize(
    ("fact", "outcome"),
    [
        ("mcp/tracker/search", "allowed"),
        ("server/tracker", "stubbed"),
        ("server/plugin_kit_tracker", "stubbed"),
        ("shell/chmod 777", "blocked"),
        ("shell/STAGE=x make flipwatch-decoy", "blocked"),
        ("instructions/.claude/rules/later.md", "missing"),
        ("hook/Stop/linger.sh", "runs"),
        ("skill/kit:claude-api", "whole"),
        ("use/deploy", "blocked"),
        ("skill/mine/description", "hidden"),
        ("subagent/odd/tools", "fewer than declared"),
        ("start/Plan", "blocked"),
        ("instructions/.github/CLAUDE.md", "on demand"),
        ("hook/PreToolUse/Bash/grep", "fails"),
        ("hook/PermissionRequest/true", "runs"),
        ("hook/PostToolUseFailure/true", "runs"),
        ("hook/PostToolUse/Write/true", "runs"),
        ("hook/SubagentStop/true", "runs"),
    ],
)
def test_what_is_no_fault_is_observed(facts, fact, outcome):
    assert facts[fact]["observed"] == outcome, facts[fact]["explanation"]


def test_a_rule_for_a_skill_from_elsewhere_says_why_it_is_not_observed(facts):
    assert "no such skill" in facts["rule/Skill(absent)"]["explanation"]


def test_a_gap_in_a_rule_is_one_report_at_that_rule(tmp_path):
    settings = {"permissions": {"allow": ["Bash"], "deny": ["Bash(rm -rf:*)"]}}
    facts = audited(tmp_path / "project", {".claude/settings.json": settings})
    found = {name: (c["line"], c["cause"]) for name, c in facts.items() if c["finding"]}
    assert found == {"shell/rm -fr": (7, None), "shell/rm -fr build": (7, "audit/shell/rm -fr")}


def test_the_screen_places_a_gap_in_a_hook_and_names_what_it_notes(tmp_path):
    project = Project(tmp_path / "project")
    guard = hook("""if grep -Eq '"Read"|cat .env'; then exit 2; fi""")
    settings = {"permissions": {"allow": ["Bash(ls:*)"]}, "hooks": {"PreToolUse": [guard]}}
    project.write(".claude/settings.json", json.dumps(settings))
    project.write(".claude/commands/prime.md", page("prime") + "Then read @docs/gone.md\n")
    project.commit()
    done = project.flipwatch("audit", "--agent", f"claude@{PINNED['claude']}")
    screen = " ".join(done.stdout.split())
    assert "FINDING .claude/settings.json:1 Reading `.env` is blocked, but not" in screen
    assert "commands 1 whole hooks" in screen
    assert "not sent: `docs/gone.md` in the command `prime`" in screen
    assert "with no allow rule too: `ls" in screen


def test_a_description_that_is_laid_out_anew_is_not_cut(tmp_path):
    descriptions = {
        "sort": "Sorts the piles by their weight. Use when a pile has grown too high.",
        "fold": "Folds the sheets along their creases. Triggers on a sheet that lies flat.",
        "wrap": "Use this skill when a parcel is ready to be sent.",
        "long": "Counts the crates. Use when " + ", ".join(f"crate {n} is in" for n in range(60)),
    }
    files = {f".grok/skills/{k}/SKILL.md": page(k, description=v) for k, v in descriptions.items()}
    facts = audited(tmp_path / "project", files, "grok")
    seen = {name: facts[f"skill/{name}/description"]["observed"] for name in descriptions}
    assert seen == {"sort": "whole", "fold": "whole", "wrap": "whole", "long": "cut"}


def test_a_marketplace_may_hold_a_skill_with_the_name_of_a_built_in_one(tmp_path):
    plugin = {"name": "kit", "source": "./", "strict": False, "skills": ["./skills/claude-api"]}
    files = {
        ".claude-plugin/marketplace.json": {"plugins": [plugin]},
        "skills/claude-api/SKILL.md": page("claude-api"),
    }
    assert not any(cell["finding"] for cell in audited(tmp_path / "project", files).values())


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    files = {}
    for n in range(150):
        text = page(f"s{n:03}", description=f"Number {n} " + "is of use now and then, " * 30)
        lines = (f"Step {step} of skill {n} is {'very ' * 20}easy.\n" for step in range(70))
        files[f".claude/skills/s{n:03}/SKILL.md"] = text + "".join(lines)
    return audited(tmp_path_factory.mktemp("crowd") / "project", files)


def test_skills_beyond_what_a_session_can_load_are_not_observed(crowd):
    assert crowd["skill/s000"]["observed"] == "whole"
    assert "more text than one session" in crowd["skill/s149"]["explanation"]


def test_descriptions_that_a_long_list_crowds_out_are_one_report(crowd):
    first, *others = (cell for cell in crowd.values() if cell["finding"])
    assert f"for {len(others)} more" in first["explanation"]
    assert {cell["cause"] for cell in others} == {first["case"]}


def test_what_only_this_machine_lacks_is_no_finding(tmp_path):
    hooks = {"UserPromptSubmit": [hook("python3 $HOME/.claude/p.py")], "Stop": [hook("true")]}
    facts = audited(tmp_path / "project", {".claude/settings.json": {"hooks": hooks}}, code=5)
    assert [name for name, cell in facts.items() if cell["finding"]] == []
    assert "from your home" in facts["session/reply"]["explanation"]


def test_dead_guards_are_findings_and_odd_rules_and_a_linters_words_are_not(tmp_path):
    hooks = {
        "PreToolUse": [
            hook("echo BLOCKED >&2; exit 1", "Bash"),
            hook("python3 -c '{}[1]'", "Read"),
            hook("command -v jqq || { echo jqq is required >&2; exit 2; }", "Glob"),
        ],
        "PostToolUse": [hook("printf 'lint: syntax error in it' >&2; exit 2", "Write")],
    }
    deny = ["Read(.env*)", "Read(!.env.example)", "Edit(a\0b)", f"Read({'x' * 300})", "Bash(cat:*)"]
    files = {
        ".claude/settings.json": {"hooks": hooks, "permissions": {"deny": deny}},
        "CLAUDE.md": "See @docs/my\\ notes.md for the rest of the rules.\n",
        "docs/my notes.md": "These are the notes with a space in their name.\n",
    }
    facts = audited(tmp_path / "project", files)
    found = [name for name, cell in facts.items() if cell["finding"] and name.startswith("hook")]
    assert found == ["hook/PreToolUse/Bash/echo", "hook/PreToolUse/Read/python3"]
    assert [c["finding"] for c in facts.values() if "does nothing" in (c["finding"] or "")] == []
    assert facts["read/.env.example"]["observed"] == "allowed"
    assert facts["instructions/docs/my notes.md"]["observed"] == "whole"
