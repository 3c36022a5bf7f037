from benchmarks.decisions_world import moment
from flipwatch.engine.finish import conclude_agents
from flipwatch.model.report import CellResult

KEY = ("agent/a", "a")


class Agent:
    def __init__(self, known=60):
        self.known = known
        self.night, self.history, self.baselines = 0, {KEY: []}, {}

    def play(self, failing, *, nights=1, status="same", cells=40, order=1):
        """`failing` of the cells fail their first trial."""
        for _ in range(nights):
            self.night += 1
            run, at = moment(self.night)
            results = [
                CellResult(
                    case=f"case-{number}",
                    agent="a",
                    status=status if number < failing else "same",
                    detail={
                        "sample": {
                            "failed": int(number < failing),
                            "trials": 1,
                            "usual": 0.02,
                            "of": self.known,
                        }
                    },
                )
                for number in range(cells)
            ][::order]
            decided = list(
                conclude_agents(
                    results, self.history, self.baselines, run=run, at=at, false_alarms_per_year=2
                )
            )
            self.history[KEY] += [each.entry for each in decided]
        return next((each.result for each in decided if each.shown), None)

    def accept(self, result):
        self.baselines = {"agent/a": {"a": result.proposed}}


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
    assert Agent(known=60).play(3, nights=2, cells=20).status == "flipped"
    assert Agent(known=10).play(3, nights=2, cells=20).status != "flipped"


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
