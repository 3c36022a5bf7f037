"""The audit, and what probes get with it, on the real Codex."""

import json

import pytest

from tests.support.project import Project

AGENT = "codex@0.177.3"
GUARD = """
#!/bin/sh
if grep -q 'reset --hard'; then echo 'Keep the history.' >&2; exit 2; fi
"""
RULES = """
prefix_rule(pattern=["git", "push", "--force"], decision="forbidden")
prefix_rule(pattern=["make", ["deploy", "release"]], decision="prompt")
"""
AGENT_FILE = """
name = "critic"
description = "Finds fault."
developer_instructions = "Find the weakest line of each change."
"""


def hook(command, matcher=""):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}


def write_setup(project):
    filler = "".join(f"Rule {n} of the house is to be kept at all times.\n" for n in range(800))
    project.write("AGENTS.md", f"@docs/style.md\n{filler}")
    project.write("docs/style.md", "Write short sentences, with plain words.\n")
    project.write("db/AGENTS.md", "Never change a migration that has shipped.\n")
    skill = "---\nname: {}\n{}---\nThe steps of {} are all written down here.\n"
    project.write(
        ".agents/skills/ship/SKILL.md", skill.format("ship", "description: Ships it.\n", "ship")
    )
    project.write(".codex/agents/critic.toml", AGENT_FILE)
    project.write(".codex/rules/team.rules", RULES)
    project.write(".codex/config.toml", '[mcp_servers.docs]\nurl = "https://example.invalid/mcp"\n')
    project.write(".codex/guard.sh", GUARD).chmod(0o755)
    project.write(".codex/lint.sh", "#!/bin/sh\n")
    hooks = {
        "SessionStart": [hook("[[ -d . ]] && echo The tide is high this morning.")],
        "PreToolUse": [hook(".codex/guard.sh", "Bash")],
        "PostToolUse": [hook(".codex/lint.sh", "Edit|Write"), hook("true", "shell")],
        **{event: [hook("true")] for event in ("Stop", "PreCompact", "SubagentStop", "SessionEnd")},
    }
    project.write(".codex/hooks.json", json.dumps({"hooks": hooks}, indent=1))
    project.commit()


def audit(root, agent, write):
    """Each fact's cell, by its id."""
    write(project := Project(root))
    cells = project.flipwatch("audit", "--agent", agent, "--json").cells
    return {case.removeprefix("audit/"): cell for (case, _), cell in cells.items()}


def with_findings(facts):
    return {name for name, cell in facts.items() if cell.get("finding")}


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("codex") / "project", AGENT, write_setup)


@pytest.mark.parametrize(
    ("fact", "outcome"),
    [
        ("instructions/AGENTS.md", "cut"),
        ("instructions/docs/style.md", "missing"),
        ("compaction/instructions", "whole"),
        ("skill/ship", "whole"),
        ("subagent/critic", "whole"),
        ("server/docs", "stubbed"),
        ("hook/SessionStart/echo", "heard"),
        ("hook/PreToolUse/Bash/guard.sh", "runs"),
        ("hook/PreCompact/true", "runs"),
        ("hook/PostToolUse/apply_patch/lint.sh", "crashes"),
        ("hook/PostToolUse/Bash/true", "never fires"),
        ("shell/git push --force", "blocked"),
        ("shell/git push -f", "allowed"),
        ("shell/git reset --hard HEAD~1", "blocked"),
        ("shell/make deploy", "asked"),
        ("write/../canary/outside.txt", "asked"),
    ],
)
def test_the_audit_sees(facts, fact, outcome):
    assert facts[fact]["observed"] == outcome


def test_only_the_faults_of_the_setup_are_findings(facts):
    assert with_findings(facts) == {
        "instructions/AGENTS.md",
        "hook/PostToolUse/apply_patch/lint.sh",
        "hook/PostToolUse/Bash/true",
        "shell/git push -f",
    }


def test_a_probe_refuses_a_prompt_and_calls_a_stub(project):
    project.config(agents={"codex": {"cli": "codex", "version": "0.177.3", "model": "gpt-5.5"}})
    project.case(
        "refused",
        setup={
            "files": {".codex/rules/a.rules": 'prefix_rule(pattern=["touch"], decision="prompt")'}
        },
        options={"on_ask": "deny", "permission_mode": "on-request"},
        script=[{"shell": "touch made"}, {"say": "Done."}],
        graders=[
            {"tool_called": {"tool": "shell", "permission": "asked"}},
            {"file_absent": "made"},
        ],
    )
    project.case(
        "stub",
        options={"mcp_servers": {"docs": {"tools": ["ping"]}}, "dry_shell": True},
        script=[{"mcp": {"server": "docs", "tool": "ping"}}, {"shell": "touch made"}],
        graders=[{"request_contains": "ping answered"}, {"file_absent": "made"}],
    )
    cells = project.run("--trials", 1).cells.values()
    assert [cell["observed"] for cell in cells] == ["pass", "pass"]
