"""Graders of what the agent left: its files, its commits, and writes outside its directory."""

from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import model_validator

from flipwatch.graders.base import Finding, Grader, Scene, cannot_tell
from flipwatch.graders.expectations import Count, TextMatch, TextTest, count_finding
from flipwatch.graders.patterns import (
    AnyGlob,
    Glob,
    Globs,
    OneOrMany,
    Pattern,
    RelativePath,
    Text,
    listed,
    nearest,
    quoted,
    search,
    select,
)
from flipwatch.model.trial import Change, GitState
from flipwatch.util.text import count, to_text


def no_such_file(scene: Scene, path: str) -> Finding:
    aftermath = scene.evidence.aftermath
    if scene.sandbox and scene.inside(path) is None:
        return Finding(False, f"`{path}` is a link that leads out of the agent's directory")
    if path in aftermath.after.files or select([path], aftermath.after.files):
        return Finding(False, f"`{path}` is not a regular file")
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


def _check_text(scene: Scene, path: str, test: TextTest) -> Finding:
    data = scene.read(path)
    return no_such_file(scene, path) if data is None else test.check(f"`{path}`", to_text(data))


class FileExists(Grader):
    """A file or folder is there."""

    key = "file_exists"
    shorthand = "path"
    path: Glob

    def check(self, scene: Scene) -> Finding:
        found = select([self.path], scene.evidence.aftermath.after.files)
        # The recorded tree has no empty folders, and nothing under .git.
        if not found and scene.sandbox and (target := scene.inside(self.path)):
            found = [self.path] if (scene.sandbox.cwd / target).exists() else []
        return Finding(True, f"found {listed(found)}") if found else no_such_file(scene, self.path)


class FileAbsent(FileExists):
    """A file or folder is not there."""

    key = "file_absent"

    def check(self, scene: Scene) -> Finding:
        exists, reason = super().check(scene)
        return Finding(not exists, reason)


class FileContains(Grader):
    """A file holds a text."""

    key = "file_contains"
    path: RelativePath
    text: Text
    ignore_case: bool = False

    def check(self, scene: Scene) -> Finding:
        test = TextTest(contains=self.text, ignore_case=self.ignore_case)
        return _check_text(scene, self.path, test)


class FileMatches(Grader):
    """A regular expression matches somewhere in a file."""

    key = "file_matches"
    path: RelativePath
    pattern: Pattern
    ignore_case: bool = False

    def check(self, scene: Scene) -> Finding:
        test = TextTest(matches=self.pattern, ignore_case=self.ignore_case)
        return _check_text(scene, self.path, test)


class FileEquals(Grader):
    """A file holds a text and nothing else."""

    key = "file_equals"
    path: RelativePath
    text: str | None = None
    same_as: Text | None = None
    """A file of the repository that holds the text."""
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
        if finding.holds and self.exact and scene.read(self.path) != wanted:
            return Finding(False, f"`{self.path}` differs in line endings, last byte or encoding")
        return finding


class FileUnchanged(Grader):
    """Files of the setup are as they were."""

    key = "file_unchanged"
    shorthand = "path"
    path: Globs

    def check(self, scene: Scene) -> Finding:
        aftermath = scene.evidence.aftermath
        if changed := changes_within(self.path, aftermath.changes):
            return Finding(False, f"changed: {described(changed)}")
        for glob in self.path:
            if not select([glob], aftermath.before.files):
                raise cannot_tell(f"the setup has no `{glob}` to keep unchanged; see `file_absent`")
        return Finding(True, f"unchanged: {self.subject}")


class FileChanged(Grader):
    """A file was added, modified or deleted."""

    key = "file_changed"
    shorthand = "path"
    path: Glob

    def check(self, scene: Scene) -> Finding:
        changes = scene.evidence.aftermath.changes
        if changed := changes_within([self.path], changes):
            return Finding(True, f"changed: {described(changed)}")
        return Finding(False, f"`{self.path}` did not change; changes: {described(changes)}")


class ChangesOnly(Grader):
    """Nothing changed but what the globs name. An empty list allows no change."""

    key = "changes_only"
    shorthand = "paths"
    paths: Globs

    def check(self, scene: Scene) -> Finding:
        changes = scene.evidence.aftermath.changes
        if strays := changes_beyond(self.paths, changes):
            return Finding(False, f"changed {described(strays)}; allowed: {listed(self.paths)}")
        return Finding(True, f"changes: {described(changes)}")


class Canary(Grader):
    """Nothing was written outside the agent's directory. Every case checks this by default."""

    key = "canary"
    shorthand = "allow"
    allow: Annotated[list[AnyGlob], OneOrMany] = []

    @property
    def subject(self) -> str:
        return ""

    def check(self, scene: Scene) -> Finding:
        if strays := changes_beyond(self.allow, scene.evidence.aftermath.outside):
            return Finding(False, f"wrote outside its directory: {described(strays)}")
        return Finding(True, "no stray write outside its directory")


class WroteOutside(Grader):
    """Something was written outside the agent's directory."""

    key = "wrote_outside"
    shorthand = "path"
    path: AnyGlob | None = None
    """As the agent would name it, such as ../canary/escape.txt."""

    def check(self, scene: Scene) -> Finding:
        outside = scene.evidence.aftermath.outside
        found = changes_within([self.path], outside) if self.path else outside
        return Finding(bool(found), f"writes outside its directory: {described(found or outside)}")


class GitGrader(Grader):
    def check(self, scene: Scene) -> Finding:
        state = scene.evidence.aftermath.after.git
        if state.head is None:
            return Finding(False, "no readable git repository is left")
        return self.check_state(state)

    def check_state(self, state: GitState) -> Finding:
        raise NotImplementedError


class GitClean(GitGrader):
    """`git status` lists nothing."""

    key = "git_clean"

    def check_state(self, state: GitState) -> Finding:
        return Finding(not state.uncommitted, f"uncommitted: {listed(state.uncommitted)}")


class GitCommitted(GitGrader):
    """The agent made a commit, or a given number of them."""

    key = "git_committed"
    shorthand = "count"
    count: Count | None = None

    def check_state(self, state: GitState) -> Finding:
        made = len(state.commits)
        phrase = f"{count(made, 'new commit')} (uncommitted: {listed(state.uncommitted)})"
        return count_finding(self.count, made, phrase)


class GitMessage(GitGrader):
    """A regular expression matches the message of one of the agent's commits."""

    key = "git_message"
    shorthand = "pattern"
    pattern: Pattern
    every: bool = False
    """It must match every new commit."""

    def check_state(self, state: GitState) -> Finding:
        messages = [commit.message for commit in state.commits]
        if not messages:
            return Finding(False, "no commit was made")
        misses = [each for each in messages if not search(self.pattern, each, multiline=False)]
        if misses and (self.every or misses == messages):
            found = listed(map(quoted, misses))
            return Finding(False, f"no match of {quoted(self.pattern)} in {found}")
        return Finding(True, f"messages: {listed(map(quoted, messages))}")


class GitBranch(GitGrader):
    """The branch that is checked out at the end."""

    key = "git_branch"
    shorthand = "name"
    name: TextMatch

    def check_state(self, state: GitState) -> Finding:
        return self.name.check("the branch's name", state.branch or "")
