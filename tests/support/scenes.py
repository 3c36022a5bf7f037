"""Scenes for graders: from a shell script in a real sandbox, or from evidence alone."""

from contextlib import contextmanager
from pathlib import Path

import yaml

from flipwatch.graders import Scene, parse_grader
from flipwatch.model.setup import Setup
from flipwatch.model.transcript import Transcript
from flipwatch.model.trial import Evidence
from flipwatch.sandbox import Sandboxes
from tests.support.sandbox import ok


@contextmanager
def after_script(root, script, *, setup=None, isolation="none", directory="work", **options):
    with (
        Sandboxes(root, isolation=isolation, **options) as sandboxes,
        sandboxes.create(Setup(**setup or {}), directory=directory) as box,
    ):
        transcript = Transcript(prompt="Do it.", final_text=ok(box, script))
        yield Scene(Evidence(transcripts=[transcript], aftermath=box.capture()), box, root)


def of_evidence(**evidence):
    return Scene(Evidence.model_validate(evidence), None, Path())


def grader(text):
    return parse_grader(yaml.safe_load(text))


def expect(scene, text, outcome, reason=""):
    grade = grader(text).grade(scene)
    assert grade.outcome == outcome, grade
    assert reason in grade.reason
    assert (grade.error is not None) == (outcome == "error")
    assert "crashed: " not in grade.reason or "crashed" in reason
