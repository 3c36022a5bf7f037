"""Finds elements for a CLI that reads other CLIs' folders beside its own."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from flipwatch.agents.inventory import (
    Repository,
    instruction_file,
    skill_collection,
    skills_in,
    with_imports,
)
from flipwatch.model.elements import Instructions, SettingsFile, Skill
from flipwatch.model.setup import Setup


def without_imports(repository: Repository, files: Iterable[Instructions]) -> list[Instructions]:
    """It follows no `@path`, so such a file is watched, and not expected. Meant ones come first."""
    files = sorted(files, key=lambda each: (each.on_demand, not each.meant))
    imports = (each for file in files for each in [*with_imports(repository, file)][1:])
    return [*files, *(replace(each, meant=False) for each in imports)]


def instructions_at(repository: Repository, pattern: str, *, meant: bool) -> list[Instructions]:
    names = repository.matching(pattern)
    return [instruction_file(repository, name, meant=meant) for name in names]


def rule_files(repository: Repository, names: Iterable[str], *, meant: bool) -> list[Instructions]:
    """Files that are sent from the start, wherever they are."""
    files = (instruction_file(repository, name, meant=meant) for name in names)
    return [replace(each, on_demand=False, trigger=None) for each in files]


def skills_across(repository: Repository, folders: Sequence[str]) -> tuple[list[Skill], Setup]:
    """Skills at any depth in these folders, or else those of a repository that only holds some."""
    skills = [each for folder in folders for each in skills_in(repository, folder)]
    if not skills:
        return skill_collection(repository, folders[0])
    return [
        replace(each, mend="", listed=not each.by_user)
        if each.mend.startswith("move") and posixpath.basename(each.file) == "SKILL.md"
        else each
        for each in skills
    ], Setup()


def one_of_each(skills: Iterable[Skill]) -> Iterator[Skill]:
    """The first of each name. Teams copy or link a skill into the folder of each CLI."""
    named: dict[tuple[str, str], list[Skill]] = {}
    for each in skills:
        named.setdefault((each.sort, each.name), []).append(each)
    for first, *others in named.values():
        texts = (first.body, first.description)
        rivals = [each.file for each in others if (each.body, each.description) != texts]
        yield replace(first, unobservable=f"{rivals[0]} has the same name") if rivals else first


def unwatched(file: str, key: str = "") -> SettingsFile:
    """Something that has the CLI run the repository's own code, which needs consent."""
    name = f"settings/{file}/{key}" if key else f"settings/{file}"
    return SettingsFile(name=name, file=file, unobservable="flipwatch cannot watch what it starts")
