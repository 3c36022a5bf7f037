"""Rubrics, built in or a suite's own, their fixtures, and the judge's scores of them."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator

from flipwatch.evaluate import kit
from flipwatch.evaluate.repository import read_json, text_inside
from flipwatch.evaluate.results import INSUFFICIENT, Band, CaseScore, RubricScore, band
from flipwatch.evaluate.work import Work
from flipwatch.graders import Judge
from flipwatch.graders.judge import DATA_ONLY, fenced, require_quote
from flipwatch.graders.judged import LONGEST_SECTION, shortened
from flipwatch.graders.patterns import one_line, quoted
from flipwatch.model.base import Record, Spec, TextList, as_data
from flipwatch.model.errors import Cancelled, NotJudged, Problem, UsageError
from flipwatch.suite.yaml_models import SUFFIXES, load_yaml
from flipwatch.util.text import encodable

BUILT_IN = Path(__file__).with_name("rubrics")
FOLDER = "rubrics"

INSTRUCTIONS = """\
You score the recorded work of a coding agent on a rubric. {description}
{data_only}
Where a section named `expected` is given, it is the ground truth.
Score each axis on its own, from 0 to 10:
{axes}{guidance}
Reply with one JSON object and nothing else, with a key for each axis:
{{"AXIS": {{"quote": "...", "reason": "...", "score": 7}}}}
`quote` is a short passage that decides the score, copied exactly from one section. Leave it empty \
where the score rests on something not being there. `reason` is one sentence."""


class Rubric(Spec):
    format: Annotated[Literal[1], BeforeValidator(as_data)] = 1
    description: str = Field(min_length=1)
    """What is being judged, in words for the judge."""
    axes: dict[str, str] = Field(min_length=1)
    """Each axis, and what 0 and 10 look like on it."""
    ok: float = Field(default=8, gt=0, le=10)
    drift_warning: float = Field(default=5, ge=0)
    aliases: TextList = []
    """More folders under eval/cases/ that hold its fixtures."""
    guidance: str = ""
    """More for the judge to read, such as a checklist."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.drift_warning >= self.ok:
            raise ValueError("`drift_warning` must be below `ok`")
        return self

    def verdict(self, scores: Sequence[float]) -> Band:
        """By the mean, but one rotten case is not hidden by many good ones."""
        verdict = band(round(fmean(scores), 2), ok=self.ok, warning=self.drift_warning)
        return "DRIFT_WARNING" if verdict == "OK" and min(scores) < self.drift_warning else verdict


def rubric_paths(root: Path) -> dict[str, Path]:
    """By name. A suite's own file outranks one in dev-harness-kit's layout, and both a built-in."""
    built_in = _yaml_files(BUILT_IN)
    return built_in | kit.rubric_paths(root, built_in) | _yaml_files(root / FOLDER)


def _yaml_files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("[!.]*")) if path.suffix in SUFFIXES}


def own_file(root: Path, path: Path) -> str | None:
    return None if path.parent == BUILT_IN else path.relative_to(root).as_posix()


def load_rubric(path: Path, root: Path | None = None) -> Rubric:
    """With the `root` of its repository, the file may be in dev-harness-kit's layout."""
    if root is None or not path.is_relative_to(root / "eval") or path.parent == BUILT_IN:
        return load_yaml(path, Rubric, f"{FOLDER}/{path.name}")
    name = kit.name_of(path)
    usual = load_rubric(file) if (file := BUILT_IN / f"{name}.yaml").exists() else None
    own = kit.read_rubric(root, path)
    return Rubric(
        description=usual.description if usual else f"The work is judged for {name}.",
        axes=own.axes or (usual.axes if usual else {}),
        aliases=sorted({*own.aliases, *(usual.aliases if usual else ())} - {name}),
        guidance=own.guidance,
    )


@dataclass(frozen=True)
class Fixture:
    id: str
    agent: str
    question: dict[str, str]
    """The input and what is expected: the experiment."""
    answer: dict[str, str]
    """What the agent made of it. Empty where nothing was recorded."""

    @classmethod
    def of(cls, work: Work) -> Self:
        return cls(work.case, work.agent, {"task": work.task} if work.task else {}, work.account)


class FixtureFile(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    case_id: str | None = None
    input_path: str | None = None
    input_inline: Any = None
    expected: Any = None


class TranscriptFile(Record):
    agent_output: Any


def fixture_files(root: Path, name: str, rubric: Rubric) -> list[Path]:
    folders = [root / "eval" / "cases" / each for each in (name, *rubric.aliases)]
    return [path for folder in folders for path in sorted(folder.glob("[!.]*.json"))]


def read_fixtures(root: Path, name: str, rubric: Rubric) -> list[Fixture]:
    fixtures: dict[str, Fixture] = {}
    problems: list[Problem] = []
    for path in fixture_files(root, name, rubric):
        try:
            fixture = _fixture(root, path)
        except UsageError as error:
            problems += error.problems
            continue
        if fixtures.setdefault(fixture.id, fixture) is not fixture:
            file = path.relative_to(root).as_posix()
            problems.append(Problem(f"another fixture has the id `{fixture.id}`", file))
    if problems:
        raise UsageError(*problems)
    return list(fixtures.values())


def _fixture(root: Path, path: Path) -> Fixture:
    case = read_json(path, FixtureFile, root)
    given = case.input_inline
    if not given and case.input_path and (given := text_inside(root, case.input_path)) is None:
        cause = f"`input_path`: `{case.input_path}` is not a file inside the repository"
        raise UsageError(Problem(cause, path.relative_to(root).as_posix()))
    case_id = case.case_id or path.stem
    recorded = root / "eval" / "transcripts" / path.parent.name / f"{case_id}.json"
    output = read_json(recorded, TranscriptFile, root).agent_output if recorded.exists() else None
    question = _sections({"input": given, "expected": case.expected})
    return Fixture(case_id, "fixtures", question, _sections({"agent output": output}))


def _sections(values: dict[str, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        plain = value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)
        return shortened(plain, 2 * LONGEST_SECTION)

    return {title: text(value) for title, value in values.items() if value is not None}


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
            return CaseScore(
                id=fixture.id, verdict="ROT", error=str(fault.error), fault=fault.error
            )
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
        guidance = f"\n\n{rubric.guidance}\n" if rubric.guidance else ""
        system = INSTRUCTIONS.format(
            description=rubric.description, data_only=DATA_ONLY, axes=axes, guidance=guidance
        )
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


def sum_up(name: str, agent: str, rubric: Rubric, rounds: Sequence[list[CaseScore]]) -> RubricScore:
    cases = [_pooled(rubric, each) for each in zip(*rounds, strict=True)]
    result = RubricScore(name=name, agent=agent, verdict="NO_FIXTURES", cases=cases)
    scores = [case.score for case in cases if case.score is not None]
    if any(case.error for case in cases):
        result.verdict = "ERROR"  # the cases that were judged may be the easy ones
    elif scores:
        result.verdict, result.score = rubric.verdict(scores), round(fmean(scores), 2)
    elif cases:
        result.verdict = INSUFFICIENT
    return result


def _pooled(rubric: Rubric, times: Sequence[CaseScore]) -> CaseScore:
    if unscored := [each for each in times if each.score is None]:
        return unscored[0]
    axes = {axis: fmean(each.axes[axis] for each in times) for axis in rubric.axes}
    return _case(rubric, times[0].id, axes, times[-1].reasons, [each.rounds[0] for each in times])
