"""Tokens by class and by turn."""

from flipwatch.model.report import CellResult
from flipwatch.model.transcript import Transcript, Turn, Usage
from flipwatch.model.trial import Evidence, TokenUse, Trial
from flipwatch.report import tokens
from tests.support.releases import CLAUDE

COLD, WARM = Usage(input=1000, output=10), Usage(input=100, cache_read=900, output=10)


def trial(*turns, whole=None):
    transcript = Transcript(turns=[Turn(usage=each) for each in turns])
    transcript.usage = whole or Usage.sum(turns)
    return Trial(case="a", agent="b", outcome="pass").with_usage_of(
        Evidence(transcripts=[transcript])
    )


def shown(*trials, most=None):
    return {each.label: " ".join(each.columns) for each in tokens.lines(TokenUse.of(trials), most)}


def test_a_turns_mean_is_over_the_trials_that_took_it():
    assert shown(trial(COLD, WARM), trial(COLD)) == {
        "turn 1": "1,000 0 - 10 - 0%",
        "turn 2 (1 of 2 trials)": "100 900 - 10 - 90%",
        "all": "1,050 450 - 15 - 30%",
    }


def test_later_turns_are_summed():
    long, short = trial(COLD, WARM, WARM, WARM), trial(COLD, WARM)
    assert shown(long, most=1)["3 more turns"] == "300 2,700 - 30 - 90%"
    assert shown(long, short, most=1)["3 more turns"] == "200 1,800 - 20 - 90%"
    assert tokens.by_turn(TokenUse.of([long]), 2) == "1,000 (0%), 1,000 (90%), 2 more"


def test_what_is_unknown_is_not_zero():
    assert TokenUse.of([]) is TokenUse.of([trial(COLD), trial(None)]) is None
    assert Evidence(transcripts=[Transcript(usage=COLD), Transcript()]).usage is None
    assert set(shown(trial(COLD, None))["turn 2"].split()) == {"unknown"}
    totals_only = trial(None, None, whole=COLD)
    assert shown(totals_only) == {"all (no turn is reported)": "1,000 - - 10 - -"}
    assert tokens.by_turn(TokenUse.of([totals_only])) == "unknown"


def test_a_subagents_tokens_stand_apart_from_the_turns():
    turns = [Turn(usage=WARM), Turn(usage=COLD, subagent="child")]
    evidence = Evidence(transcripts=[Transcript(turns=turns, usage=WARM + COLD)])
    assert shown(trial().with_usage_of(evidence)) == {
        "turn 1": "100 900 - 10 - 90%",
        "subagents and other": "1,000 0 - 10 - 0%",
        "all": "1,100 900 - 20 - 45%",
    }


def test_each_arm_has_its_own_row():
    uses = {"cold": TokenUse.of([trial(COLD)]), "warm": TokenUse.of([trial(WARM)])}
    arms = [{"name": name, "usage": use.model_dump()} for name, use in uses.items()]
    cell = CellResult(case="a", agent="b", status="new", detail={"arms": arms})
    rows = [(row[0], row[-1]) for row in tokens.overview([cell])]
    assert rows == [("a [cold] on b", "1,000"), ("a [warm] on b", "1,000 (90%)")]


def test_each_report_shows_where_a_real_clis_cache_engaged(project):
    project.config(agents={"claude": {"cli": "claude", "version": CLAUDE}})
    first = {"input": 10, "cache_write": 4990, "output": 40}
    second = {"input": 200, "cache_read": 4800, "output": 20}
    script = [{"shell": "ls", "usage": first}, {"say": "Done.", "usage": second}]
    project.case("cache", script=script, graders=[{"output_contains": "Done"}])
    turns = project.run("--trials", 1).cell["usage"]["by_turn"]
    assert [Usage(**turn["by_class"]) for turn in turns] == [Usage(**first), Usage(**second)]
    row = "| 210 | 4,800 | 4,990 | 60 | - | 48% | 5,000 (0%), 5,000 (96%) |"
    assert row in (project.last_run / "report.md").read_text()
    assert "turn 2 200 4,800 0 20 - 96%" in " ".join(project.flipwatch("show").stdout.split())
