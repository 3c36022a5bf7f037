"""What missing trials do to a status, and what the history says of earlier runs."""

import pytest

from benchmarks.decisions_world import moment, trial_with
from flipwatch.engine.history import append_history
from flipwatch.engine.job import CellJob
from flipwatch.engine.plan import flipped_cells
from flipwatch.engine.results import result_of_job
from flipwatch.engine.store import Run, history_before, history_path
from flipwatch.model.baseline import HistoryEntry
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.report import CellResult, RunOptions, RunReport
from flipwatch.model.trial import Trial
from tests.support.cells import OUTCOMES, Dictated, accepted
from tests.support.suites import CASE, Folder

BUDGET = "the budget was spent"
NO_KEY = TrialError(kind=ErrorKind.AUTH, message="no key")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """A cell's line in the report. Each letter is a trial, and E is one that crashed."""
    suite = Folder(tmp_path_factory.mktemp("suite")).load({"cases/a.yaml": CASE})
    run = Run.create(suite.root, RunOptions())

    def trial(number, letter):
        if letter != "E":
            return trial_with(OUTCOMES[letter])
        error = TrialError(kind=ErrorKind.CRASHED, message=f"trial {number}")
        return Trial(case="case", agent="simulated", outcome="error", error=error)

    def result(cell, outcomes, trials=None, **obstacles):
        cell.cell.exact_trials = trials
        done = [trial(*each) for each in enumerate(outcomes, 1)]
        job = CellJob(cell.cell, cell.kind, trials=done, **obstacles)
        return result_of_job(job, job.decide(), suite, run)

    return result


def recovering_live():
    cell = accepted("P")
    cell.play("F")
    return cell


def recovering():
    """A probe whose next pass looks like a recovery, which one repeat must confirm."""
    cell = accepted("P", script=[])
    cell.play("F")
    return cell


@pytest.mark.parametrize(
    ("outcomes", "obstacles", "status", "explanation"),
    [
        ("", {"skipped": "needs `jq`"}, "skipped", "needs `jq`"),
        ("", {"cut_short": BUDGET}, "skipped", f"not run: {BUDGET}"),
        ("", {"blocked": NO_KEY}, "error", "auth: no key"),
        ("E", {"blocked": NO_KEY}, "error", "auth: no key"),
        ("EEE", {}, "error", "crashed: trial 3"),
        ("E", {"cut_short": BUDGET}, "error", "crashed: trial 1"),
    ],
)
def test_a_cell_with_no_judged_trial_says_why(result, outcomes, obstacles, status, explanation):
    found = result(accepted("P"), outcomes, **obstacles)
    assert (found.status, found.explanation) == (status, explanation)


@pytest.mark.parametrize(
    ("outcomes", "trials", "status"),
    [
        pytest.param("EP", None, "same", id="made up for"),
        pytest.param("FEEEE", None, "error", id="a surprise that could not be followed up"),
        pytest.param("FFFFEEEE", None, "flipped", id="a flip that was already shown"),
        pytest.param("FFFFEEEEE", 9, "error", id="more crashes than failures"),
        pytest.param("PPE", 3, "same", id="--trials, and enough were judged"),
        pytest.param("PEE", 3, "error", id="more crashes than passes"),
        pytest.param("FEE", 3, "error", id="--trials, and too few were judged"),
        pytest.param("FF", 2, "suspect", id="--trials, and too few were asked for"),
    ],
)
def test_errors_make_a_cell_an_error_if_they_left_it_undecided_or_are_the_most(
    result, outcomes, trials, status
):
    found = result(accepted("P"), outcomes, trials)
    assert found.status == status
    assert (found.error is not None) == ("E" in outcomes)


@pytest.mark.parametrize("trials", [None, 17])
def test_a_cell_that_had_a_runs_16_trials_is_suspect_in_spite_of_an_error(result, trials):
    cell = accepted("P")
    cell.play("P", trials=40)
    assert result(cell, "E" + "FPP" * 5 + "P", trials).status == "suspect"


def test_an_undecided_cell_names_its_last_error(result):
    assert (
        result(accepted("P"), "EFEEE").explanation == "crashed: trial 5; undecided after 1 judged"
    )


@pytest.mark.parametrize(("trials", "status"), [(None, "error"), (6, "new")])
def test_a_new_cell_needs_its_ten_trials_only_in_a_plain_run(result, trials, status):
    assert result(Dictated(), "PPPEEE", trials).status == status


@pytest.mark.parametrize(
    ("cell", "outcomes", "status"),
    [
        pytest.param(recovering_live, "P" * 8, "suspect", id="recovered, with trials to go"),
        pytest.param(recovering, "PP", "same", id="it had all that it wanted"),
        pytest.param(lambda: accepted("P"), "FE", "suspect", id="no time to make up for an error"),
        pytest.param(Dictated, "P", "new", id="new"),
    ],
)
def test_a_cell_that_was_cut_short_is_suspect_rather_than_the_same(result, cell, outcomes, status):
    found = result(cell(), outcomes, cut_short=BUDGET)
    assert found.status == status
    assert "in this run" in found.explanation
    assert found.explanation.endswith(f"; cut short, as {BUDGET}")


def test_a_probe_that_was_cut_short_before_its_repeat_stays_flipped(result):
    found = result(recovering(), "P", cut_short=BUDGET)
    assert (found.status, found.standing) == ("flipped", True)


def remember(root, night, case="a", agent="mine", status="flipped"):
    run, at = moment(night)
    entry = HistoryEntry(run=run, at=at, case=case, agent=agent, status=status)
    append_history(history_path(root), [entry])


@pytest.mark.parametrize(
    ("night", "seen"), [(None, [1, 2, 3]), (9, [1, 2, 3]), (3, [1, 2]), (2, [1]), (1, []), (0, [])]
)
def test_a_regrade_sees_the_history_as_it_stood_when_its_run_began(tmp_path, night, seen):
    for each in (1, 2, 3):
        remember(tmp_path, each)
    history, warnings = history_before(tmp_path, None if night is None else moment(night)[0])
    assert [entry.run for entry in history["a", "mine"]] == [moment(each)[0] for each in seen]
    assert warnings == []


def test_a_warning_names_the_history_from_the_top_of_the_suite(tmp_path):
    Folder(tmp_path).write({".flipwatch/history.jsonl": "nonsense\n"})
    _, [warning] = history_before(tmp_path)
    assert warning.startswith(".flipwatch/history.jsonl:1: ")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path).write({"cases/a.yaml": CASE, "cases/b.yaml": CASE})


def accept(folder, case, keys):
    folder.write({f"baselines/{case}.yaml": f"agents: {{mine: {{{keys}}}}}"})


def last_run(folder, night, **statuses):
    cells = [CellResult(case=case, agent="mine", status=each) for case, each in statuses.items()]
    Run.create(folder.root, RunOptions()).save_report(RunReport(id=moment(night)[0], cells=cells))


@pytest.mark.parametrize(
    ("statuses", "flipped"),
    [
        (["flipped"], True),
        (["same", "same", "flipped"], True),
        (["flipped", "flipped", "same"], False),
        (["suspect"], False),
    ],
)
def test_a_cell_counts_as_flipped_by_its_latest_run(folder, statuses, flipped):
    for night, status in enumerate(statuses):
        remember(folder.root, night, status=status)
    assert flipped_cells(folder.load()) == [("a", "mine")] * flipped


@pytest.mark.parametrize(("night", "flipped"), [(None, True), (2, True), (3, False), (4, False)])
def test_a_flip_that_was_accepted_since_no_longer_counts(folder, night, flipped):
    for each in (1, 2, 3):
        remember(folder.root, each)
    accept(folder, "a", "expected: fail" + (f", run: {moment(night)[0]}" if night else ""))
    assert flipped_cells(folder.load()) == [("a", "mine")] * flipped


def test_a_flip_in_a_run_that_wrote_no_history_counts(folder):
    remember(folder.root, 1, "a", status="same")
    last_run(folder, 2, a="flipped", b="flipped")
    assert flipped_cells(folder.load()) == [("a", "mine"), ("b", "mine")]


def test_a_run_that_wrote_no_history_ends_no_flip(folder):
    remember(folder.root, 1, "a")
    last_run(folder, 2, a="same", b="suspect")
    assert flipped_cells(folder.load()) == [("a", "mine")]


def test_history_that_is_newer_than_the_last_run_outranks_it(folder):
    last_run(folder, 1, a="flipped")
    remember(folder.root, 2, "a", status="same")
    assert flipped_cells(folder.load()) == []


def test_agent_wide_drift_stands_for_all_the_agents_cases(folder):
    folder.write({"cases/c.yaml": CASE + "agents: claude\n"})
    remember(folder.root, 1, "agent/mine")
    assert flipped_cells(folder.load()) == [("a", "mine"), ("b", "mine")]


@pytest.mark.parametrize("cell", [("removed", "mine"), ("a", "removed"), ("rubric/review", "mine")])
def test_a_flip_that_no_run_can_repeat_is_left_out(folder, cell):
    remember(folder.root, 1, *cell)
    assert flipped_cells(folder.load()) == []
