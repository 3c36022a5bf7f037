"""Copies of the skill and its inputs, kept with the run so that an edit cannot reach its trials."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from flipwatch.model.errors import NotJudged, UsageError
from flipwatch.model.setup import Setup
from flipwatch.sandbox.git import GitError, git
from flipwatch.sandbox.sources import source_files
from flipwatch.suite.skills_cases import source
from flipwatch.suite.skills_folder import Skill, skill_file

STAGE, INPUTS, AGAINST = "skill", "inputs", "against.txt"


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
