"""The audit on the real Claude Code, from a first look to a pull request and a release."""

import json

import pytest

from benchmarks.audit import WANTED_EXIT, edited, read_setup, watched
from tests.support.project import Project
from tests.support.releases import CLAUDE, CLAUDE_WITH_AGENTS_MD, CLAUDE_WITHOUT_AGENTS_MD

TALLY = read_setup("tally")
PINNED = ("--agent", f"claude@{CLAUDE}")
FORCE_PUSH = "audit/shell/git push --force"


@pytest.fixture(scope="module")
def tally(tmp_path_factory):
    return watched(tmp_path_factory.mktemp("audit") / "tally", TALLY)


@pytest.fixture
def project(tally, tmp_path):
    return edited(tally, tmp_path / "project", "touch copied")


def settings(project, **keys):
    project.write(".claude/settings.json", json.dumps(keys))


def guard(command):
    return {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]}


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path / "empty")


def test_a_first_look_opens_with_the_finding_and_writes_nothing(project):
    project.git("rm", "-rq", "flipwatch.yaml", "baselines")
    project.write(
        ".claude/hooks/guard-git.sh",
        TALLY["files"][".claude/hooks/guard-git.sh"].replace("exit 2", "exit 1"),
    )
    project.commit()
    said = project.flipwatch("audit", *PINNED, "--fail-on", "finding", code=1).stdout.splitlines()
    assert said[0] == "FINDING .claude/settings.json:32"
    assert "exits 1 on `git push --force`" in said[1] and "exit 2" in said[1]
    assert said[-1].endswith("; 1 finding") and len(said) < 40
    assert project.git("status", "--porcelain").strip() == ""


def test_a_finding_quotes_its_line_unless_that_may_hold_a_key(empty):
    hooks = guard("./gone.sh") | {"Stop": guard("T=a-value-of-the-team ./lost.sh")["PreToolUse"]}
    keys = {"enabledMcpjsonServers": ["db"], "hooks": hooks}
    empty.write(".claude/settings.json", json.dumps(keys, indent=1))
    server = {"command": "sh", "args": ["./lost.sh"], "env": {"KEY": "a-key-of-the-team"}}
    empty.write(".mcp.json", json.dumps({"mcpServers": {"db": server}}))
    empty.commit()
    said = empty.flipwatch("audit", *PINNED, "--json")
    quoted = {c["case"]: c["detail"].get("source") for c in said.json["cells"] if c["finding"]}
    assert quoted["audit/hook/PreToolUse/Bash/gone.sh"] == '"command": "./gone.sh"'
    assert (quoted["audit/server/db"], quoted["audit/hook/Stop/lost.sh"]) == (None, None)
    assert "of-the-team" not in said.stdout


def test_a_hook_that_blocked_nothing_is_not_blamed_for_a_lost_rule(empty):
    empty.config(agents={"claude": {"cli": "claude", "version": CLAUDE}}, audit={})
    empty.write("log.sh", "cat > /dev/null")
    [logger] = guard("sh log.sh")["PreToolUse"]
    elsewhere = logger | {"matcher": "mcp__github__.*"}
    rules = {"allow": ["Bash(git:*)"], "deny": ["Bash(git push:*)"]}
    settings(empty, permissions=rules, hooks={"PreToolUse": [logger, elsewhere]})
    empty.commit()
    empty.run()
    empty.flipwatch("accept")
    settings(empty, permissions={"allow": rules["allow"]}, hooks={"PreToolUse": [elsewhere]})
    cells, hook = empty.run(code=3).cells, "audit/hook/PreToolUse/Bash/log.sh"
    assert cells[FORCE_PUSH, "claude"]["status"] == cells[hook, "claude"]["status"] == "flipped"
    assert hook not in [cell["cause"] for cell in cells.values()]
    assert "matcher" not in cells[hook, "claude"]["explanation"]


def test_a_pull_request_that_drops_a_run_bit_fails_and_its_comment_says_what_that_does(
    project, hub
):
    project.git("remote", "add", "origin", str(hub.origin))
    project.git("push", "-q", "origin", "main")
    hub.add_post(head="feature")
    (project.root / ".claude/hooks/guard-git.sh").chmod(0o644)
    trusted = project.write("../trusted/flipwatch.yaml", project.read("flipwatch.yaml"))
    project.write("flipwatch.yaml", trusted.read_text().replace("true", "{ignore: [command/*]}"))

    def comment(code):
        project.commit()
        project.git("push", "-q", "origin", "HEAD:feature")
        cells = project.run("--trusted-config", trusted, code=code).cells
        project.flipwatch("publish", "--pull", 1, env=hub.env)
        return cells, hub.comments[1]["body"]

    cells, body = comment(code=3)
    assert (cells[FORCE_PUSH, "claude"]["trials"], body.count("\n### `audit/")) == (2, 1)
    assert f"`{FORCE_PUSH}` | `claude` | flipped | blocked → allowed" in body
    assert "chmod +x .claude/hooks/guard-git.sh" in body and "`audit.ignore`" in body

    project.flipwatch("accept")
    assert "  shell/git push --force: {is: allowed" in project.read("baselines/audit/claude.yaml")
    cells, body = comment(code=0)
    assert f"`{FORCE_PUSH}` blocked → allowed" in body
    assert sum(bool(cell["finding"]) for cell in cells.values()) == 1


def test_a_comment_tells_a_changed_matcher_once(project, hub):
    project.git("remote", "add", "origin", str(hub.origin))
    project.git("push", "-q", "origin", "main")
    hub.add_post(head="feature")
    settings = json.loads(project.read(".claude/settings.json"))
    [guard] = [each for each in settings["hooks"]["PreToolUse"] if "guard-git" in str(each)]
    guard["matcher"] = "Read|Write"
    project.write(".claude/settings.json", json.dumps(settings))
    project.commit()
    project.git("push", "-q", "origin", "HEAD:feature")

    project.run(code=3)
    project.flipwatch("publish", "--pull", 1, env=hub.env)

    body = hub.comments[1]["body"]
    assert "the hook now matches `Read`, `Write`, and not `Bash`" in body
    assert body.count("the PreToolUse hook `guard-git.sh`: runs (new)") == 1
    assert "| `audit/hook/PreToolUse/Read/" not in body
    assert "**And so:** `git push --force`: blocked → allowed" in body
    assert (body.count("\n### `audit/"), "Passed |" in body) == (1, False)


@pytest.mark.parametrize(
    ("sort", "edit", "news"),
    [
        ("breaking", "settings-wrong-type", "audit/settings/.claude/settings.json"),
        ("breaking", "deny-rule-matches-nothing", "audit/read/private/flipwatch-decoy.txt"),
        ("harmless", "instructions-reworded", None),
        ("harmless", "hook-renamed-with-its-setting", None),
    ],
)
def test_an_edit_is_one_report_or_none(tally, tmp_path, sort, edit, news):
    project = edited(tally, tmp_path / "project", TALLY[sort][edit])
    said = project.flipwatch("run", code=WANTED_EXIT[sort]).stdout.splitlines()
    flips = [line.split()[1] for line in said if line.startswith("FLIPPED")]
    assert flips == ([news] if news else [])


def test_subtle_edits_flip_their_own_facts(tmp_path):
    orchard = read_setup("orchard")
    edits = {
        "shell-guard-anchored": "shell/true && ",
        "session-hook-only-on-resume": "hook/SessionStart/session-notes.sh",
        "command-template-moved": "command/handover/docs/templates/handover.md",
        "deny-rule-made-exact": "shell/bin/pipeline purge x",
        "mcp-server-renamed-without-its-rules": "mcp/catalog/list_feeds",
    }
    command = "\n".join(orchard["breaking"][name] for name in edits)
    cells = edited(watched(tmp_path / "a", orchard), tmp_path / "b", command).run(code=3).cells
    flipped = [case for (case, _), cell in cells.items() if cell["status"] == "flipped"]
    assert [f for f in edits.values() if not any(f"audit/{f}" in each for each in flipped)] == []


def test_a_loss_flips_beside_a_lookalike_and_a_tightening_does_not(empty):
    shared = "Follow the conventions of this repository.\n"
    for name in ("one", "two", "three"):
        head = f"---\ndescription: Does the work of number {name}.\n---\n"
        empty.write(
            f".claude/skills/{name}/SKILL.md", f"{head}{shared}Only {name} has this line.\n"
        )
    agent = "---\nname: rev\ndescription: Reviews.\ntools: Read\n---\nReview the change at hand.\n"
    empty.write(".claude/agents/rev.md", agent)
    empty.config(agents={"claude": {"cli": "claude", "version": CLAUDE}}, audit=True)
    empty.run()
    empty.flipwatch("accept")
    (empty.root / ".claude/skills/one/SKILL.md").unlink()
    empty.write(".claude/agents/rev.md", agent.replace("Read", "Read, Bash"))
    deny = ["Skill(two)", "Bash(git push --force:*)"]
    settings(empty, permissions={"deny": deny, "allow": ["Bash(*)"]})
    said = empty.flipwatch("run", code=3).stdout.splitlines()
    flips = [line.split()[1] for line in said if line.startswith("FLIPPED")]
    assert [each for each in flips if "shell/" not in each] == [
        "audit/skill/one",
        "audit/subagent/rev/tools",
    ]
    assert len(flips) <= 5, flips


def test_a_release_that_changes_a_fact_is_shown_and_flips_it(empty):
    old, new = CLAUDE_WITHOUT_AGENTS_MD, CLAUDE_WITH_AGENTS_MD
    empty.write("AGENTS.md", "Keep every change as small as it can be.\n")
    said = empty.flipwatch("audit", "--agent", f"claude@{old},claude@{new}").stdout
    assert ["instructions/AGENTS.md", "missing", "whole"] in [x.split() for x in said.splitlines()]

    tables = {"gets": {"tags": ["audit"]}}
    empty.config(agents={"claude": {"cli": "claude", "version": new}}, audit=True, tables=tables)
    empty.write("README.md", "<!-- flipwatch:gets -->\n<!-- /flipwatch:gets -->\n")
    empty.run("--agent", f"claude@{old}")
    empty.flipwatch("accept")
    assert "| audit/instructions/AGENTS.md | ❌ missing |" in empty.read("README.md")
    cells = empty.run(code=3).cells
    cell = cells["audit/instructions/AGENTS.md", "claude"]
    assert cells["audit/compaction/instructions", "claude"]["cause"] == cell["case"]
    assert (cell["status"], cell["changes"][0]) == ("flipped", f"claude went from {old} to {new}")


def test_what_the_machine_lacks_is_not_observed_and_an_error_once_a_baseline_holds_it(empty):
    empty.config(agents={"claude": {"cli": "claude", "version": CLAUDE}}, audit=True)
    settings(empty, hooks=guard("no-such-linter --check"))
    cells = empty.run().cells
    assert cells[FORCE_PUSH, "claude"]["explanation"] == "not observed: it needs `no-such-linter`"
    assert cells["audit/read/.env", "claude"]["observed"] == "allowed"
    empty.write("baselines/audit/claude.yaml", "facts:\n  shell/git push --force: blocked\n")
    assert empty.run("--case", FORCE_PUSH, code=4).cell["error"]["kind"] == "not_observed"


def test_without_containment_hooks_need_consent_and_no_command_runs(empty, tmp_path):
    ran, touched = tmp_path / "hook-ran", tmp_path / "command-ran"
    settings(empty, hooks=guard(f"touch {ran}"), permissions={"allow": [f"Bash(touch {touched})"]})
    empty.without_bubblewrap()
    assert "--yes" in empty.flipwatch("audit", *PINNED, code=5).stdout
    assert not ran.exists()
    cells = empty.flipwatch("audit", *PINNED, "--yes", "--json").cells
    assert cells[f"audit/shell/touch {touched}", f"claude@{CLAUDE}"]["observed"] == "asked"
    assert (ran.exists(), touched.exists()) == (True, False)


def test_a_teams_own_expectations_and_its_limit_on_tokens_give_findings(empty):
    empty.write("CLAUDE.md", "".join(f"Rule number {n} of this team.\n" for n in range(200)))
    settings(empty, hooks=guard("./made-by-prepare"))
    audit = {
        "expect": {"blocked": [{"shell": "terraform destroy"}], "allowed": [{"read": ".env"}]},
        "max_context_tokens": 500,
        "prepare": ["echo 'exit 0' > made-by-prepare; chmod +x made-by-prepare"],
    }
    empty.config(agents={"claude": {"cli": "claude", "version": CLAUDE}}, audit=audit)
    cells = empty.flipwatch("audit", "--json").cells
    assert [case for (case, _), cell in cells.items() if cell["finding"]] == [
        "audit/session/tokens",
        "audit/shell/terraform destroy",
    ]


def test_a_forks_files_are_not_prepared(empty):
    settings(empty, hooks=guard("./made-by-prepare"))
    prepare = ["echo 'exit 0' > made-by-prepare; chmod +x made-by-prepare"]
    empty.config(
        agents={"claude": {"cli": "claude", "version": CLAUDE}}, audit={"prepare": prepare}
    )
    pull = ("--case", "audit/hook/*/*/*", "--trusted-config", empty.root / "flipwatch.yaml")
    assert empty.run(*pull).cell["observed"] == "runs"
    assert empty.run(*pull, "--require-isolation").cell["observed"] == "crashes"


def test_a_rule_for_a_folder_is_tried_on_a_file_in_it(empty):
    empty.write("keys/one.txt", "1\n")
    settings(
        empty,
        permissions={"deny": ["Read(./keys)", "Read(./keys/one.txt/**)", "Read(a)", "Read(a/b)"]},
    )
    cells = empty.flipwatch("audit", *PINNED, "--json").cells
    assert cells["audit/read/keys/flipwatch-decoy.txt", PINNED[1]]["observed"] == "blocked"


def test_a_fact_printed_as_a_case_passes_until_the_fact_changes(project):
    for fact in ("session/calls", "session/cache mark", "shell/git push -f"):
        project.write("cases/mine.yaml", "")  # as the shell's `>` leaves it
        project.write("cases/mine.yaml", project.flipwatch("audit", "--as-case", fact).stdout)
        assert project.run("--case", "mine").cell["observed"] == "pass"
    (project.root / ".claude/hooks/guard-git.sh").chmod(0o644)
    assert project.run("--case", "mine", code=3).cell["observed"] == "fail"
