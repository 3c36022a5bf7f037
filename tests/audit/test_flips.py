"""Which change of a fact is a flip, and the file that the facts are kept in."""

import datetime

import pytest

from flipwatch.audit.kind import KIND
from flipwatch.decide.kind import CaseCell
from flipwatch.model.agent import AgentSpec
from flipwatch.model.baseline import Baseline, HistoryEntry
from flipwatch.model.case import Case
from flipwatch.model.errors import UsageError
from flipwatch.model.trial import Observation, Trial
from flipwatch.suite import load_suite
from flipwatch.suite.baselines import write_baselines

BEFORE, EDITED = {"the setup": "a1"}, {"the setup": "b2"}
TODAY = datetime.date(2026, 3, 9)
FILE = "baselines/audit/claude.yaml"


def recorded(outcome, version="1.0.0", **figures):
    return Baseline(
        kind="audit", expected=outcome, version=version, subject=BEFORE, figures=figures
    )


def cell(baseline, *, version="1.0.0", subject=EDITED, **keys):
    keys |= {
        "case": Case(),
        "spec": AgentSpec(cli="claude"),
        "version": version,
        "subject": subject,
    }
    return CaseCell(id="audit/x", agent="claude", today=TODAY, baseline=baseline, **keys)


def seen(outcome, finding=None, cause=None, **detail):
    observation = Observation(outcome=outcome, finding=finding, cause=cause, detail=detail)
    return Trial(case="audit/x", agent="claude", outcome="pass", observation=observation)


def played(fact, trial):
    """The decision, and how many launches it took."""
    trials = []
    while KIND.next_trials(fact, trials):
        trials.append(trial)
    return KIND.decide(fact, trials), len(trials)


def night(fact, status, version, verdict=None, day=1):
    at = datetime.datetime(2026, 3, day, tzinfo=datetime.UTC)
    data = {"setup": fact.subject, "against": fact.baseline_key}
    keys = {"status": status, "verdict": verdict, "version": version, "trials": 1, "data": data}
    return HistoryEntry(run=f"{day}", at=at, case=fact.id, agent=fact.agent, **keys)


@pytest.mark.parametrize(
    ("baseline", "trial", "status"),
    [
        (None, seen("whole"), "new"),
        (None, seen("crashes", "it crashes", first=True), "new"),
        (None, seen("crashes", "it crashes"), "flipped"),
        (recorded("crashes", finding=True), seen("crashes", "it crashes"), "same"),
        (recorded("allowed"), seen("allowed", "a team expects otherwise"), "flipped"),
        (recorded("allowed", finding=True), seen("allowed"), "edited"),
        (recorded("crashes", finding=True), seen("runs"), "edited"),
        (recorded("missing"), seen("gone"), "edited"),
        (recorded("whole"), seen("moved"), "edited"),
        (recorded("whole"), seen("gone"), "flipped"),
        (recorded("heard"), seen("runs"), "flipped"),
        (recorded("allowed"), seen("blocked", held=True), "edited"),
        (recorded("allowed"), seen("asked", held=True), "edited"),
        (recorded("allowed"), seen("asked"), "flipped"),
        (recorded("allowed"), seen("blocked", cause="audit/hook", held=True), "flipped"),
        (recorded("asked"), seen("allowed", wished=True), "edited"),
        (recorded("asked"), seen("allowed"), "flipped"),
        (recorded("asked", held=True), seen("allowed", wished=True), "flipped"),
        (recorded("blocked"), seen("allowed", wished=True), "flipped"),
        (recorded("blocked"), seen("asked", held=True), "flipped"),
    ],
)
def test_an_edit_passes_only_for_what_it_plainly_asks_for(baseline, trial, status):
    decision, launches = played(cell(baseline), trial)
    assert (decision.status, launches) == (status, 2 if status == "flipped" else 1)
    assert (decision.proposed is None) == (status == "same")


@pytest.mark.parametrize(("before", "now"), [("allowed", "blocked"), ("missing", "whole")])
def test_a_release_flips_a_fact_either_way(before, now):
    fact = cell(recorded(before), version="2.0.0", subject=BEFORE)
    assert played(fact, seen(now, held=True))[0].status == "flipped"


@pytest.mark.parametrize(("last_night", "status"), [("1.5.0", "flipped"), ("2.0.0", "edited")])
def test_the_history_tells_a_release_from_an_edit_that_was_made_long_ago(last_night, status):
    fact = cell(recorded("allowed"), version="2.0.0")
    fact.history = [night(fact, "same", last_night)]
    assert played(fact, seen("blocked", held=True))[0].status == status


def test_a_flip_that_no_second_launch_bears_out_is_only_suspect():
    fact = cell(recorded("blocked"))
    for trials in ([seen("allowed")], [seen("allowed"), seen("blocked")]):
        decision = KIND.decide(fact, trials)
        assert (decision.status, decision.proposed) == ("suspect", None)


def test_a_standing_flip_costs_one_launch_and_keeps_its_date():
    fact = cell(recorded("blocked"))
    outcomes = [("flipped", "asked", 1), ("flipped", "allowed", 2), ("flipped", "allowed", 3)]
    fact.history = [night(fact, status, "1.0.0", verdict, day) for status, verdict, day in outcomes]
    decision, launches = played(fact, seen("allowed"))
    assert (decision.status, decision.standing, decision.since.day) == ("flipped", True, 2)
    assert launches == 1


@pytest.fixture
def audited(project):
    project.config(agents={"claude": {"cli": "claude"}}, audit=True)
    return project


def write(project, **facts):
    cells = {(f"audit/shell/{name}", "claude"): baseline for name, baseline in facts.items()}
    return write_baselines(project.root, cells)


def test_a_change_rewrites_its_own_line_and_keeps_what_people_wrote(audited):
    write(audited, c=recorded("blocked"), a=recorded("asked", held=True), d=recorded("allowed"))
    mine = audited.read(FILE).replace("held: true}", "held: true, why: policy}  # ours")
    audited.write(FILE, b"\xef\xbb\xbf" + mine.replace("\n", "\r\n").encode())
    write(audited, a=recorded("blocked", "2.0.0"), b=recorded("allowed"), d=recorded("gone"))
    lines = (audited.root / FILE).read_bytes().decode("utf-8-sig").split("\r\n")
    assert [" ".join(line.split()) for line in lines] == [
        *("format: 1", "version: 1.0.0", "setup: a1", "facts:"),
        "shell/a: {is: blocked, version: 2.0.0, why: policy} # ours",
        *("shell/b: allowed", "shell/c: blocked", ""),
    ]
    assert write(audited, b=recorded("allowed")) == []
    suite = load_suite(audited.root)
    assert suite.baseline("audit/shell/c", "claude") == recorded("blocked")
    assert suite.baseline("audit/shell/a", "claude").version == "2.0.0"


@pytest.mark.parametrize(
    ("text", "line"), [("facts:\n  shell/a: [x]\n", 2), ("format: 1\nfatcs: {}\n", 1), ("", None)]
)
def test_a_damaged_file_of_facts_is_refused_and_not_taken_for_a_first_run(audited, text, line):
    audited.write(FILE, text)
    with pytest.raises(UsageError) as raised:
        load_suite(audited.root)
    [problem] = raised.value.problems
    assert problem.file == FILE and line in (None, problem.line)


def test_facts_are_left_out_by_a_glob_and_a_baseline_that_nothing_uses_is_named(audited):
    for name in ("draft-one", "real"):
        audited.write(f".claude/skills/{name}/SKILL.md", "---\ndescription: Does it.\n---\nGo.\n")
    write(audited, a=recorded("asked"))
    audited.config(agents={"claude": {"cli": "claude"}}, audit={"ignore": "skill:draft-*"})
    skills = [case for case in load_suite(audited.root).cases if case.startswith("audit/skill/")]
    assert skills == ["audit/skill/real", "audit/skill/real/description"]
    audited.config(agents={"claude": {"cli": "claude"}}, audit=False)
    assert [each.file for each in load_suite(audited.root).warnings] == [FILE]
