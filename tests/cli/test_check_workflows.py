"""What `check` says of the bot's workflows, and of a checkout that another user owns."""

import os
import shutil
import subprocess

import pytest

from flipwatch.init.scaffold import scaffold
from flipwatch.init.workflows import PLACEHOLDER

ACTION = f"acme/flipwatch@{'1' * 40}"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")


@pytest.fixture
def web(project):
    project.write("web/flipwatch.yaml", {"agents": {"mine": {"command": ["true"]}}})
    project.write("web/cases/a.yaml", {"prompt": "Go.", "graders": ["git_clean"]})
    return project


def warnings(project, *args):
    return project.flipwatch("check", "--json", *args).json["warnings"]


def workflow(project, *steps):
    project.write(".github/workflows/ci.yml", {"jobs": {"all": {"steps": list(steps)}}})


def test_it_names_each_line_with_the_placeholder_until_that_is_filled_in(project):
    scaffold(project.root, [], labels=["self-hosted"], action=PLACEHOLDER)

    found = warnings(project)

    assert len(found) == 5
    for each in found:
        text = project.read(each["file"])
        assert PLACEHOLDER in text.splitlines()[each["line"] - 1]
        assert "with OWNER/REPO@COMMIT" in each["message"]
        project.write(each["file"], text.replace(PLACEHOLDER, ACTION))
    assert warnings(project) == []


@pytest.mark.parametrize(
    ("inputs", "runs"),
    [
        ({}, False),
        ({"suite": "web", "command": "watchdog"}, False),
        ({"suite": "./web/"}, True),
        ({"suite": "web/flipwatch.yaml"}, True),
        ({"suite": "${{ matrix.suite }}"}, True),
    ],
)
def test_it_warns_of_a_suite_that_no_workflow_runs(web, inputs, runs):
    workflow(web, {"uses": ACTION, "with": inputs})

    said = web.flipwatch("check", "--suite", "web").stderr

    assert ("warning: no workflow in .github/workflows runs this suite" not in said) == runs


def test_other_workflows_and_broken_ones_are_no_cause_to_warn(web):
    workflow(web, {"uses": "actions/checkout@v7"}, {"run": "make"}, "odd")
    web.write(".github/workflows/broken.yml", "jobs: [")
    web.write(".github/workflows/odd.yaml", b"jobs: {a: {steps: 1}, b: \xff}")

    assert warnings(web, "--suite", "web") == []


def test_it_warns_once_of_a_team_unless_the_workflow_has_another_token(project):
    project.shell_agent("true")
    for name in ("a", "b"):
        project.case(name, graders=["git_clean"], owners=["@alice", "@acme/web"])
    assert warnings(project) == []
    workflow(project, {"uses": ACTION, "with": {"token": "${{ secrets.GITHUB_TOKEN }}"}})

    [warning] = warnings(project)

    assert "@acme/web" in project.read(warning["file"]).splitlines()[warning["line"] - 1]
    assert "Members: read" in warning["message"]
    workflow(project, {"uses": ACTION, "with": {"token": "${{ steps.app.outputs.token }}"}})
    assert warnings(project) == []


def give_away(project):
    project.commit()
    subprocess.run(["chown", "-R", "65534", project.root], check=True)


@as_root
def test_only_the_workspace_is_trusted_when_another_user_owns_it(web):
    give_away(web)

    for env in ({}, {"GITHUB_WORKSPACE": str(web.tmp)}):
        assert (
            "dubious ownership" in web.flipwatch("init", "--suite", "web", env=env, code=2).stderr
        )

    web.flipwatch("init", "--suite", "web", env={"GITHUB_WORKSPACE": str(web.root)})
    assert "suite: web" in web.read(".github/workflows/flipwatch.yml")


@as_root
def test_a_git_that_ignores_the_trust_gives_its_own_reason(web):
    # Before 2.38, git reads `safe.directory` only from files.
    older = f'#!/bin/bash\nexec {shutil.which("git")} "${{@/#safe./unread.}}"\n'
    web.write("bin/git", older).chmod(0o755)
    give_away(web)
    env = {"GITHUB_WORKSPACE": str(web.root), "PATH": f"{web.root}/bin:{web.env['PATH']}"}

    assert "dubious ownership" in web.flipwatch("run", "--suite", "web", env=env, code=2).stderr
