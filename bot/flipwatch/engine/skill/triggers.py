"""Precision and recall of a skill's description, from what the agent's tool events show."""

from collections.abc import Sequence
from pathlib import Path

from flipwatch.engine.skill.results import QueryResult, TriggerSummary
from flipwatch.graders import Scene, parse_grader
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.evidence import Evidence
from flipwatch.model.transcript import Transcript, Turn
from flipwatch.suite.triggers import loads

THRESHOLD = 0.5


def note_run(result: QueryResult, skill: str, evidence: Evidence) -> None:
    """Count one run of a query. Raises NotJudged where its events cannot tell."""
    calls = evidence.tool_calls
    if not calls and any(each.ending.kind == "timeout" for each in evidence.transcripts):
        raise NotJudged(ErrorKind.NOT_RUN, "time ran out before any tool call; raise `--timeout`")
    first = Evidence(transcripts=[Transcript(turns=[Turn(tool_calls=calls[:1])])])
    result.triggers += _loaded(skill, evidence)
    result.first_call += _loaded(skill, first)
    result.runs += 1
    rate = result.triggers / result.runs
    result.trigger_rate = round(rate, 4)
    result.passed = (rate >= THRESHOLD) == result.should_trigger


def _loaded(skill: str, evidence: Evidence) -> bool:
    grade = parse_grader(loads(skill)).grade(Scene(evidence, None, Path()))
    if grade.error:
        raise NotJudged(grade.error.kind, grade.error.message)
    return grade.outcome == "pass"


def summary_of(results: Sequence[QueryResult]) -> TriggerSummary:
    """Over queries. One with no judged run counts in neither precision nor recall."""
    judged = [each for each in results if each.runs]
    triggered = [each for each in judged if each.triggers / each.runs >= THRESHOLD]
    wanted = [each for each in judged if each.should_trigger]
    hits = sum(each.should_trigger for each in triggered)
    passed = sum(bool(each.passed) for each in judged)
    return TriggerSummary(
        total=len(results),
        passed=passed,
        failed=len(judged) - passed,
        not_judged=len(results) - len(judged),
        precision=round(hits / len(triggered), 4) if triggered else None,
        recall=round(hits / len(wanted), 4) if wanted else None,
    )
