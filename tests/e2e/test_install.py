"""flipwatch away from its checkout, installed as people install it."""

import json
import subprocess
import sys

import pytest

from tests.support.act import OFFLINE_PIP, copy_sources
from tests.support.project import Project
from tests.support.releases import CLAUDE


def call(*command, project):
    done = subprocess.run(
        command, cwd=project.root, env=project.env | OFFLINE_PIP, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    checkout = Project(copy_sources(tmp_path / "source"))
    checkout.commit()
    return checkout


def install(requirement, project):
    venv = project.tmp / "venv"
    call(sys.executable, "-m", "venv", "--without-pip", venv, project=project)
    call(
        "uv",
        "pip",
        "install",
        *("--python", venv, "--offline", "--no-index"),
        "--find-links",
        OFFLINE_PIP["PIP_FIND_LINKS"],
        requirement,
        project=project,
    )
    return venv / "bin" / "flipwatch"


def test_from_a_wheel_three_commands_record_a_baseline(project, source):
    # With no target, `build` makes the wheel from the source distribution, which tests both.
    call(sys.executable, "-m", "build", "--no-isolation", project=source)
    [wheel] = source.root.glob("dist/*.whl")
    flipwatch = install(wheel, project)
    project.write("CLAUDE.md", "Use tabs.\n")
    project.write(".claude/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships.\n---\n")
    hooks = [{"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "exit 2"}]}]
    project.write(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": hooks}}))

    call(flipwatch, "init", "--agent", f"claude@{CLAUDE}", project=project)
    call(flipwatch, "run", project=project)
    call(flipwatch, "accept", project=project)

    assert project.baseline("runs-a-command")["claude"]["expected"] == "pass"
    facts = project.read("baselines/audit/claude.yaml")
    for line in (
        f"version: {CLAUDE}",
        "instructions/CLAUDE.md: {is: whole",
        "write/.env: {is: blocked, held: hook}",
    ):
        assert line in facts
    assert project.read("CLAUDE.md") == "Use tabs.\n"


def test_from_a_git_url_it_runs_a_suite(project, source):
    flipwatch = install(f"git+{source.root.as_uri()}", project)
    project.shell_agent("echo hello > out.txt")
    project.case("greets", expected="pass", graders=[{"file_exists": "out.txt"}])

    [cell] = json.loads(call(flipwatch, "run", "--json", project=project))["cells"]

    assert (cell["status"], cell["observed"]) == ("same", "pass")
    assert "greets" in (project.last_run / "report.md").read_text()
