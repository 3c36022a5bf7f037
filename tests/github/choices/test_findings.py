"""What a run's cells begin, change and end."""

import pytest

from flipwatch.github.publish.state import change_of, item_of
from flipwatch.model.baseline import Baseline, HistoryEntry
from flipwatch.model.errors import TrialError
from flipwatch.model.report import Culprit, HistoryPoint, RunOptions
from tests.github.choices.world import RELEASE, cases, cell, correction, ending, evening

RANGE = Culprit(last_unchanged="1.5", summary="Later releases would not run.")


@pytest.mark.parametrize(
    ("status", "flips", "proposals", "errors"),
    [
        ("same", [], [], []),
        ("skipped", [], [], []),
        ("suspect", [], [], []),
        ("flipped", ["a"], ["a"], []),
        ("new", [], ["a"], []),
        ("edited", [], ["a"], []),
        ("error", [], [], ["a"]),
    ],
)
def test_what_each_status_is_reported_as(memory, status, flips, proposals, errors):
    memory.record(f"a {status}")
    state = memory.state
    assert cases(state.flips) == flips
    assert cases(state.proposals) == proposals
    assert cases(state.errors) == errors


@pytest.mark.parametrize("later", ["b same", "a same bob", "a skipped", "a error", "a suspect"])
def test_a_flip_and_its_proposal_stand_through_a_run_that_does_not_decide_the_cell(memory, later):
    memory.record("a flipped")
    memory.record(later)
    assert cases(memory.state.flips) == cases(memory.state.proposals) == ["a"]


def test_a_recovery_ends_the_flip_and_withdraws_its_proposal(memory):
    memory.record("a flipped", "b flipped")
    memory.record("a same", "b flipped")
    assert cases(memory.state.flips) == cases(memory.state.proposals) == ["b"]
    assert ending(memory.state.flips, "a") == "recovered"
    assert ending(memory.state.proposals, "a") == "withdrawn"


@pytest.mark.parametrize(
    ("edited", "end"),
    [
        (cell("a edited", verdict="pass"), "recovered"),
        (cell("a edited", verdict="fail"), None),
        (cell("a edited", verdict="pass", proposed=None), None),
    ],
    ids=["passes", "still-fails", "too-few-trials"],
)
def test_editing_a_flipped_case_ends_the_flip_once_it_is_shown_to_pass(memory, edited, end):
    memory.record("a flipped")
    memory.record(edited)
    assert ending(memory.state.flips, "a") == end


def test_each_return_of_a_flip_is_news_that_no_earlier_ending_covers(memory):
    flips, seen = memory.state.flips, []
    for _ in range(3):
        memory.record("a flipped")
        item = flips.get("a", "ann").item
        assert item not in seen and flips.reason(item) is None
        seen.append(item)
        memory.record("a same")
        assert flips.reason(item) == "recovered"
    assert [item.episode for item in seen] == [0, 1, 2]


def test_a_cell_that_never_flipped_does_not_recover(memory):
    memory.record("a same", "b flipped")
    assert ending(memory.state.flips, "a") is None


def test_findings_are_listed_by_agent_and_then_by_case(memory):
    memory.record("a flipped bob", "c flipped", "b flipped")
    assert cases(memory.state.flips) == ["b", "c", "a"]


@pytest.mark.parametrize("status", ["same", "flipped", "suspect", "new", "edited"])
def test_an_error_ends_when_the_cell_is_judged_again(memory, status):
    memory.record("a error", "b error")
    memory.record(f"a {status}", "b skipped")
    assert cases(memory.state.errors) == ["b"]
    assert ending(memory.state.errors, "a") == "judged again"


@pytest.mark.parametrize(
    ("later", "left"),
    [
        (cell("a flipped", proposed=None), ["a"]),
        (cell("a flipped", proposed=None, verdict="flaky"), []),
        (cell("a flipped", proposed=None, fingerprint="second"), []),
        (cell("a edited", proposed=None, fingerprint="first"), []),
    ],
    ids=["agrees", "another-verdict", "another-case-text", "another-status"],
)
def test_a_run_with_too_few_trials_leaves_only_a_proposal_that_it_agrees_with(memory, later, left):
    memory.record("a flipped")
    memory.record(later)
    assert cases(memory.state.proposals) == left


def test_a_quiet_correction_is_withdrawn_when_a_run_no_longer_makes_it(memory):
    memory.record(correction("a"))
    assert cases(memory.state.proposals) == ["a"]
    memory.record("a same")
    assert cases(memory.state.proposals) == []


def test_the_evidence_stays_that_of_the_night_that_first_showed_the_flip(memory):
    memory.record(cell("a flipped", explanation="first"))
    memory.record(cell("a flipped", explanation="second"))
    flip = memory.state.flips.get("a", "ann")
    assert (flip.cell.explanation, flip.day) == ("first", evening(1).date())
    assert flip.run_url == "https://ci.invalid/1"


@pytest.mark.parametrize("change", [{"verdict": "flaky"}, {"fingerprint": "second"}], ids=str)
def test_a_flip_with_another_verdict_or_case_text_brings_its_own_evidence(memory, change):
    memory.record(cell("a flipped", explanation="first"))
    memory.record(cell("a flipped", explanation="second", **change))
    assert memory.state.flips.get("a", "ann").cell.explanation == "second"


def test_the_state_does_not_repeat_the_history(memory):
    memory.record(cell("a flipped", history=[HistoryPoint(day="2026-02-01", passed=1, trials=1)]))
    assert memory.state.flips.get("a", "ann").cell.history == []


def test_a_standing_flip_follows_its_cases_owners_path_and_hypothesis(memory):
    memory.record("a flipped")
    memory.record(cell("a flipped", owners=["dana"], path="cases/a.yml", hypothesis="It obeys."))
    now = memory.state.flips.get("a", "ann").cell
    assert (now.owners, now.path, now.hypothesis) == (["dana"], "cases/a.yml", "It obeys.")


def test_a_standing_flip_names_the_latest_version_only_if_it_is_another(memory):
    memory.record("a flipped")
    for version, latest in [("2.1", "2.1"), ("2.0", None)]:
        memory.record(cell("a flipped", version=version))
        flip = memory.state.flips.get("a", "ann")
        assert (flip.cell.version, flip.latest_version) == ("2.0", latest)


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        (None, RANGE, RANGE),
        (RANGE, RELEASE, RELEASE),
        (RANGE, None, RANGE),
        (RELEASE, None, RELEASE),
        (RELEASE, RANGE, RELEASE),
    ],
)
def test_a_flip_keeps_the_best_that_bisection_has_found(memory, first, second, kept):
    memory.record(cell("a flipped", culprit=first))
    memory.record(cell("a flipped", culprit=second))
    assert memory.state.flips.get("a", "ann").cell.culprit == kept


@pytest.mark.parametrize(
    ("change", "renewed"),
    [
        ({"trials": 30, "run": "night-02", "figures": {"seconds": 9}}, False),
        ({"model": "big"}, True),
        ({"settings": "other"}, True),
        ({"subject": {"AGENTS.md": "other"}}, True),
    ],
    ids=["counts-and-timings", "model", "settings", "subject"],
)
def test_a_proposal_is_renewed_for_other_circumstances_but_not_other_counts(
    memory, change, renewed
):
    first, second = Baseline(expected="fail"), Baseline(expected="fail", **change)
    memory.record(cell("a flipped", proposed=first))
    memory.record(cell("a flipped", proposed=second))
    assert memory.state.proposals.get("a", "ann").cell.proposed == (second if renewed else first)


def test_a_cancelled_run_reports_its_flips_and_nothing_else(memory):
    memory.record("a flipped")
    memory.record("a same", "b flipped", "c error", "c new bob", cancelled=True)
    assert cases(memory.state.flips) == cases(memory.state.proposals) == ["a", "b"]
    assert cases(memory.state.errors) == []


def test_a_model_that_was_only_tried_on_the_command_line_is_not_reported(memory):
    memory.record("a flipped ann:big", "b flipped", options=RunOptions(models=["big"]))
    assert cases(memory.state.flips) == ["b"]


@pytest.mark.parametrize(
    ("run", "published", "counts"),
    [
        ("night-05", {"night-04": 3}, True),
        ("night-05", {"night-05": 3}, True),
        ("night-05", {"night-04": 3, "night-06": 3}, False),
        ("night-05", {"night-04": 3, "night-06": 0}, True),
        ("night-05", {"night-06": 3, "night-07": 0}, False),
        ("", {"night-06": 3}, True),
    ],
    ids=["latest", "published-again", "older", "later-not-judged", "judged-between", "unnamed"],
)
def test_an_older_run_does_not_count_for_a_cell_that_a_later_one_judged(
    memory, run, published, counts
):
    memory.history["a", "ann"] = [
        HistoryEntry(run=name, at=evening(1), case="a", agent="ann", trials=trials)
        for name, trials in published.items()
    ]
    memory.record("a flipped", "b flipped", id=run)
    assert cases(memory.state.flips) == (["a", "b"] if counts else ["b"])


def test_a_finished_run_tells_the_watchdog_when_it_began(memory):
    memory.record("a same")
    memory.state.overdue_hours = 36
    memory.record("a error")
    assert (memory.state.heartbeat, memory.state.overdue_hours) == (evening(2), None)


@pytest.mark.parametrize(
    ("only", "fields"),
    [
        ("a same", {"cancelled": True}),
        ("a same", {"started": None}),
        ("a same", {"started": evening(4)}),
        ("a same", {"started": evening(5)}),
        ("a skipped", {}),
        (cell("rubric/tests same work", kind="rubric"), {}),
    ],
    ids=["cancelled", "undated", "older", "published-again", "all-skipped", "recorded-work"],
)
def test_a_run_that_shows_no_living_runner_does_not_calm_the_watchdog(memory, only, fields):
    memory.record("a same", started=evening(5))
    memory.state.overdue_hours = 36
    memory.record(only, **{"started": evening(9)} | fields)
    assert (memory.state.heartbeat, memory.state.overdue_hours) == (evening(5), 36)


@pytest.mark.parametrize(
    ("result", "news"),
    [
        (cell("a flipped", observed="flaky"), "pass → fail"),
        (cell("a flipped", expected="fail"), "fail, but differently"),
        (cell("a edited", verdict="pass"), "pass"),
        (cell("a new"), "fail"),
        (cell("a suspect", verdict=None, observed="flaky"), "pass → flaky"),
        (cell("a new", verdict=None, proposed=Baseline(expected="flaky")), "flaky"),
        (cell("a new", verdict=None, proposed=None), "unknown"),
        (cell("a error", error=TrialError(kind="rate_limit", message="at 02:14")), "rate limit"),
        (cell("a error", error=None), "not judged"),
    ],
)
def test_the_news_about_a_cell_is_its_change_of_verdict_or_its_kind_of_error(result, news):
    assert change_of(result) == news
    assert item_of(result) == ("a", "ann", result.status, news, 0)
