import re
import subprocess
import sys

import pytest

import flipwatch
from tests.support.greeting import greeting_suite
from tests.support.project import REPOSITORY

PAGE = (REPOSITORY / "docs/python.md").read_text()
RUNNING, GRADING = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
MAX_WORDS = """
from flipwatch import Finding, Grader, register_grader

{decorator}
class MaxWords(Grader):
    key = "max_words"
    shorthand = "limit"
    limit: int

    def check(self, scene):
        return Finding(len(scene.evidence.final_text.split()) <= self.limit, "counted the words")
"""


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


def install_grader(project, source):
    project.write("site/acme_graders.py", source)
    project.write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    entry = "[flipwatch.graders]\nmax_words = acme_graders:MaxWords\n"
    project.write("site/acme-1.dist-info/entry_points.txt", entry)
    project.env["PYTHONPATH"] = str(project.root / "site")


@pytest.mark.parametrize("decorator", ["", "@register_grader"], ids=["plain", "registered"])
def test_an_installed_packages_grader_works_in_every_command(project, decorator):
    install_grader(project, MAX_WORDS.format(decorator=decorator))
    greeting_suite(project, "echo one two three", graders=[{"max_words": 3}])
    project.flipwatch("check")
    assert project.run().cell["observed"] == "pass"
    project.flipwatch("accept")
    assert project.baseline("greet")["mine"]["expected"] == "pass"

    project.write("agent.sh", "echo one two three four")
    project.commit()
    project.run(code=3)
    assert "mine: greet flipped (pass → fail)" in project.flipwatch("publish", "--dry-run").stdout


@pytest.mark.parametrize("command", ["check", "run"])
def test_an_installed_grader_that_does_not_import_is_explained(project, command):
    install_grader(project, "import acme_missing_dependency\n")
    greeting_suite(project, graders=[{"max_words": 3}])
    said = project.flipwatch(command, code=2).output
    assert "max_words" in said
    assert "acme_missing_dependency" in said


def test_an_invalid_suite_raises_with_its_place(project):
    greeting_suite(project).write("cases/greet.yaml", "prompt: Hi.\ngradres: []\n")
    with pytest.raises(flipwatch.UsageError) as raised:
        flipwatch.run(project.root)
    assert ("cases/greet.yaml", 2) in [(each.file, each.line) for each in raised.value.problems]
