"""Puts fixtures to the judge, on a rubric's axes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from flipwatch.engine.evaluate.results import INSUFFICIENT, Band, CaseScore, RubricScore, band
from flipwatch.engine.evaluate.rubric_files import Fixture, Rubric
from flipwatch.graders import Judge
from flipwatch.graders.judge import DATA_ONLY, fenced, require_quote
from flipwatch.graders.wording import encodable, one_line, quoted
from flipwatch.model.base import Record
from flipwatch.model.errors import Cancelled, NotJudged

INSTRUCTIONS = """\
You score the recorded work of a coding agent on a rubric. {description}
{data_only}
Where a section named `expected` is given, it is the ground truth.
Score each axis on its own, from 0 to 10:
{axes}
Reply with one JSON object and nothing else, with a key for each axis:
{{"AXIS": {{"quote": "...", "reason": "...", "score": 7}}}}
`quote` is a short passage that decides the score, copied exactly from one section. Leave it empty \
where the score rests on something not being there. `reason` is one sentence."""


class AxisRuling(Record):
    score: Annotated[float, Field(ge=0, le=10, strict=True)]
    quote: str | None = None
    reason: str = ""


@dataclass(frozen=True)
class Scorer:
    rubric: Rubric
    judge: Judge | None
    """None in a dry run."""
    jobs: int

    def round(self, fixtures: Sequence[Fixture]) -> list[CaseScore]:
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(self._score, fixtures))

    def _score(self, fixture: Fixture) -> CaseScore:
        if not fixture.answer:
            return CaseScore(id=fixture.id, verdict="SKIPPED")
        try:
            rulings = self._rulings({**fixture.question, **fixture.answer})
        except NotJudged as fault:
            return CaseScore(id=fixture.id, verdict="ROT", error=str(fault.error))
        axes = {axis: ruling.score for axis, ruling in rulings.items()}
        reasons = {axis: _reason(ruling) for axis, ruling in rulings.items() if ruling.reason}
        return _case(self.rubric, fixture.id, axes, reasons, [fmean(axes.values())])

    def _rulings(self, material: dict[str, str]) -> dict[str, AxisRuling]:
        rubric = self.rubric
        if self.judge is None:
            # Midway through DRIFT_WARNING, so that a dry run never looks like a pass.
            placeholder = AxisRuling(score=(rubric.ok + rubric.drift_warning) / 2)
            return dict.fromkeys(rubric.axes, placeholder)
        if self.judge.stop.is_set():
            raise Cancelled

        def read(reply: dict[str, Any]) -> dict[str, AxisRuling]:
            if missing := [axis for axis in rubric.axes if axis not in reply]:
                raise ValueError(f"no score for `{missing[0]}`")
            given = {axis: reply[axis] for axis in rubric.axes}
            whole = {a: v if isinstance(v, dict) else {"score": v} for a, v in given.items()}
            rulings = TypeAdapter(dict[str, AxisRuling]).validate_python(whole)
            for ruling in rulings.values():
                if quote := (ruling.quote or "").strip():
                    require_quote(quote, {f"{title}:": text for title, text in material.items()})
            return rulings

        axes = "\n".join(f"- {axis}: {one_line(text, 2000)}" for axis, text in rubric.axes.items())
        system = INSTRUCTIONS.format(description=rubric.description, data_only=DATA_ONLY, axes=axes)
        return self.judge.ask(system, fenced(material), read)


def _reason(ruling: AxisRuling) -> str:
    evidence = f" Evidence: {quoted(ruling.quote, 200)}" if ruling.quote else ""
    return encodable(one_line(ruling.reason, 300) + evidence)


def _case(
    rubric: Rubric, name: str, axes: dict[str, float], reasons: dict[str, str], rounds: list[float]
) -> CaseScore:
    score = round(fmean(rounds), 2)
    return CaseScore(
        id=name,
        verdict=band(score, ok=rubric.ok, warning=rubric.drift_warning),
        score=score,
        axes={axis: round(value, 1) for axis, value in axes.items()},
        reasons=reasons,
        rounds=[round(each, 4) for each in rounds],
    )


def rubric_verdict(rubric: Rubric, scores: Sequence[float]) -> Band:
    """By the mean, but one rotten case is not hidden by many good ones."""
    verdict = band(round(fmean(scores), 2), ok=rubric.ok, warning=rubric.drift_warning)
    return "DRIFT_WARNING" if verdict == "OK" and min(scores) < rubric.drift_warning else verdict


def sum_up(name: str, agent: str, rubric: Rubric, rounds: Sequence[list[CaseScore]]) -> RubricScore:
    cases = [_pooled(rubric, each) for each in zip(*rounds, strict=True)]
    result = RubricScore(name=name, agent=agent, verdict="NO_FIXTURES", cases=cases)
    scores = [case.score for case in cases if case.score is not None]
    if any(case.error for case in cases):
        result.verdict = "ERROR"  # the cases that were judged may be the easy ones
    elif scores:
        result.verdict, result.score = rubric_verdict(rubric, scores), round(fmean(scores), 2)
    elif cases:
        result.verdict = INSUFFICIENT
    return result


def _pooled(rubric: Rubric, times: Sequence[CaseScore]) -> CaseScore:
    if unscored := [each for each in times if each.score is None]:
        return unscored[0]
    axes = {axis: fmean(each.axes[axis] for each in times) for axis in rubric.axes}
    return _case(rubric, times[0].id, axes, times[-1].reasons, [each.rounds[0] for each in times])
