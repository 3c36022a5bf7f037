"""Whether a newer release is safe: the table of verdicts in docs/reference/formats.md."""

import pytest

from flipwatch.decide.upgrade import judge_upgrade
from flipwatch.model.report import CellResult


def probe(status, case="hooks", **fields):
    return CellResult(case=case, agent="claude", status=status, **fields)


@pytest.mark.parametrize("on_record", [None, {}], ids=["follows releases", "pinned"])
@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        ("same", "safe"),
        ("same new edited skipped", "safe"),
        ("same flipped", "not safe"),
        ("flipped suspect error", "not safe"),
        ("same suspect", "not judged"),
        ("same error", "not judged"),
        ("new edited skipped", "not judged"),
        ("", "not judged"),
    ],
)
def test_safe_needs_a_comparison_and_no_flip_doubt_or_error(statuses, verdict, on_record):
    assert judge_upgrade([probe(each) for each in statuses.split()], on_record).verdict == verdict


def test_the_findings_count_the_comparisons_and_name_what_is_in_the_way():
    cells = [probe(status, status) for status in ("same", "flipped", "suspect", "new", "error")]
    found = judge_upgrade(cells, {})
    assert found.judged == 2
    assert [cell.case for cell in found.obstacles] == ["flipped", "suspect", "error"]


@pytest.mark.parametrize(
    ("on_record", "standing", "verdict"),
    [
        pytest.param({("hooks", "claude"): "fail"}, False, "safe", id="the pin fails too"),
        pytest.param({("hooks", "claude"): "flaky"}, True, "not safe", id="the pin is only flaky"),
        pytest.param({("hooks", "codex"): "fail"}, False, "not safe", id="another agent fails"),
        pytest.param({}, True, "safe", id="it stood before, with no verdict on record"),
        pytest.param(None, True, "not safe", id="there is no pin"),
    ],
)
def test_a_flip_that_the_pinned_release_shows_too_is_no_obstacle(on_record, standing, verdict):
    flipped = probe("flipped", verdict="fail", standing=standing)
    assert judge_upgrade([flipped], on_record).verdict == verdict


@pytest.mark.parametrize("status", ["suspect", "error"])
def test_a_flip_on_the_pinned_release_excuses_no_doubt(status):
    cells = [probe("same", "rules"), probe(status, verdict="fail", standing=True)]
    assert judge_upgrade(cells, {("hooks", "claude"): "fail"}).verdict == "not judged"
