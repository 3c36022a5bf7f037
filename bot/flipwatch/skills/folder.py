"""A skill on disk: what of it an agent gets, its evals' inputs, and the copies kept with a run."""

import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Self

from flipwatch.model.errors import NotJudged, Problem, UsageError
from flipwatch.model.setup import Setup, Source
from flipwatch.sandbox.build import source_files
from flipwatch.skills.evals import Eval, EvalsFile, slug
from flipwatch.suite.config import CONFIG_NAMES, has_config
from flipwatch.suite.suite import locate
from flipwatch.suite.yaml_data import parse_yaml
from flipwatch.util.git import GitError, git
from flipwatch.util.text import read_text

EVALS_FILES = ("evals/evals.json", "evals.json")
# In a repository that is one skill, these are the project's and not the skill's.
_BESIDE_A_SUITE = (*CONFIG_NAMES, "cases", "baselines", ".github", "README.md")
_NEVER_COPIED = ("evals", ".git", ".flipwatch")

STAGE, INPUTS, AGAINST = "skill", "inputs", "against.txt"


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
        if has_config(self.folder):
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
            bases = (self.folder, file.path.resolve().parent, self.folder / "evals", boundary)
            places = (base / locate(base, ".", each.path) for base in bases)
            place = next((path for path in places if os.path.exists(path)), None)  # noqa: PTH110
            if place is None:
                fault = "does not exist; name it from the skill's folder, evals/ or the repository"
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


def source(path: str, to: str) -> Source:
    return Source.model_validate({"from": path, "to": posixpath.normpath(to)})


def _top_of(folder: Path) -> Path | None:
    top = git("rev-parse", "--show-toplevel", cwd=folder, check=False)
    return Path(top).resolve() if top else None


def boundary_of(skill: Skill) -> Path:
    """Links and inputs may lead anywhere in the skill's repository, and no further."""
    return _top_of(skill.folder) or skill.folder.parent


def copy(boundary: Path, paths: Mapping[str, Path], into: Path, *, key: str = "copy") -> None:
    """By the rules of a setup's `copy` or `subject`. `paths` are by their place in `into`."""
    sources = [source(str(path), to) for to, path in paths.items()]
    try:
        for file, name in source_files(boundary, Setup.model_validate({key: sources})):
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink() or file.is_file():
                shutil.copy(file, into / name, follow_symlinks=False)
            else:
                (into / name).mkdir(exist_ok=True)
    except NotJudged as fault:
        raise UsageError(fault.error.message) from None


def copy_skill(skill: Skill, answers: list[Path], boundary: Path, into: Path) -> None:
    parts = {part.relative_to(skill.folder).as_posix(): part for part in skill.parts(answers)}
    copy(boundary, parts, into, key="subject")


def copy_older(skill: Skill, against: str, answers: list[Path], into: Path) -> None:
    """`against` is a git ref, or the folder of an earlier copy. The checkout is not touched."""
    inner = [a.resolve().relative_to(skill.folder) for a in answers if _is_in(a, skill.folder)]
    if skill_file(Path(against)):
        old = Skill.read(Path(against))
        copy_skill(old, [old.folder / each for each in inner], boundary_of(old), into)
        return
    if not (top := _top_of(skill.folder)):
        raise UsageError(f"`--against {against}` needs the skill to be in a git repository")
    asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{against}^{{commit}}")
    if not (commit := git(*asked, cwd=top, check=False)):
        raise UsageError(f"`{against}` is no git ref here, and no folder with a SKILL.md")
    place = skill.folder.relative_to(top)
    with tempfile.TemporaryDirectory(prefix="flipwatch-") as scratch:
        tree = Path(scratch).resolve() / "tree"
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        try:
            git("read-tree", commit, cwd=top, env=env)
            # A link may lead to any part of the repository; without one, the skill's is enough.
            own = git("ls-files", "-z", "--stage", cwd=skill.folder, env=env).split("\0")
            where = top if any(line.startswith("120000") for line in own) else skill.folder
            git("checkout-index", "--all", f"--prefix={tree}/", cwd=where, env=env)
        except GitError as error:
            raise UsageError(f"cannot read `{against}`: {error}") from None
        if not skill_file(tree / place):
            raise UsageError(f"`{against}` has no {(place / 'SKILL.md').as_posix()}")
        old = Skill.read(tree / place)
        copy_skill(old, [old.folder / each for each in inner], tree, into)


def _is_in(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder)
