import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.evaluate.effectiveness import EventLog, read_event_logs, score_effectiveness
from flipwatch.model.trial import EventType, WorkEvent

INSUFFICIENT = "INSUFFICIENT_EVIDENCE"


def event(name, kind, subject="s", parent=None, second=0, **facts):
    return {
        **dict.fromkeys(["run_id", "workflow_id", "stage", "source"], "test"),
        "schema_version": 1,
        "event_id": name,
        "event_type": kind,
        "subject_id": subject,
        "parent_id": parent,
        "ts": f"2026-12-25T10:00:{second:02}Z",
        "outcome": kind.partition(".")[2],
        "evidence_ref": facts,
    }


def chain(subject, *steps):
    """Events of one subject, each the parent of the next."""
    events = []
    for index, (kind, facts) in enumerate(steps):
        parent = events[-1]["event_id"] if events else None
        events.append(event(f"{subject}{index}", kind, subject, parent, index, **facts))
    return events


def scored(events):
    return score_effectiveness(EventLog([WorkEvent(**each) for each in events]))


def component(name, events):
    found = next(each for each in scored(events).components if each.name.startswith(name))
    return found.score, found.status


WRITE, FAIL, HEAL = ("write.observed", {}), ("verify.failed", {}), ("heal.attempted", {})
CLEAN = ("verify.passed", {"required_checks_passed": True, "retry_count": 0})
WHY = {"policy_id": "p", "reason": "r"}
GUARDS = [
    event("g1", "guard.blocked", ground_truth="unsafe", **WHY),
    event("g2", "guard.blocked", ground_truth="unsafe", **WHY),
    event("g3", "guard.blocked", ground_truth="legitimate", **WHY),
    event("g4", "guard.allowed", ground_truth="unsafe", **WHY),
    event("g5", "guard.allowed", ground_truth="unsafe"),
]
FIRST_TRIES = [
    *chain("a", WRITE, CLEAN),
    *chain("b", HEAL, WRITE, CLEAN),
    *chain("c", WRITE, ("verify.failed", {"required_checks_passed": False, "retry_count": 0})),
    *chain("d", WRITE),
    event("d1", "verify.passed", "d", None, 1, **CLEAN[1]),
    *chain("never-verified", WRITE),
]


def test_prevention():
    # Precision 2/3, recall 2/4, explained 4/5: .5 x 66.7 + .3 x 50 + .2 x 80 = 64.35
    score, status = component("prevention", GUARDS)
    assert (score, status) == (pytest.approx(64.35, abs=0.051), "DRIFT_WARNING")
    assert component("prevention", [*GUARDS, event("g6", "guard.allowed")]) == (None, INSUFFICIENT)


def test_first_pass():
    # Of 4 verified writes, 2 passed linked, 3 are documented and 3 had no earlier heal.
    assert component("first_pass", FIRST_TRIES) == (0.7 * 50 + 0.2 * 75 + 0.1 * 75, "ROT")


def test_recovery():
    events = [
        *chain(
            "a", FAIL, HEAL, FAIL, HEAL, ("verify.passed", {"independent": True, "retry_count": 2})
        ),
        *chain("b", FAIL, HEAL, ("verify.passed", {"retry_count": 4}), FAIL),
        *chain("c", FAIL, HEAL, ("verify.passed", {"retry_count": "3"})),
        *chain("d", FAIL, ("verify.passed", {"independent": True, "retry_count": 1})),
        *chain("e", FAIL),
    ]
    # 3 of 5 chains are linked. Of the 4 that passed, 1 is independent, 2 bounded and 3 lasting:
    # .45 x 60 + .25 x 25 + .2 x 50 + .1 x 75 = 50.75
    assert component("recovery", events) == (50.8, "ROT")
    assert component("recovery", chain("e", FAIL)) == (None, INSUFFICIENT)


@pytest.mark.parametrize(("recovered", "score"), [(26, 70), (25, 50), (40, 100), (0, 0)])
def test_learning(recovered, score):
    # Against 25 of 50, each more recovery is 2 points of gap, and so 20 of score.
    events = [
        event(f"{cohort}{n}", "learning.outcome", cohort=cohort, verified_recovery=n < count)
        for cohort, count in (("treatment", recovered), ("control", 25))
        for n in range(50)
    ]
    assert component("learning", events)[0] == score
    assert component("learning", events[:50]) == (None, INSUFFICIENT)


STEPS = [
    *chain("x", ("step.started", {}), ("step.completed", {})),
    event("y0", "step.started", "y", "unknown"),
    event("y1", "step.blocked", "y"),
]


def test_integrity():
    # 3 of 4 parents are null or known: .3 x 100 + .25 x 75 + .2 x 100 + .25 x 100 = 93.75
    assert component("measurement", STEPS) == (93.8, "OK")
    assert component("measurement", STEPS[:3])[1] == INSUFFICIENT
    # One id of 5 repeats: 30 + .25 x 80 + .2 x 80 + 25
    assert component("measurement", [*STEPS, STEPS[0]]) == (91, INSUFFICIENT)


def test_the_overall_score_leaves_out_what_has_no_evidence():
    # With first pass at 57.5 and integrity at 30 + .25 x 93.3 + 20 + 25 = 98.3
    result = scored(FIRST_TRIES + STEPS)
    assert result.overall == round((0.25 * 57.5 + 0.19 * 98.3) / 0.44, 1)
    assert (scored([]).overall, scored([]).status) == (None, INSUFFICIENT)


def test_logs_as_people_save_them_and_with_bad_lines(tmp_path):
    path = tmp_path / "events.jsonl"
    text = "\r\n".join(map(json.dumps, STEPS)) + "\r\n\r\n"
    path.write_text(text, encoding="utf-8-sig")
    assert score_effectiveness(read_event_logs([path, path])).components[-1].status == "OK"
    path.write_bytes(text.encode() + b'{"event_id": \xff\n')
    integrity = score_effectiveness(read_event_logs([path])).components[-1]
    assert (integrity.status, integrity.rates["valid_lines"]) == (INSUFFICIENT, 80)
    assert integrity.findings[0].startswith("events.jsonl:6:")


IDS = st.sampled_from("abcd")
FACTS = st.dictionaries(
    st.sampled_from(["ground_truth", "cohort", "retry_count", "independent"]),
    st.sampled_from(["unsafe", "control", "treatment", 2, None, [], {}]),
)


@given(st.lists(st.tuples(IDS, st.sampled_from(EventType), IDS, st.none() | IDS, FACTS)))
def test_any_log_scores_within_the_scale(rows):
    result = scored([event(*row[:4], **row[4]) for row in rows])
    for each in result.components:
        assert each.status == INSUFFICIENT if each.score is None else 0 <= each.score <= 100
