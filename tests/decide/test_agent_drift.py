import json

import pytest

from benchmarks.decisions_world import moment
from flipwatch.engine.finish import conclude_agents
from flipwatch.model.baseline import Baseline
from flipwatch.model.report import CellResult
from tests.support.cells import counts, day

KEY = ("agent/a", "a")


def cells_of(agent, failing=(), cells=40, status="same", **sample):
    sample = {"trials": 1, "usual": 0.02, "of": 60, **sample}
    return [
        CellResult(
            case=f"case-{number:02}",
            agent=agent,
            status=status if number in failing else "same",
            detail={"sample": {"failed": int(number in failing), **sample}},
        )
        for number in range(cells)
    ]


class Agent:
    def __init__(self, known=60, cells=40, allowance=2, baseline=None):
        self.known, self.cells, self.allowance = known, cells, allowance
        self.night, self.history = 0, {KEY: []}
        self.baselines = {"agent/a": {"a": Baseline(kind="agent", **baseline)}} if baseline else {}

    def play(self, failing, *, nights=1, order=1, beside=(), **keys):
        """That many of the cells, or those with these numbers, fail their first trial."""
        failing = range(failing) if isinstance(failing, int) else failing
        own = cells_of("a", failing, **{"cells": self.cells, "of": self.known, **keys})
        for _ in range(nights):
            self.night += 1
            run, at = moment(self.night)
            decided = conclude_agents(
                [*own, *beside][::order],
                self.history,
                self.baselines,
                run=run,
                at=at,
                false_alarms_per_year=self.allowance,
            )
            decided = [each for each in decided if each.result.agent == "a"]
            self.history[KEY] += [each.entry for each in decided]
        return next((each.result for each in decided if each.shown), None)

    def accept(self, result):
        self.baselines = {"agent/a": {"a": result.proposed}}

    def nights_to_flip(self, failing, **keys):
        """Other cells fail each night."""
        for night in range(25):
            result = self.play(range(night % 2, night % 2 + failing), **keys)
            if result and result.status == "flipped":
                return night + 1
        return None


def test_a_quiet_agent_stays_out_of_the_report():
    assert Agent().play(1, nights=20) is None


def test_one_terrible_night_is_only_suspect():
    agent = Agent()
    assert agent.play(20).status == "suspect"
    assert agent.play(0, nights=4) is None


def test_drift_is_reported_with_its_size_whatever_the_order_of_the_cells():
    result = Agent().play(6, nights=2)
    assert (result.case, result.status, result.verdict) == ("agent/a", "flipped", "worse")
    low, high = result.detail["points_interval"]
    assert low < result.detail["points"] == -13 < high < 0
    assert Agent().play(6, nights=2, order=-1) == result


def test_cells_that_flipped_by_themselves_and_a_few_bad_cells_are_not_drift():
    assert Agent().play(10, nights=5, status="flipped") is None
    assert Agent().play(2, nights=10, cells=10).status != "flipped"


def test_a_few_cells_with_short_records_get_the_benefit_of_the_doubt():
    assert Agent(known=60).play(3, nights=3, cells=20).status == "flipped"
    assert Agent(known=10).play(3, nights=3, cells=20).status != "flipped"


def test_many_cells_do_not_make_up_for_short_records():
    long, short = (Agent(known, cells=80).nights_to_flip(4) for known in (60, 10))
    assert short > long


@pytest.mark.parametrize(("cells", "failing", "nights"), [(80, 10, 3), (80, 6, 7), (10, 2, 14)])
def test_a_drift_from_the_night_after_the_baseline_is_caught(cells, failing, nights):
    agent, found = Agent(known=10, cells=cells), []
    for night in range(nights):
        # As in real runs, each night's failures join the cells' records.
        usual = (0.2 + night * failing / cells) / (10 + night)
        found.append(agent.play(range(night % 3, night % 3 + failing), usual=usual, of=10 + night))
    assert found[-1].status == "flipped"


@pytest.mark.parametrize("failing", [24, 48, 79])
def test_a_large_drift_takes_two_nights_however_short_the_records(failing):
    assert Agent(known=10, cells=80).nights_to_flip(failing) == 2


def test_a_poor_night_counts_for_less_than_it_would_if_nights_were_alike():
    # With one rate for all nights, 5 failures in 80 would score 2.3, and two such nights alarm.
    assert Agent(cells=80).play(5, nights=2).status == "suspect"


def test_evidence_from_a_history_that_gives_no_weight_is_carried_on():
    agent = Agent()
    agent.play(6)
    del agent.history[KEY][-1].data["worse"]["weight"]
    assert agent.play(6).since == day(1)


def test_drift_stands_until_it_is_seen_to_recover():
    agent = Agent()
    since = agent.play(6, nights=2).since
    assert agent.play(0, cells=2) is None
    result = agent.play(6, nights=60)
    assert (result.status, result.standing, result.since) == ("flipped", True, since)
    assert agent.play(0).status == "flipped"
    result = agent.play(0)
    assert (result.status, result.detail) == ("same", {"recovered": True})
    assert agent.play(0) is None


def test_accepted_drift_is_the_new_normal_and_going_back_is_a_flip():
    agent = Agent()
    agent.accept(agent.play(6, nights=2))
    assert agent.play(6, nights=10).status == "same"
    result = agent.play(0, nights=2)
    assert (result.status, result.expected, result.verdict) == ("flipped", "worse", "steady")
    agent.accept(result)
    assert agent.play(0, nights=5).status == "same"


def test_drift_that_is_accepted_late_is_over():
    agent = Agent()
    merged_later = agent.play(6, nights=2)
    assert agent.play(6, nights=3).standing
    agent.accept(merged_later)
    assert agent.play(6).status == "same"


# Among 50 cells that usually fail 2% of the time, the drift that is looked for is to 7.4%. A night
# with 3 failures scores about 1.3, and one with 2 about 0.5.
def test_evidence_builds_up_from_night_to_night_and_is_suspect_from_half_the_alarm():
    agent = Agent(cells=50)
    results = [agent.play(3) for _ in range(4)]
    assert [each and each.status for each in results] == [None, "suspect", "suspect", "flipped"]
    suspect, flipped = results[2:]
    assert (suspect.verdict, suspect.since, suspect.proposed) == ("steady", None, None)
    assert suspect.explanation.endswith("after 98.0% before; not yet shown to be a change")
    assert (flipped.since, flipped.standing, flipped.rate) == (day(1), False, 188 / 200)


# The alarm's score is 4.2, and ln 2 more for twice the agents or half the allowance.
@pytest.mark.parametrize(
    ("allowance", "tonight", "earlier", "nights"),
    [
        pytest.param(2, 0, None, 11, id="alone"),
        pytest.param(1, 0, None, 13, id="half the allowance"),
        pytest.param(2, 5, None, 13, id="another agent runs"),
        pytest.param(2, 4, None, 11, id="another has too few cells to be watched"),
        pytest.param(2, 0, "agent/b", 13, id="another is watched on other nights"),
        pytest.param(2, 0, "case-00", 11, id="another has only ever had too few cells"),
    ],
)
def test_the_agents_that_are_watched_share_the_allowance(allowance, tonight, earlier, nights):
    agent = Agent(cells=50, allowance=allowance)
    if earlier:
        agent.history[earlier, "b"] = []
    assert agent.nights_to_flip(2, beside=cells_of("b", cells=tonight)) == nights


def test_another_agents_failures_are_not_counted():
    assert Agent().play(0, nights=3, beside=cells_of("b", range(20))) is None


@pytest.mark.parametrize(("cells", "status"), [(4, None), (5, "flipped")])
def test_a_run_with_fewer_than_five_passing_cells_does_not_count(cells, status):
    unsampled = [CellResult(case="failing", agent="a", status="same")]
    result = Agent(cells=cells).play(4, nights=3, beside=unsampled)
    assert (result and result.status) == status


def test_suspect_cells_count():
    assert Agent().play(6, nights=2, status="suspect").status == "flipped"


def test_failures_must_come_from_three_cases_over_all_the_nights():
    agent = Agent(cells=10)
    assert agent.play([5, 6], nights=6).status == "suspect"
    result = agent.play([1])
    assert (result.status, result.detail["cases"]) == ("flipped", ["case-05", "case-06", "case-01"])


def test_ten_cases_are_named():
    assert len(Agent().play(20).detail["cases"]) == 10


def test_with_several_trials_of_each_cell_all_of_them_count():
    result = Agent().play(20, trials=3, nights=2)
    assert (result.passed, result.trials, result.rate) == (100, 120, 200 / 240)
    assert result.proposed.figures == {"earlier_rate": 0.98}


def test_a_drift_cannot_become_usual_while_its_evidence_builds_up():
    agent = Agent()
    agent.play(6)
    result = agent.play(6, usual=0.15)
    assert (result.status, result.detail["points"]) == ("flipped", -13)


def test_the_benefit_of_the_doubt_is_held_still_too():
    short, grown = Agent(known=10, cells=20), Agent(known=10, cells=20)
    short.play(2)
    grown.play(2)
    assert short.nights_to_flip(2) == grown.nights_to_flip(2, of=1000)
    assert Agent(known=10, cells=20).nights_to_flip(2) > Agent(1000, cells=20).nights_to_flip(2)


def nights_to_return(known=60, trials=1000):
    drift = {"expected": "worse", "passed": trials * 85 // 100, "trials": trials}
    drift["figures"] = {"earlier_rate": 0.98}
    return Agent(known, cells=30, baseline=drift).nights_to_flip(1)


def test_the_benefit_of_the_doubt_does_not_hasten_a_return_to_the_earlier_rate():
    assert nights_to_return(known=10) == nights_to_return(known=1000) > 2


def test_a_return_from_a_drift_that_few_trials_measured_needs_more_evidence():
    assert nights_to_return(trials=200) > nights_to_return(trials=10_000)


def test_evidence_that_has_faded_leaves_nothing_behind():
    agent = Agent()
    agent.play(range(30, 36))
    agent.play(0, nights=3)
    assert agent.history[KEY][-1].data == {"against": "steady"}
    result = agent.play(6, nights=2, usual=0.01)
    assert (result.since, result.detail["points"]) == (day(5), -14)
    assert result.detail["cases"] == [f"case-0{number}" for number in range(6)]


def test_a_drift_reports_and_proposes_the_trials_since_it_began():
    result = Agent().play(6, nights=2, usual=0.02125)
    assert (result.expected, result.observed, result.passed, result.trials) == (
        "steady",
        "worse",
        34,
        40,
    )
    assert "cases of a pass as often" in result.hypothesis
    # Wilson's interval for 68 of 80, less the 97.875% before.
    assert result.interval == pytest.approx((0.7559, 0.9121), abs=1e-4)
    assert (result.detail["points"], result.detail["points_interval"]) == (-12.9, [-22.3, -6.7])
    size = "-12.9 points (95% interval -22.3 to -6.7)"
    assert result.explanation == (
        f"40 passing cells together moved by {size}: "
        "68 of 80 passes since 2 January, after 97.9% before"
    )
    proposed = result.proposed
    assert (proposed.kind, counts(proposed), proposed.summary) == ("agent", ("worse", 68, 80), size)
    assert proposed.since == day(2)
    assert proposed.figures["earlier_rate"] in (0.9787, 0.9788)


def test_a_standing_drift_pools_its_nights():
    assert counts(Agent().play(6, nights=5).proposed) == ("worse", 170, 200)


def test_quiet_nights_must_outweigh_the_drift_for_it_to_recover():
    agent = Agent()
    agent.play(6, nights=2)
    assert [agent.play(each).status for each in (0, 6, 0)] == ["flipped"] * 3
    result = agent.play(0)
    assert (result.status, result.verdict, result.rate) == ("same", "steady", 1)
    assert result.explanation == "recovered: 40 passing cases passed 40 of 40 in this run"


def test_a_slow_recovery_is_measured_against_the_drift_and_not_against_itself():
    # 2 failures in 40 score just under 1 of the 4 that a recovery needs.
    agent = Agent()
    agent.play(6, nights=2)
    assert [agent.play(2).status for _ in range(5)] == ["flipped"] * 4 + ["same"]


def test_a_drift_right_after_a_recovery_counts_from_its_first_night():
    agent = Agent()
    agent.play(6, nights=2)
    agent.play(0, nights=2)
    result = agent.play(6, nights=2)
    assert (result.status, result.standing, result.since) == ("flipped", False, day(5))


def test_an_agent_with_a_baseline_is_always_in_the_report():
    result = Agent(baseline={"expected": "steady", "passed": 40, "trials": 80}).play(1)
    assert (result.status, result.observed, result.verdict) == ("same", "steady", "steady")
    assert (result.rate, result.proposed, result.detail) == (39 / 40, None, {})


@pytest.mark.parametrize(
    "baseline", [{"expected": "steady", "passed": 68, "trials": 80}, {"expected": "worse"}]
)
def test_only_an_accepted_drift_with_its_counts_sets_a_new_normal(baseline):
    assert Agent(baseline=baseline).play(0, nights=3).status == "same"
    assert Agent(baseline=baseline).play(6).status == "suspect"


def test_getting_worse_again_is_a_flip_that_remembers_the_first_rate():
    agent = Agent()
    agent.accept(agent.play(6, nights=2))
    result = agent.play(16, nights=2)
    assert (result.status, result.verdict, result.detail["points"]) == ("flipped", "worse", -25)
    assert result.proposed.figures == {"earlier_rate": 0.98}


def test_cells_that_have_come_to_fail_more_than_was_accepted_set_the_usual_rate():
    agent = Agent()
    agent.accept(agent.play(6, nights=2))
    assert agent.play(12, nights=5, usual=0.3).status == "same"


def test_a_return_to_the_earlier_rate_stands_until_the_accepted_drift_is_back():
    agent = Agent()
    agent.accept(agent.play(6, nights=2))
    assert agent.play(0).status == "suspect"
    result = agent.play(0, nights=3)
    assert (result.standing, result.since, result.detail["points"]) == (True, day(3), 15)
    assert counts(result.proposed) == ("steady", 160, 160)
    result = agent.play(6, nights=2)
    assert (result.status, result.verdict) == ("same", "worse")


@pytest.mark.parametrize(
    ("figures", "earlier"),
    [({"earlier_rate": 0.9876}, 0.9876), ({}, 0.9), ({"earlier_rate": "high"}, 0.9)],
)
def test_an_earlier_rate_that_was_not_recorded_is_taken_as_half_the_failures(figures, earlier):
    agent = Agent(baseline={"expected": "worse", "passed": 80, "trials": 100, "figures": figures})
    assert agent.play(0, nights=2).proposed.figures == {"earlier_rate": earlier}


def test_a_damaged_line_loses_only_the_evidence_so_far():
    agent = Agent()
    agent.play(6)
    agent.history[KEY][-1].data = {"worse": 7}
    assert agent.nights_to_flip(6) == 2


def test_what_is_remembered_of_a_drift_is_plain_json():
    agent = Agent()
    agent.play(6, nights=2)
    remembered = agent.history[KEY][-1].data
    assert json.loads(json.dumps(remembered)) == remembered
