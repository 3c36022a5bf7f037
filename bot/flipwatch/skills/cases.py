"""An eval as a case, and the cases `skill/NAME/ID` of the skills that flipwatch.yaml lists."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from flipwatch.agents.clis import CLIS
from flipwatch.graders import parse_grader
from flipwatch.model.agent import AgentSpec
from flipwatch.model.base import GraderEntry
from flipwatch.model.case import Case, CliOverride, Variant
from flipwatch.model.config import EvalSettings, SkillSpec
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.model.setup import Setup, Source
from flipwatch.skills.evals import Eval, EvalsFile, read_evals, short_digest, slug
from flipwatch.skills.folder import Skill, evals_file, source
from flipwatch.suite.cases import FoundCases
from flipwatch.suite.config import ConfigFile, check_cli, no_judge
from flipwatch.suite.suite import Suite, SuiteCase, locate, overlay, source_fault
from flipwatch.suite.yaml_data import Location
from flipwatch.util.text import clip

UNSEEN = "the agent reports no tool calls, so it cannot be seen to load a skill"

WITH, WITHOUT, OLD = "with_skill", "without_skill", "old_skill"
# A program or a team may wrap any CLI, and these two serve all. They are in fingerprints.
SHARED_FOLDERS = (".agents/skills", ".claude/skills")


def reports_tools(spec: AgentSpec) -> bool:
    return bool(spec.takes_scripts or spec.events or spec.team)


def loads(name: str) -> GraderEntry:
    """Some CLIs have a tool for skills. The others read the file, or `cat` it."""
    skill = re.escape(name)
    forms = {
        "skill": rf"(^|[:/]){skill}$",
        "read": rf"(^|/)skills/{skill}/",
        "shell": rf"\b{skill}/(?i:SKILL\.md)",
    }
    calls = [{"tool": tool, "target": {"matches": form}} for tool, form in forms.items()]
    return {"any": [{"tool_called": call} for call in calls]}


def trigger_grader(name: str, should_trigger: bool) -> GraderEntry:
    if should_trigger:
        return loads(name) | {"label": "loads the skill"}
    return {"not": loads(name), "label": "leaves the skill alone"}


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


@dataclass(frozen=True)
class SkillEval:
    """An eval, with its id and its settings from flipwatch.yaml."""

    file: EvalsFile
    eval: Eval
    case_id: str
    settings: EvalSettings
    names: tuple[str, ...]
    """What flipwatch.yaml may call it."""

    @property
    def graders(self) -> list[GraderEntry]:
        return [check.entry for check in self.eval.all_checks] + self.settings.graders

    @property
    def is_query(self) -> bool:
        """It asks only whether the skill is loaded."""
        return not self.graders and self.eval.should_trigger is not None

    def case(
        self,
        *,
        graders: Sequence[GraderEntry],
        inputs: Sequence[Source],
        arms: Mapping[str, SkillVersion | None],
        clis: Iterable[str | None],
    ) -> Case:
        """With one arm, a plain case. With two, an experiment whose control is the last."""
        item, settings = self.eval, self.settings
        about = " ".join((item.expected_output or item.name or item.prompt).split())
        case = overlay(Case(prompt=item.prompt, hypothesis=clip(about, 200)), settings)
        files = {**inline_files(self.file, item), **case.setup.files}
        setup = overlay(Setup(folder=item.folder), case.setup) if item.folder else case.setup
        setup = setup.model_copy(update={"files": files, "copies": [*inputs, *setup.copies]})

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
            "per_cli": {
                cli: CliOverride(**installed(cli)) for cli in sorted(filter(None, set(clis)))
            },
        }
        case = case.model_copy(update=update | installed(None))
        # Whether a skill is loaded shows early, so a query need not be seen through.
        return case.allowed_to_time_out() if self.is_query else case


def evals_of(
    skill: Skill, name: str, spec: SkillSpec, files: Iterable[EvalsFile]
) -> list[SkillEval]:
    """`name` is the skill's in the ids. Faults go to the files' documents."""
    found: dict[str, SkillEval] = {}
    for file in files:
        for item in skill.own_evals(file):
            own_id = _lasting_id(item)
            if own_id in found:
                file.document.report(item.at, f"`{own_id}` is there twice; give it another `id`")
            names = (str(item.id), own_id) if own_id == item.slug else (own_id,)
            case_id = f"skill/{name}/{own_id}"
            found[own_id] = SkillEval(file, item, case_id, settings_for(spec, *names), names)
    return list(found.values())


def _lasting_id(item: Eval) -> str:
    """A query is known by its words, so that adding one does not renumber the others' baselines."""
    is_query = item.should_trigger is not None and not item.all_checks
    return f"trigger-{short_digest(item.prompt)}" if is_query and item.numbered else item.slug


@dataclass
class _ListedSkills:
    suite: Suite
    config: ConfigFile
    found: FoundCases = field(default_factory=FoundCases)
    _names: set[str] = field(default_factory=set)

    def add(self, at: Location, spec: SkillSpec) -> None:
        """Problems go to the configuration's document, whichever file they are in."""
        document, root = self.config.document, self.suite.root
        written = {key: getattr(spec, key) for key in ("path", "evals_file", "triggers_file")}
        faults = {key: source_fault(root, ".", path) for key, path in written.items() if path}
        for key, fault in faults.items():
            if fault:
                document.report((*at, key), fault)
        self._check_settings(at, spec)
        for eval_id, settings in spec.evals.items():
            self._check_settings((*at, "evals", eval_id), settings)
        try:
            if not any(faults.values()):
                self._add_cases(at, spec)
        except UsageError as error:
            document.problems += error.problems

    def _add_cases(self, at: Location, spec: SkillSpec) -> None:
        document, root = self.config.document, self.suite.root
        skill = Skill.read(folder_of(root, spec), spec.path)
        name = spec.name or (skill.name if skill.folder == root else slug(skill.folder.name))
        if name.casefold() in self._names:
            document.report(at, f"another skill is called `{name}`; give one of them a `name`")
        self._names.add(name.casefold())
        paths = files_of(root, spec, skill)
        if not paths:
            document.report(at, f"`{spec.path}` has no evals/evals.json; give `evals_file`")
        files = [read_evals(path, self._relative(path)) for path in paths]
        parts = skill.parts(paths)
        # SKILL.md is named apart, so that a flip can say that it is what changed.
        named = {self._relative(each): each for each in [*parts, skill.file]}
        inner = {path: each.relative_to(skill.folder).as_posix() for path, each in named.items()}
        version, evals = SkillVersion(skill.name, inner), evals_of(skill, name, spec, files)
        for each in evals:
            case = self._case(skill, version, each)
            self.found.cases.append(SuiteCase(each.case_id, case, each.file.document.name))
            self.found.hidden += hiding_places(root, skill, parts) if case.variants else []
        document.problems += [problem for file in files for problem in file.document.problems]
        self.found.warnings += [warning for file in files for warning in file.warnings]
        known = {alias for each in evals for alias in each.names}
        for eval_id in sorted(spec.evals.keys() - known):
            message = f"no eval has the id `{eval_id}`{suggestion(eval_id, known)}"
            document.report((*at, "evals", eval_id), message)
        self.found.hidden += [*paths, skill.workspace]

    def _case(self, skill: Skill, version: SkillVersion, each: SkillEval) -> Case:
        file, item, settings, graders = each.file, each.eval, each.settings, each.graders
        compared = settings.ab and bool(graders)
        if item.should_trigger is not None and not compared:
            graders.append(trigger_grader(skill.name, item.should_trigger))
        inputs = {} if settings.skip else skill.inputs(file, item, self.suite.root)
        case = each.case(
            graders=graders,
            inputs=[source(self._relative(path), to) for to, path in inputs.items()],
            arms={WITH: version, WITHOUT: None} if compared else {WITH: version},
            clis=[spec.cli for spec in self.suite.agents.values()],
        )
        if settings.skip:
            return case
        judged = next((check for check in item.all_checks if check.needs_judge), None)
        if judged and not self.config.has_judge:
            file.document.report(item.at, no_judge(judged.text))
        if not graders:
            self.found.warnings.append(
                file.document.problem(item.at, f"`{item.id}`: {item.why_ungraded}")
            )
            return case.model_copy(update={"skip": item.why_ungraded})
        if item.should_trigger is None or compared:
            return case
        columns = self.suite.agents_for(SuiteCase("", case))
        if seeing := [name for name in columns if reports_tools(self.suite.agents[name])]:
            return case.model_copy(update={"agents": seeing})
        self.found.warnings.append(file.document.problem(item.at, f"`{item.id}`: {UNSEEN}"))
        return case.model_copy(
            update={"graders": graders[:-1]} if graders[1:] else {"skip": UNSEEN}
        )

    def _check_settings(self, at: Location, settings: EvalSettings) -> None:
        document, setup = self.config.document, settings.setup
        for index, name in enumerate(settings.agents or ()):
            self.config.check_agent(document, (*at, "agents", index), name)
        for index, cli in enumerate(settings.clis or ()):
            check_cli(document, (*at, "clis", index), cli)
        paths: list[tuple[Location, str]] = [
            ((*at, "setup", key, index), each.source)
            for key, sources in (("copy", setup.copies), ("subject", setup.subject))
            for index, each in enumerate(sources)
        ]
        for index, entry in enumerate(settings.graders):
            if not entry:  # It was faulty, and has been reported.
                continue
            place, grader = (*at, "graders", index), parse_grader(entry)
            if grader.needs_judge and not self.config.has_judge:
                document.report(place, no_judge(grader.label))
            paths += [(place, path) for path in grader.source_files()]
        for place, path in paths:
            if fault := source_fault(self.suite.root, ".", path):
                document.report(place, fault)

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.suite.root).as_posix()


def read_skills(suite: Suite, config: ConfigFile) -> FoundCases:
    listed = _ListedSkills(suite, config)
    for index, spec in enumerate(suite.config.skills):
        listed.add(("skills", index), spec)
    return listed.found


def folder_of(root: Path, spec: SkillSpec) -> Path:
    """People also give the path of SKILL.md itself."""
    path = root / locate(root, ".", spec.path)
    return path.parent if path.is_file() else path


def files_of(root: Path, spec: SkillSpec, skill: Skill) -> list[Path]:
    """The skill's evals file and its trigger set, where it has them."""
    evals, triggers = (
        root / locate(root, ".", path) if path else None
        for path in (spec.evals_file, spec.triggers_file)
    )
    return list(dict.fromkeys(filter(None, [evals or evals_file(skill.folder), triggers])))


def hiding_places(root: Path, skill: Skill, parts: list[Path]) -> list[Path]:
    """The skill and its installed copies. The root itself may hold the agent, and must stay."""
    own = [skill.folder] if not root.is_relative_to(skill.folder) else [skill.file]
    if skill.folder == root:
        own += [each for each in root.iterdir() if each.is_dir() and {root, each} & set(parts)]
    names = {skill.name, skill.folder.name}
    return own + [each for each in root.glob(".*/skills/*") if each.name in names]
