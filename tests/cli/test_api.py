import re
import subprocess
import sys

import pytest

import flipwatch
from tests.support.greeting import greeting_suite
from tests.support.project import REPOSITORY

PAGE = (REPOSITORY / "docs/python.md").read_text()
RUNNING, GRADING = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def printed_by(project, code):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=project.root, env=project.env, text=True)


def test_every_public_name_loads_and_is_documented():
    for name in flipwatch.__all__:
        assert getattr(flipwatch, name)
        assert f"`{name}`" in PAGE


def test_the_documented_run_records_a_baseline(project):
    greeting_suite(project, tags=["smoke"])
    assert printed_by(project, RUNNING) == "greet mine new pass\n0\n"
    assert project.baseline("greet")["mine"]["expected"] == "pass"


@pytest.mark.parametrize(("limit", "observed"), [(3, "pass"), (2, "fail")])
def test_the_documented_grader_grades(project, limit, observed):
    greeting_suite(project, "echo one two three", graders=[{"max_words": limit}])
    assert printed_by(project, GRADING) == f"{observed}\n"


def test_an_invalid_suite_raises_with_its_place(project):
    greeting_suite(project).write("cases/greet.yaml", "prompt: Hi.\ngradres: []\n")
    with pytest.raises(flipwatch.UsageError) as raised:
        flipwatch.run(project.root)
    assert ("cases/greet.yaml", 2) in [(each.file, each.line) for each in raised.value.problems]
