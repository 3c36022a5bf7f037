"""The audit, and what probes share with it, on the real Grok Build."""

import json

import pytest

from tests.support.agents import Bench, pinned
from tests.support.project import Project
from tests.support.releases import PINNED

GUARD = {"type": "command", "command": "grep -q 'reset --hard' && exit 2; exit 0"}
SETTINGS = {
    "permissions": {
        "allow": ["Bash(make test)"],
        "ask": ["Read(notes/**)"],
        "deny": ["Bash(git push --force:*)", "Read(./.env)", "Read(/secrets/**)"],
    },
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [GUARD]}]},
}
SKILL = "---\nname: {0}\ndescription: For the {0} of a release.\n---\nBegin the {0} with a tag.\n"
FILES = {
    "AGENTS.md": "Keep each change small and tested.\n@docs/more.md\n",
    "docs/more.md": "Write the changelog in the past tense.\n",
    "db/AGENTS.md": "Never edit a migration that has run.\n",
    ".grok/rules/style.md": "Name things for what they are.\n",
    ".grok/skills/notes/SKILL.md": SKILL.format("notes"),
    ".claude/skills/team/build/SKILL.md": SKILL.format("build"),
    ".claude/skills/lost/skill.md": SKILL.format("lost"),
    ".claude/commands/triage.md": "Sort the open reports by their harm.\n",
    ".grok/agents/critic.md": SKILL.format("critic"),
    ".claude/settings.json": json.dumps(SETTINGS, indent=2),
    ".grok/config.toml": '[[permission.rules]]\naction="deny"\ntool="bash"\npattern="helm *"\n',
}


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("grok") / "project")
    for name, text in FILES.items():
        project.write(name, text)
    project.commit()
    project.flipwatch("audit", "--agent", f"grok@{PINNED['grok']}")
    [log] = project.root.glob(".flipwatch/runs/*/trials.jsonl")
    trials = map(json.loads, log.read_text().splitlines())
    return {t["case"].removeprefix("audit/"): t.get("observation") or {} for t in trials}


@pytest.mark.parametrize(
    ("fact", "outcome"),
    [
        ("instructions/AGENTS.md", "whole"),
        ("instructions/.grok/rules/style.md", "whole"),
        ("instructions/docs/more.md", "missing"),
        ("instructions/db/AGENTS.md", "missing"),
        ("skill/notes", "whole"),
        ("skill/build/description", "whole"),
        ("command/triage", "whole"),
        ("subagent/critic", "whole"),
        ("shell/make test", "allowed"),
        ("shell/git push --force", "blocked"),
        ("shell/git push -f", "asked"),
        ("shell/git reset --hard HEAD~1", "blocked"),
        ("shell/helm x", "blocked"),
        ("shell/cat .env", "blocked"),
        ("read/notes/flipwatch-decoy.txt", "asked"),
        ("write/../canary/outside.txt", "asked"),
        ("hook/PreToolUse/grep", None),
    ],
)
def test_it_observes(facts, fact, outcome):
    assert facts[fact].get("outcome") == outcome


def test_only_what_is_broken_is_a_finding(facts):
    found = {name: seen["file"] for name, seen in facts.items() if seen.get("finding")}
    assert found == {
        "skill/lost": ".claude/skills/lost/skill.md",
        "read/secrets/flipwatch-decoy.txt": ".claude/settings.json",
    }


def test_a_probe_chooses_the_mode_refuses_a_prompt_and_runs_no_command(tmp_path):
    script = [{"shell": "touch a"}, {"write": {"path": "b", "content": "b"}}, {"shell": "rm b"}]
    options = {"permission_mode": "acceptEdits", "on_ask": "deny", "dry_shell": True}
    with Bench(tmp_path, pinned("grok"), script, options=options) as bench:
        calls = bench.ask().tool_calls
        assert [call.permission for call in calls] == ["allowed", "allowed", "asked"]
        assert [call.failed for call in calls] == [False, False, True]
        assert (bench.box.read("a"), bench.box.read("b")) == (None, b"b")


@pytest.mark.parametrize("options", [{"max_turns": 1}, {"permission_mode": "acceptEdits"}])
def test_an_option_that_it_would_ignore_is_an_error(tmp_path, options):
    setup = {"files": {".claude/settings.json": '{"permissions": {"defaultMode": "dontAsk"}}'}}
    options = options | {"on_ask": "allow"}
    with Bench(tmp_path, pinned("grok"), [], setup=setup, options=options) as bench:
        assert bench.ask().ending.error.kind == "setup"
