"""A skill on disk: what of it an agent gets, and where its evals' input files go."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Self

from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.evals import Eval, EvalsFile, slug
from flipwatch.suite.sources import locate
from flipwatch.suite.text import read_text
from flipwatch.suite.yamldata import parse_yaml

EVALS_FILES = ("evals/evals.json", "evals.json")
_SUITE_FILES = ("flipwatch.yaml", "flipwatch.yml")
# In a repository that is one skill, these are the project's and not the skill's.
_BESIDE_A_SUITE = (*_SUITE_FILES, "cases", "baselines", ".github", "README.md")
_NEVER_COPIED = ("evals", ".git", ".flipwatch")


def skill_file(folder: Path) -> Path | None:
    files = sorted(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")) if folder.is_dir() else []
    return next((file for file in files if file.is_file()), None)


def evals_file(folder: Path) -> Path | None:
    return next((file for name in EVALS_FILES if (file := folder / name).is_file()), None)


@dataclass(frozen=True)
class Skill:
    folder: Path
    file: Path
    name: str
    """From the front matter. Some CLIs load a skill only from a folder of this name."""
    description: str = ""

    @classmethod
    def read(cls, folder: Path, shown_as: str | None = None) -> Self:
        """Faulty front matter is no error here: what the agent makes of it is under test."""
        shown_as = shown_as or str(folder)
        if not (file := skill_file(folder)):
            raise UsageError(Problem("there is no SKILL.md in this folder", shown_as))
        file = folder.resolve() / file.name
        matter = _front_matter(read_text(file, posixpath.join(shown_as, file.name)))
        name = slug(matter.get("name") or file.parent.name)
        return cls(file.parent, file, name, matter.get("description", ""))

    @property
    def workspace(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}-workspace")

    def parts(self, answers: Iterable[Path]) -> list[Path]:
        """What to copy: the folder, unless it holds answers outside evals/, or a whole suite."""
        inside = (each.resolve() for each in answers if each.resolve().is_relative_to(self.folder))
        barred = {part for each in inside for part in each.relative_to(self.folder).parts[:1]}
        children = sorted(self.folder.iterdir())
        barred |= {each.name for each in children if each.name.endswith("-workspace")}
        barred |= {each.name for each in children if each.name == "evals.json"}
        if any(each.name in _SUITE_FILES for each in children):
            barred.update(_BESIDE_A_SUITE)
        if barred.issubset(_NEVER_COPIED):
            return [self.folder]
        return [each for each in children if each.name not in {*barred, *_NEVER_COPIED}]

    def own_evals(self, file: EvalsFile) -> list[Eval]:
        """A plugin's file holds the evals of all its skills."""
        if len({each.skill for each in file.evals}) < 2:
            return file.evals
        return [each for each in file.evals if each.skill in ("", self.name, self.folder.name)]

    def inputs(self, file: EvalsFile, item: Eval, boundary: Path) -> dict[str, Path]:
        """Each input on disk, by its path in work/. Faults go to the file's document."""
        found = {}
        for each in item.files:
            if each.content is not None:
                continue
            bases = (self.folder, file.path.resolve().parent, self.folder / "evals")
            places = (base / locate(base, ".", each.path) for base in bases)
            place = next((path for path in places if os.path.exists(path)), None)  # noqa: PTH110
            if place is None:
                fault = "does not exist; name it from the skill's folder or from evals/"
            elif not place.resolve().is_relative_to(boundary):
                fault = "is outside the repository"
            elif any(
                own.resolve().is_relative_to(place.resolve()) for own in (file.path, self.file)
            ):
                fault = "would show the agent its checks or the skill; name only the inputs"
            else:
                found[posixpath.normpath(each.path)] = Path(os.path.normpath(place))
                continue
            file.document.report(each.at, f"the input `{each.path}` {fault}")
        return dict(zip(_destinations(list(found), item.prompt), found.values(), strict=True))


def _destinations(written: list[str], prompt: str) -> list[str]:
    """Where the prompt says that a file is. Or else at the top, less the folders that all share."""
    paths = [[p for p in PurePosixPath(each).parts if p not in ("..", "/")] for each in written]
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    chosen = []
    for parts in paths:
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        named = (tail for tail in tails if re.search(rf"(?<![\w-]){re.escape(tail)}", prompt))
        chosen.append(next(named, "/".join(parts[shared:])))
    clash = len(set(chosen)) < len(chosen)
    return ["/".join(parts[shared:]) for parts in paths] if clash else chosen


def _front_matter(text: str) -> dict[str, str]:
    if not (found := re.match(r"(?s)\s*---[ \t]*\n(.*?)\n---[ \t]*(\n|$)", text)):
        return {}
    try:
        data = parse_yaml(found[1], "SKILL.md").data
    except UsageError:  # The CLIs forgive an unquoted `: ` in a description.
        data = dict(re.findall(r"(?m)^(name|description):[ \t]*(.+)$", found[1]))
    pairs = data.items() if isinstance(data, dict) else ()
    return {key: str(value).strip() for key, value in pairs if isinstance(value, str)}
