"""An eval as a case, so that the engine runs it like any other."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from flipwatch.agents import CLIS
from flipwatch.model.case import Case, CliOverride, Variant
from flipwatch.model.grade import GraderEntry
from flipwatch.model.setup import Setup, Source
from flipwatch.model.skills import EvalSettings, SkillSpec
from flipwatch.model.words import clip
from flipwatch.suite.evals import Eval, EvalsFile
from flipwatch.suite.overlays import overlay

WITH, WITHOUT, OLD = "with_skill", "without_skill", "old_skill"
# A program or a team may wrap any CLI, and between them these two folders serve all.
SHARED_FOLDERS = (".agents/skills", ".claude/skills")


@dataclass(frozen=True)
class SkillVersion:
    """One version of a skill, as an arm gets it."""

    name: str
    parts: Mapping[str, str]
    """Paths from the suite's root, each with its place inside the skill."""

    def sources(self, cli: str | None) -> list[Source]:
        own = CLIS[cli].layout.skill_folders[:1] if cli and cli in CLIS else ()
        return [
            source(path, posixpath.join(folder, self.name, inner))
            for folder in own or SHARED_FOLDERS
            for path, inner in self.parts.items()
        ]


def source(path: str, to: str) -> Source:
    return Source.model_validate({"from": path, "to": posixpath.normpath(to)})


def settings_for(spec: SkillSpec, *ids: str) -> EvalSettings:
    """Lists are replaced, as in any overlay, but tags and graders add up."""
    settings = overlay(EvalSettings(), spec)
    for own in (spec.evals[each] for each in dict.fromkeys(ids) if each in spec.evals):
        sums = {"tags": settings.tags + own.tags, "graders": settings.graders + own.graders}
        settings = overlay(settings, own).model_copy(update=sums)
    return settings


def inline_files(file: EvalsFile, item: Eval) -> dict[str, str]:
    """Faults go to the file's document."""
    files: dict[str, str] = {}
    for each in item.files:
        if each.content is not None:
            try:
                files |= Setup(files={each.path: each.content}).files
            except ValidationError as error:
                message = error.errors()[0]["msg"].removeprefix("Value error, ")
                file.document.report(each.at, message)
    return files


def case_of(
    item: Eval,
    settings: EvalSettings,
    *,
    graders: Sequence[GraderEntry],
    files: Mapping[str, str],
    inputs: Sequence[Source],
    arms: Mapping[str, SkillVersion | None],
    clis: Iterable[str | None],
) -> Case:
    """With one arm, a plain case. With two, an experiment whose control is the last."""
    about = " ".join((item.expected_output or item.name or item.prompt).split())
    case = overlay(Case(prompt=item.prompt, hypothesis=clip(about, 200)), settings)
    setup = case.setup.model_copy(
        update={"files": {**files, **case.setup.files}, "copies": [*inputs, *case.setup.copies]}
    )

    def installed(cli: str | None) -> dict[str, Any]:
        subjects = {
            arm: setup.subject + (version.sources(cli) if version else [])
            for arm, version in arms.items()
        }
        if len(arms) == 1:
            return {"setup": setup.model_copy(update={"subject": subjects[WITH]})}
        return {"variants": {a: Variant(setup=Setup(subject=s)) for a, s in subjects.items()}}

    # model_copy marks a key as written, which the fingerprint needs of the setup's.
    update = {
        "setup": setup,
        "graders": list(graders),
        "timeout": settings.timeout,
        "tags": list(dict.fromkeys(["skill", *settings.tags])),
        "control": list(arms)[-1] if len(arms) > 1 else None,
        "per_cli": {cli: CliOverride(**installed(cli)) for cli in sorted(filter(None, set(clis)))},
    }
    return case.model_copy(update=update | installed(None))
