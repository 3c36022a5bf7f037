import json
import random

import pytest

from flipwatch.engine.budget import parse_budget
from flipwatch.model.errors import TrialError, UsageError
from flipwatch.model.transcript import Ending, Figures, Transcript, Usage
from flipwatch.model.trial import Evidence
from tests.support.agents import pinned, served
from tests.support.greeting import greeting_suite
from tests.support.jobs import job, schedule
from tests.support.judge import KEY, JudgeServer

DOLLAR = 1_000_000
"""Tokens, at these prices."""
PRICES = {name: {"input": 1, "output": 1} for name in ("mine", "stand-in")}
HOLDS = {"verdicts": [{"id": 1, "holds": True, "quote": "Done", "reason": "It says so."}]}


def says(tokens, **keys):
    turn = {"type": "turn", "text": "Done", "model": "mine", "usage": {"input": tokens}}
    return f"echo '{json.dumps(turn | keys)}'"


def paid_suite(project, script, graders=({"output_contains": "Done"},), **config):
    agents = {"mine": {"command": ["sh", "-c", script], "events": "jsonl"}}
    project.config(**{"agents": agents, "prices": PRICES, "isolation": "none", **config})
    project.case("greet", graders=list(graders), expected="pass")
    project.env["JUDGE_KEY"] = KEY


def judge_at(dollars):
    return JudgeServer(lambda *_: HOLDS, {"prompt_tokens": round(dollars * DOLLAR)})


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(("budget", "trials"), [("5trials", 5), ("$1", 4), ("300 tokens", 3)])
def test_a_budget_stops_the_run(budget, trials, workers):
    jobs = [job(name) for name in "abcdef"]
    figures = Figures(dollars=0.25, tokens=100)
    order = schedule(jobs, lambda *_: {"figures": figures}, workers, budget)
    assert sorted(key.number for key in order) == [0] * trials
    assert all("budget" in each.cut_short for each in jobs)


def test_an_unknown_cost_is_not_taken_for_free_and_a_probe_is():
    jobs = [job("live"), job("probe", script=[{"say": "Hi."}])]
    schedule(jobs, lambda *_: {}, budget="5usd")
    assert [len(each.trials) for each in jobs] == [1, 2]
    assert "reports no tokens" in jobs[0].blocked.message


def test_what_a_budget_left_out_is_named_and_not_called_the_same(project):
    greeting_suite(project, cases=["a", "b", "c"], expected="pass")
    cells = project.run("--budget", "2trials").cells
    assert [cell["status"] for cell in cells.values()] == ["same", "same", "skipped"]
    assert cells["c", "mine"]["explanation"] == "not run: the budget of 2 trials was spent"
    assert project.run("--budget", "2trials", "--no-skips", code=4).cells["c", "mine"]["error"]


@pytest.mark.parametrize("text", ["5", "five dollars", "$5 trials", "0usd", "-1usd", "1,5usd"])
def test_an_unclear_budget_is_refused(text):
    with pytest.raises(UsageError, match="cannot read the budget"):
        parse_budget(text)


@pytest.mark.parametrize("seed", range(20))
def test_trials_that_cost_no_more_than_the_first_never_pass_the_budget(seed):
    chance = random.Random(seed)
    first, budget = chance.uniform(0.1, 1), chance.uniform(1, 8)
    costs = iter([first, *(first * chance.uniform(0.99, 1) for _ in range(100))])
    jobs = [job(name, trials=20) for name in "abcd"]
    workers = chance.randint(1, 6)
    schedule(jobs, lambda *_: {"figures": Figures(dollars=next(costs))}, workers, f"{budget}usd")
    spent = sum(trial.figures.dollars for each in jobs for trial in each.trials)
    assert budget - first < spent <= budget


def test_a_trial_that_tells_no_tokens_is_charged_as_the_dearest():
    bills = iter([Figures(tokens=9, dollars=1), Figures(), Figures(tokens=9, dollars=1)])
    jobs = [job("x")]
    assert len(schedule(jobs, lambda *_: {"figures": next(bills)}, budget="3usd")) == 3
    assert jobs[0].blocked is None


def test_a_role_that_got_no_answer_hides_nothing_that_earlier_ones_spent():
    refused = Ending(kind="error", error=TrialError(kind="rate_limit", message="429"))
    roles = [Transcript(usage=Usage(input=5), dollars=2), Transcript(ending=refused)]
    assert Evidence(transcripts=roles).figures.dollars == 2


@pytest.mark.parametrize("trials", [1, 5])
def test_a_budget_that_cannot_be_counted_is_an_error(project, trials):
    paid_suite(project, says(10), prices={})
    cell = project.run("--budget", "5usd", "--trials", trials, code=4).cell
    assert (cell["status"], cell["trials"]) == ("error", 1)
    assert "add its model to `prices`" in cell["explanation"]


def test_the_judge_is_counted_shown_and_estimated(project):
    with judge_at(2) as server:
        paid_suite(project, says(DOLLAR // 4), [{"judge": "It is done."}], judge=server.settings)
        shown = project.flipwatch("run", "--budget", "5usd", "--trials", 5).stdout
        assert len(server.asked) == 2
        shown = " ".join(shown.split())
        assert "$0.5000; the judge: 2 calls, 4,000,000 tokens, $4.00; $4.50 in all" in shown
        assert "the budget left 1 cell unfinished" in shown
        assert project.run("--dry-run", "--trials", 2).json["dollars"] == 4.5
        # The history now tells that even one trial would not fit.
        project.run("--budget", "1usd", "--trials", 5, code=5)
        assert len(server.asked) == 2


def test_a_first_call_that_passes_the_budget_is_the_last_and_is_told(project):
    with judge_at(2) as server:
        paid_suite(project, says(10), [{"judge": "It is done."}], judge=server.settings)
        report = project.run("--budget", "1usd", "--trials", 5).json
    assert len(server.asked) == 1
    assert any("$2 was spent, which is over the budget of $1" in n for n in report["notices"])


def test_the_judge_is_not_asked_once_the_agent_has_spent_the_budget(project):
    with judge_at(1) as server:
        paid_suite(project, says(2 * DOLLAR), [{"judge": "It is done."}], judge=server.settings)
        cell = project.run("--budget", "1usd", code=4).cell
    assert server.asked == []
    assert "ran out during the trial" in cell["explanation"]


def test_a_judge_with_no_price_is_named(project):
    with judge_at(1) as server:
        graders, prices = [{"judge": "It is done."}], {"mine": PRICES["mine"]}
        paid_suite(project, says(10), graders, judge=server.settings, prices=prices)
        cell = project.run("--budget", "9usd", "--trials", 3, code=4).cell
    assert len(server.asked) == 1
    assert "cannot count the dollars of the judge" in cell["explanation"]


def test_a_probe_pays_for_its_judge():
    jobs = [job("probe", script=[{"say": "Hi."}], graders=[{"judge": "It is."}], trials=9)]
    bills = {"figures": Figures(tokens=9, dollars=50), "judge": Figures(tokens=9, dollars=1)}
    assert len(schedule(jobs, lambda *_: bills, budget="3usd")) == 3


@pytest.mark.parametrize("cli", ["claude", "grok", "opencode"])
def test_a_real_cli_is_ended_when_its_turns_have_spent_the_budget(project, cli):
    step = {"shell": "sleep 1", "usage": {"input": DOLLAR // 10}}
    with served([step] * 8) as (url, model):
        agent = pinned(cli, endpoint=url, model="mine")
        project.config(agents={cli: agent}, prices=PRICES)
        project.case("busy", graders=[{"output_contains": "Done"}])
        cell = project.run("--budget", "0.25usd", "--trials", 3, code=4).cell
    assert "the budget of $0.25 ran out during the trial" in cell["explanation"]
    # One that tells a turn's tokens after its tool has run may have asked again by then.
    assert len([each for each in model.requests if each.sender == "main"]) in (3, 4)
    assert cell["total"]["dollars"] == pytest.approx(0.3, abs=0.01)


def test_no_more_agents_are_paid_once_the_judges_key_has_been_refused_three_times(project):
    with JudgeServer(lambda *_: 401) as judge:
        paid_suite(project, says(DOLLAR), [{"judge": "It is done."}], judge=judge.settings)
        cell = project.run("--trials", "8", "--jobs", "1", code=4).cell
    assert (len(judge.asked), cell["total"]["dollars"]) == (3, 3)
