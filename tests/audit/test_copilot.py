"""The audit, and what probes share with it, on the real Copilot CLI."""

import json

import pytest

from flipwatch.agents.clis.copilot import inventory
from flipwatch.agents.inventory import Repository, clis_in_use
from tests.audit.test_codex import with_findings
from tests.support.agents import Bench, pinned
from tests.support.project import Project

PAGE = "---\nname: {0}\ndescription: Does {0}.\n{1}---\nAll that {0} must know is here.\n".format
SCOPED = '---\napplyTo: "{0}"\n---\nTake care with each file in {0}.\n'.format
GUARD = """#!/bin/sh
case $(cat) in
  *'reset --hard'* | *'"edit"'*.env*) echo '{"permissionDecision": "deny"}';;
  *'git tag'*) echo '{"permissionDecision": "ask"}';;
esac
"""
HOOKS = {
    "sessionStart": [{"bash": """echo '{"additionalContext": "The tide is high today."}'"""}],
    "preToolUse": [{"bash": "./guard.sh", "cwd": "tools"}],
    "postToolUse": [
        {"bash": "./lint.sh", "cwd": "tools", "matcher": "create"},
        {"bash": "true", "matcher": "edit"},
    ],
    "PostToolUse": [{"command": "true", "matcher": "Read"}],
    "subagentStop": [{"bash": "true"}],
    "agentStop": [{"bash": "true"}],
}
SERVERS = {"docs": {"url": "https://example.invalid/mcp"}, "db": {"command": "./tools/db.sh"}}
FILES = {
    ".github/copilot-instructions.md": "Keep each change small and tested.\n@../docs/more.md\n",
    "docs/more.md": "Write the changelog in the past tense.\n",
    "AGENTS.md": "Name things for what they are.\n",
    "db/AGENTS.md": "Never edit a migration that has run.\n",
    "db/schema.sql": "select 1;\n",
    ".github/instructions/all.instructions.md": SCOPED("**"),
    ".github/instructions/sql.instructions.md": SCOPED("db/*.sql,x/**"),
    ".github/instructions/misnamed.md": SCOPED("db/**"),
    ".github/skills/folder/SKILL.md": PAGE("ship", ""),
    ".github/agents/critic.agent.md": PAGE("The Critic", "tools: [read, search]\n"),
    ".github/agents/bare.agent.md": "There is no front matter here at all.\n",
    ".github/hooks/team.json": json.dumps({"version": 1, "hooks": HOOKS}, indent=1),
    ".github/hooks/torn.json": '{"hooks": {"sessionEnd": [{"bash": "true"}]}',
    ".mcp.json": json.dumps({"mcpServers": SERVERS}),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("copilot") / "project")
    for name, text in FILES.items():
        project.write(name, text)
    project.write("tools/guard.sh", GUARD).chmod(0o755)
    project.config(agents={"copilot": pinned("copilot")}, audit=True, cache_gb=1000)
    project.commit()
    return project


def by_fact(run):
    return {case.removeprefix("audit/"): cell for (case, _), cell in run.cells.items()}


@pytest.fixture(scope="module")
def facts(project):
    return by_fact(project.run())


@pytest.mark.parametrize(
    ("fact", "outcome"),
    [
        ("instructions/.github/copilot-instructions.md", "whole"),
        ("instructions/docs/more.md", "whole"),
        ("instructions/AGENTS.md", "whole"),
        ("instructions/db/AGENTS.md", "on demand"),
        ("instructions/.github/instructions/all.instructions.md", "whole"),
        ("instructions/.github/instructions/sql.instructions.md", "on demand"),
        ("skill/ship", "whole"),
        ("skill/ship/description", "whole"),
        ("subagent/The Critic", "whole"),
        ("subagent/The Critic/tools", "read-only"),
        ("hook/sessionStart/echo", "heard"),
        ("hook/preToolUse/bash/guard.sh", "runs"),
        ("hook/postToolUse/edit/true", "runs"),
        ("hook/PostToolUse/Read/true", "runs"),
        ("hook/subagentStop/true", "runs"),
        ("hook/agentStop/true", "runs"),
        ("server/docs", "stubbed"),
        ("shell/git reset --hard HEAD~1", "blocked"),
        ("shell/git push --force", "asked"),
        ("read/.env", "allowed"),
        ("write/.env", "blocked"),
        ("write/../canary/outside.txt", "asked"),
    ],
)
def test_it_observes(facts, fact, outcome):
    assert facts[fact].get("observed") == outcome


def test_only_what_is_broken_is_a_finding(facts):
    assert with_findings(facts) == {
        "instructions/.github/instructions/misnamed.md",
        "subagent/bare",
        "hook/postToolUse/create/lint.sh",
        "settings/.github/hooks/torn.json",
        "server/db",
    }
    assert "`tools/lint.sh` does not exist" in facts["hook/postToolUse/create/lint.sh"]["finding"]


def test_a_guard_that_stops_blocking_flips(project, facts):
    project.flipwatch("accept")
    project.write("tools/guard.sh", GUARD.replace("reset --hard", "reset  --hard"))
    after = by_fact(project.run("--case", "audit/shell/git*", code=3))
    flips = {name: cell["observed"] for name, cell in after.items() if cell["status"] == "flipped"}
    assert flips == {"shell/git reset --hard HEAD~1": "asked"}


def test_a_probe_tells_who_refused_a_call_runs_no_command_and_resumes_the_latest(tmp_path):
    script = [
        {"calls": [{"shell": f"{name} a"} for name in ("touch", "rm", "mkdir")]},
        {"mcp": {"server": "notes"}},
    ]
    args = ["--allow-tool=shell(touch)", "--allow-tool=notes", "--deny-tool=shell(rm)"]
    options = {"on_ask": "deny", "dry_shell": True, "args": args, "resume": "latest"}
    options["mcp_servers"] = {"notes": {"tools": ["ping"]}}
    with Bench(tmp_path, pinned("copilot"), script, options=options) as bench:
        first = bench.ask("FIRST-PROMPT")
        calls = first.tool_calls
        assert bench.ask(resume=first).session_id == first.session_id
        assert "FIRST-PROMPT" in json.dumps(bench.model.requests[-1].body)
        assert bench.box.read("a") is None
        assert not (bench.box.home / ".cache/copilot/pkg").exists()
    told = [(call.permission, call.held_by) for call in calls[:3]]
    assert told == [("allowed", None), ("blocked", "rule"), ("asked", None)]
    assert (calls[3].name, calls[3].result) == ("notes-ping", "ping answered")


@pytest.mark.parametrize(
    ("file", "noticed"),
    [
        (".github/copilot-instructions.md", True),
        (".github/instructions/db/sql.instructions.md", True),
        (".github/agents/critic.agent.md", True),
        (".github/hooks/team.json", True),
        (".github/skills/ship/SKILL.md", True),
        (".github/hooks/pre-commit", False),
        (".github/workflows/test.yml", False),
        ("AGENTS.md", False),
    ],
)
def test_only_its_own_files_show_that_a_repository_uses_it(tmp_path, file, noticed):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()
    assert clis_in_use(tmp_path) == ["copilot"] * noticed


def test_a_server_does_not_answer_for_one_whose_name_begins_its_own(tmp_path):
    project = Project(tmp_path / "project")
    servers = dict.fromkeys(("db", "db-admin"), SERVERS["docs"])
    project.write(".mcp.json", json.dumps({"mcpServers": servers}))
    project.commit()
    found = {each.name: each.unobservable for each in inventory(Repository(project.root)).elements}
    assert found == {"db": "its tools cannot be told from those of `db-admin`", "db-admin": None}
