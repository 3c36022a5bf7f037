"""Rubrics, built in or a suite's own, and the fixtures that they are applied to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from flipwatch.engine.evaluate.files import read_json, text_inside
from flipwatch.engine.evaluate.work import Work
from flipwatch.graders.material import LONGEST_SECTION, shortened
from flipwatch.model.base import Record, Spec, TextList, as_data
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.yamlfile import SUFFIXES, load_yaml

BUILT_IN = Path(__file__).with_name("rubrics")
FOLDER = "rubrics"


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

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.drift_warning >= self.ok:
            raise ValueError("`drift_warning` must be below `ok`")
        return self


def rubric_paths(root: Path) -> dict[str, Path]:
    """By name. A suite's own file replaces the built-in one."""
    paths = [*sorted(BUILT_IN.glob("*")), *sorted((root / FOLDER).glob("[!.]*"))]
    return {path.stem: path for path in paths if path.suffix in SUFFIXES}


def load_rubric(path: Path) -> Rubric:
    return load_yaml(path, Rubric, f"{FOLDER}/{path.name}")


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
