import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from flipwatch.cli import COMMANDS, build_app


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_explains_itself(name):
    result = CliRunner().invoke(build_app({name}), [name, "--help"])
    assert result.exit_code == 0
    assert result.output.split("\n\n")[1].strip()[0].isupper()


def test_help_lists_each_command_once_and_the_first_steps_first():
    text = CliRunner().invoke(build_app(set()), ["--help"]).output
    listed = re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)
    assert listed[:4] == ["audit", "init", "run", "accept"] and "Start here:" in text
    assert sorted(listed) == sorted(COMMANDS.keys() - {"action"})


def test_help_loads_no_heavy_library(project):
    command = [sys.executable, "-X", "importtime", "-m", "flipwatch", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint({"pydantic", "rich", "yaml", "jinja2", "httpx", "github"})


def test_the_shell_completes_commands_and_flags(project):
    def complete(*words):
        env = {"COMP_WORDS": " ".join(["flipwatch", *words]), "COMP_CWORD": str(len(words))}
        return project.flipwatch(env={**env, "_FLIPWATCH_COMPLETE": "complete_bash"}).stdout.split()

    assert complete("re") == ["report", "regrade"]
    assert complete("run", "--re") == [
        "--reproduce",
        "--resume",
        "--read-only-history",
        "--require-isolation",
    ]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["runn"], "Did you mean 'run'"),
        (["run", "--shard", "3/2"], "cannot read the shard"),
        (["run", "--trials", "0"], "--trials"),
        (["run"], "flipwatch init"),
        (["show"], "there is no run yet"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(project, args, message):
    result = project.flipwatch(*args, code=2)
    assert (message in result.stderr, result.stdout) == (True, "")


def test_with_only_audits_the_error_names_the_newest(project):
    for name in ("20260102-000000-000000-0000", "20260101-000000-000000-0000"):
        project.write(f".flipwatch/runs/{name}/report.json", "{}")
    said = project.flipwatch("report", code=2).stderr
    assert "`flipwatch report 20260102-000000-000000-0000`" in said
