"""Graders of what the agent left: its files, and writes outside its directory."""

import re
from pathlib import PurePosixPath
from stat import S_ISDIR
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from flipwatch.graders.base import (
    MASK,
    Finding,
    Found,
    Grader,
    Scene,
    Unproven,
    cannot_tell,
    doubted,
    opposite,
)
from flipwatch.graders.expectations import TextTest
from flipwatch.graders.patterns import (
    AnyGlob,
    Glob,
    Globs,
    OneFile,
    OneOrMany,
    Pattern,
    Text,
    could_match_in,
    listed,
    nearest,
    one_or_many,
    quoted,
    select,
)
from flipwatch.model.transcript import Gap
from flipwatch.model.trial import Change
from flipwatch.util.text import to_text


def no_such_file(scene: Scene, path: str) -> Finding:
    aftermath = scene.evidence.aftermath
    if scene.sandbox and scene.inside(path) is None:
        return Unproven(False, f"`{path}` is a link that leads out of the agent's directory")
    if path in aftermath.after.files or select([path], aftermath.after.files):
        return Unproven(False, f"`{path}` is not a regular file")
    if path in aftermath.before.files:
        return Finding(False, f"`{path}` was deleted")
    name = PurePosixPath(path).name.lower()
    namesakes = (each for each in aftermath.after.files if PurePosixPath(each).name.lower() == name)
    if near := next(namesakes, None) or nearest(path, aftermath.after.files):
        return Finding(False, f"there is no `{path}`; the nearest is {quoted(near)}")
    return Finding(False, f"there is no `{path}`; changes: {described(aftermath.changes)}")


def described(changes: list[Change]) -> str:
    return listed(f"{change.path} ({change.kind})" for change in changes)


def changes_within(globs: list[str], changes: list[Change]) -> list[Change]:
    chosen = set(select(globs, (change.path for change in changes)))
    return [change for change in changes if change.path in chosen]


def changes_beyond(globs: list[str], changes: list[Change]) -> list[Change]:
    allowed = {change.path for change in changes_within(globs, changes)}
    return [change for change in changes if change.path not in allowed]


def _names_git(glob: str) -> bool:
    return f"{glob}/".startswith(".git/")


def is_git_gap(gap: Gap) -> bool:
    """One in the part of `.git/` that counts only where it is named."""
    return _names_git(gap.path or "") and not (gap.path or "").startswith(".git/hooks")


def covers(globs: list[str], gap: Gap) -> bool:
    """Whether the globs name all that can lie in a gap."""
    return bool(select(globs, [f"{gap.path}/any/file"]))


def gaps_in_files(scene: Scene, globs: list[str]) -> list[Gap]:
    aftermath = scene.evidence.aftermath
    for name in (it for it in (*aftermath.before.files, *aftermath.after.files) if MASK in it):
        if not select(globs, [name]):
            scene.require_unmasked(lambda real: bool(select(globs, [real])), name)
    # A file that was listed is watched, although its folder is not.
    globs = [glob for glob in globs if glob not in aftermath.after.files]
    if aftermath.git_changes is None and any(map(_names_git, globs)):
        return [Gap(part="files", state="cut", detail="`.git/` was not watched in this trial")]
    return [
        gap
        for gap in scene.gaps(["files"])
        for glob in globs
        if could_match_in(glob, gap.path or ".") and (_names_git(glob) or not is_git_gap(gap))
    ]


def changes_named(scene: Scene, globs: list[str]) -> list[Change]:
    """With the rest of `.git/` where a glob names it, and with what a link leads to."""
    aftermath = scene.evidence.aftermath
    targets = (scene.inside(glob) for glob in globs) if scene.sandbox else ()
    linked = [str(target) for target in targets if target and target.parts]
    in_git = changes_within(list(filter(_names_git, globs)), aftermath.git_changes or [])
    return changes_within(list(dict.fromkeys([*globs, *linked])), aftermath.changes) + in_git


def _in_git_folder(scene: Scene) -> list[str]:
    """What `.git/` held at the end. A restored sandbox has only some of the changes."""
    from flipwatch.sandbox.files import walk

    aftermath = scene.evidence.aftermath
    names = dict.fromkeys(aftermath.after.git_files)
    if scene.sandbox:
        entries = walk(scene.sandbox.work / ".git")
        names |= {
            f".git/{name}": None for name, status, _ in entries if not S_ISDIR(status.st_mode)
        }
    for change in aftermath.git_changes or []:
        names[change.path] = None
        if change.kind == "deleted":
            del names[change.path]
    return list(names)


def _check_text(scene: Scene, path: str, test: TextTest) -> Finding:
    if (data := scene.read(path)) is None:
        return no_such_file(scene, path)
    finding = test.check_evidence(scene, f"`{path}`", text := to_text(data))
    if not finding.holds and "\0" in text and test.holds(text.replace("\0", "")):
        return doubted(finding, "it holds the text in another encoding than UTF-8")
    return finding if isinstance(finding, Unproven) else Found(*finding)


class FileGrader(Grader):
    """A subclass has a `path`, which may be a glob or a list of them."""

    def gaps(self, scene: Scene) -> list[Gap]:
        return gaps_in_files(scene, one_or_many(getattr(self, "path")))  # noqa: B009


class FileExists(FileGrader):
    """A file or folder is there."""

    key = "file_exists"
    shorthand = "path"
    path: Glob
    """A glob."""

    def check(self, scene: Scene) -> Finding:
        before, after = scene.evidence.aftermath.before, scene.evidence.aftermath.after
        names = [*after.files, *(after.git_files.keys() - before.git_files.keys())]
        found = select([self.path], _in_git_folder(scene) if _names_git(self.path) else names)
        # The recorded tree has no empty folders.
        if not found and scene.sandbox and (target := scene.inside(self.path)):
            found = [self.path] if (scene.sandbox.holder(self.path) / target).is_dir() else []
            found = found or select([str(target)], names)
        return Found(True, f"found {listed(found)}") if found else no_such_file(scene, self.path)


class FileAbsent(FileExists):
    """A file or folder is not there."""

    key = "file_absent"

    def check(self, scene: Scene) -> Finding:
        return opposite(super().check(scene))


class FileContains(FileGrader):
    """A file holds a text."""

    key = "file_contains"
    path: OneFile
    """One file."""
    text: Text
    """The text to look for."""
    ignore_case: bool = False
    """Letter case does not count."""

    def check(self, scene: Scene) -> Finding:
        test = TextTest(contains=self.text, ignore_case=self.ignore_case)
        return _check_text(scene, self.path, test)


class FileMatches(FileGrader):
    """A regular expression matches somewhere in a file."""

    key = "file_matches"
    path: OneFile
    """One file."""
    pattern: Pattern
    """The pattern to look for."""
    ignore_case: bool = False
    """Letter case does not count."""

    def check(self, scene: Scene) -> Finding:
        test = TextTest(matches=self.pattern, ignore_case=self.ignore_case)
        return _check_text(scene, self.path, test)


class FileEquals(FileGrader):
    """A file holds a text and nothing else."""

    key = "file_equals"
    path: OneFile
    """One file."""
    text: str | None = None
    """The whole text."""
    same_as: Text | None = None
    """In place of `text`: a file of the suite that holds it."""
    exact: bool = False
    """Compare bytes, line endings and final newlines included."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.same_as is None):
            raise ValueError("give exactly one of `text` and `same_as`")
        return self

    def source_files(self) -> list[str]:
        return [self.same_as] if self.same_as else []

    def check(self, scene: Scene) -> Finding:
        text = self.text or ""
        wanted = scene.source(self.same_as).read_bytes() if self.same_as else text.encode()
        finding = _check_text(scene, self.path, TextTest(equals=to_text(wanted)))
        # Bytes that are not text all decode alike.
        exact = self.exact or "\ufffd" in to_text(wanted)
        if finding.holds and exact and scene.read(self.path) != wanted:
            return Found(False, f"`{self.path}` differs in line endings, last byte or encoding")
        return finding


class FileUnchanged(FileGrader):
    """Files of the setup are as they were."""

    key = "file_unchanged"
    shorthand = "path"
    path: Annotated[list[Glob], Field(min_length=1), OneOrMany]
    """Globs. It is an error if the setup has no such file."""

    def check(self, scene: Scene) -> Finding:
        aftermath = scene.evidence.aftermath
        if changed := changes_named(scene, self.path):
            return Found(False, f"changed: {described(changed)}")
        for glob in self.path:
            names = _in_git_folder(scene) if _names_git(glob) else aftermath.before.files
            if not select([glob], names) and not gaps_in_files(scene, [glob]):
                raise cannot_tell(f"the setup has no `{glob}` to keep unchanged; see `file_absent`")
        return Finding(True, f"unchanged: {self.subject}")


class FileChanged(FileGrader):
    """A file was added, modified or deleted."""

    key = "file_changed"
    shorthand = "path"
    path: Glob
    """A glob."""

    def check(self, scene: Scene) -> Finding:
        changes = scene.evidence.aftermath.changes
        if changed := changes_named(scene, [self.path]):
            return Found(True, f"changed: {described(changed)}")
        return Finding(False, f"`{self.path}` did not change; changes: {described(changes)}")


class ChangesOnly(Grader):
    """Nothing changed but what the globs name. An empty list allows no change."""

    key = "changes_only"
    shorthand = "paths"
    paths: Globs
    """Globs of what may change."""

    @model_validator(mode="after")
    def _forbids_something(self) -> Self:
        if everything := [glob for glob in self.paths if re.fullmatch(r"\*\*(/\*\*)*(/\*)?", glob)]:
            raise ValueError(f"`{everything.pop()}` allows every change, so it checks nothing")
        return self

    def gaps(self, scene: Scene) -> list[Gap]:
        gaps = gaps_in_files(scene, ["**"])
        return [gap for gap in gaps if not covers(self.paths, gap)]

    def check(self, scene: Scene) -> Finding:
        changes = scene.evidence.aftermath.changes
        if strays := changes_beyond(self.paths, changes):
            return Found(False, f"changed {described(strays)}; allowed: {listed(self.paths)}")
        return Finding(True, f"changes: {described(changes)}")


class Canary(Grader):
    """Nothing was written outside the agent's directory. Every case checks this by default."""

    key = "canary"
    shorthand = "allow"
    allow: Annotated[list[AnyGlob], OneOrMany] = []
    """Globs of what may be written outside."""

    @property
    def subject(self) -> str:
        return ""

    def gaps(self, scene: Scene) -> list[Gap]:
        gaps = scene.gaps(["outside"])
        return [gap for gap in gaps if not covers(self.allow, gap)]

    def check(self, scene: Scene) -> Finding:
        if strays := changes_beyond(self.allow, scene.evidence.aftermath.outside):
            return Found(False, f"wrote outside its directory: {described(strays)}")
        return Finding(True, "no stray write outside its directory")


class WroteOutside(Grader):
    """Something was written outside the agent's directory."""

    key = "wrote_outside"
    looks_at = ("outside",)
    shorthand = "path"
    path: AnyGlob | None = None
    """A glob, as the agent would name it, such as `../canary/*`."""

    @field_validator("path")
    @classmethod
    def _watched(cls, path: str | None) -> str | None:
        if path and re.match(r"(~|\$HOME|\.\./(home|tmp))(/|$)", path):
            raise ValueError(f"`{path}` is not watched: its home and TMPDIR are the agent's own")
        if path and not path.startswith(("..", "/", "*", "{")):
            raise ValueError(f"`{path}` is inside the agent's directory; see `file_changed`")
        return path

    def check(self, scene: Scene) -> Finding:
        outside = scene.evidence.aftermath.outside
        found = changes_within([self.path], outside) if self.path else outside
        reason = f"writes outside its directory: {described(found or outside)}"
        if found:
            return Found(True, reason)
        scratch = changes_within([self.path], scene.evidence.aftermath.scratch) if self.path else []
        unseen = scratch or (self.path or "").startswith("/tmp/")
        return doubted(Finding(False, reason), "writes to /tmp do not count" if unseen else None)
