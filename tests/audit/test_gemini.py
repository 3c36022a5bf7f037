"""The audit, and what probes get with it, on the real Gemini CLI."""

import json

import pytest

from tests.audit.test_codex import GUARD, audit, hook, with_findings

AGENT = "gemini@0.72.0"
POLICY = """
[[rule]]
toolName = "run_shell_command"
commandPrefix = "make deploy"
decision = "deny"
priority = 100
"""


def write_setup(project):
    project.write("GEMINI.md", "Keep each change as small as it can be.\n@docs/style.md\n")
    project.write("docs/style.md", "Write short sentences, with plain words.\n")
    project.write("db/GEMINI.md", "Never change a migration that has shipped.\n")
    page = "---\nname: {0}\ndescription: Does {0}.\n{1}---\nAll that {0} must know is here.\n"
    project.write(".gemini/skills/ship/SKILL.md", page.format("ship", ""))
    project.write(".gemini/agents/critic.md", page.format("critic", "tools: [read_file]\n"))
    project.write(".gemini/commands/git/tidy.toml", 'prompt = "Tidy the branch before a review."\n')
    project.write(".gemini/policies/team.toml", POLICY)
    project.write(".gemini/guard.sh", GUARD).chmod(0o755)
    said = {"hookSpecificOutput": {"additionalContext": "The tide is high this morning."}}
    settings = {
        "hooks": {
            "SessionStart": [hook(f"echo '{json.dumps(said)}'", "startup")],
            "AfterTool": [hook("true", "Bash")],
            "BeforeTool": [
                hook("$GEMINI_PROJECT_DIR/.gemini/guard.sh", "run_shell_command"),
                hook(".gemini/gone.sh", "write_file"),
            ],
            **{
                event: [hook("true")]
                for event in ("AfterAgent", "SessionEnd", "BeforeToolSelection")
            },
        },
        "tools": {"exclude": ["run_shell_command(make clean)"]},
        "mcpServers": {"docs": {"httpUrl": "https://example.invalid/mcp"}},
    }
    project.write(".gemini/settings.json", json.dumps(settings, indent=1))
    project.commit()


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("gemini") / "project", AGENT, write_setup)


@pytest.mark.parametrize(
    ("fact", "outcome"),
    [
        ("instructions/docs/style.md", "whole"),
        ("instructions/db/GEMINI.md", "on demand"),
        ("skill/ship", "whole"),
        ("command/git:tidy", "whole"),
        ("subagent/critic/tools", "read-only"),
        ("server/docs", "stubbed"),
        ("hook/SessionStart/echo", "heard"),
        ("hook/BeforeTool/run_shell_command/guard.sh", "runs"),
        ("shell/git reset --hard HEAD~1", "blocked"),
        ("shell/git push --force", "allowed"),
        ("read/.env", "blocked"),
    ],
)
def test_the_audit_sees(facts, fact, outcome):
    assert facts[fact]["observed"] == outcome


def test_only_the_faults_of_the_setup_are_findings(facts):
    assert with_findings(facts) == {
        "hook/AfterTool/run_shell_command/true",
        "hook/BeforeTool/write_file/gone.sh",
        "shell/make clean",
        "shell/make deploy",
    }


def test_a_guard_that_is_missing_is_not_said_to_let_calls_through(facts):
    assert "blocks nothing" not in facts["hook/BeforeTool/write_file/gone.sh"]["finding"]
