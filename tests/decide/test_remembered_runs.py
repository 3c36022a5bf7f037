"""Which lines of the history a decision of any kind reads."""

import pytest

from benchmarks.decisions_world import moment
from flipwatch.decide.kind import Cell
from flipwatch.model.baseline import Baseline, HistoryEntry
from tests.support.cells import day


def entry(night, fingerprint="now", **keys):
    run, at = moment(night)
    return HistoryEntry(run=run, at=at, case="a", agent="mine", fingerprint=fingerprint, **keys)


def cell_with(history=(), baseline=None):
    keys = {"id": "a", "agent": "mine", "today": day(99), "fingerprint": "now"}
    return Cell(**keys, history=history, baseline=baseline)


def nights_read(history, baseline=None):
    return [
        (each.at.date() - day(0)).days
        for each in cell_with(history, baseline).runs_since_baseline()
    ]


@pytest.mark.parametrize(
    ("keys", "nights"),
    [
        pytest.param({}, [1, 2, 3, 4], id="typed"),
        pytest.param({"since": day(3)}, [3, 4], id="typed with a date"),
        pytest.param({"run": moment(2)[0]}, [3, 4], id="accepted"),
        pytest.param(
            {"run": moment(1)[0], "since": day(4)}, [2, 3, 4], id="the run outranks the date"
        ),
    ],
)
def test_history_from_before_a_baseline_is_ignored(keys, nights):
    history = [entry(night) for night in (1, 2, 3, 4)]
    assert nights_read(history, Baseline(expected="pass", **keys)) == nights


def test_decisions_read_the_latest_50_runs():
    assert nights_read([entry(night) for night in range(60)]) == list(range(10, 60))


def test_runs_of_another_experiment_and_summed_up_months_do_not_count():
    history = [entry(1, first_run=moment(0)[0]), entry(2), entry(3, "other"), entry(4)]
    assert nights_read(history) == [2, 4]


@pytest.mark.parametrize(("measured", "edited"), [("now", False), ("other", True), (None, False)])
def test_a_case_is_edited_when_its_baseline_measured_another_experiment(measured, edited):
    assert cell_with(baseline=Baseline(expected="pass", fingerprint=measured)).edited is edited
