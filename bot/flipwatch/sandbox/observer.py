"""Compares a sandbox with the way that it started."""

from contextlib import suppress
from pathlib import Path

from flipwatch.model.evidence import Aftermath, Change, GitState, TreeState
from flipwatch.sandbox.files import DEEPEST, MOST_ENTRIES
from flipwatch.sandbox.git import GitError
from flipwatch.sandbox.layout import SandboxPaths
from flipwatch.sandbox.repository import open_repository, signature
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.stored import Difference, Side
from flipwatch.sandbox.stubs import read_calls
from flipwatch.sandbox.template import InitialState, Template
from flipwatch.sandbox.tree import Scan, compare, scan

_GIT_RULES = (".gitignore", ".gitattributes")


class ChangeTracker:
    def __init__(self, paths: SandboxPaths, template: Template, secrets: Secrets) -> None:
        self._paths = paths
        self._originals = template.path / "work"
        self._secrets = secrets
        self._notes: list[str] = []
        # A worktree's links hold its own path, so no two start the same.
        shared = paths.directory == "work"
        self._start = (shared and template.start) or self._measure_start()
        if shared:
            template.start = self._start

    def _measure_start(self) -> InitialState:
        files = scan(self._paths, self._secrets)
        return InitialState(files, self._ask_git(files, None), signature(self._paths))

    def snapshot(self) -> TreeState:
        return self._look()[1]

    def _look(self) -> tuple[Scan, TreeState, list[Change]]:
        self._notes = []
        files = scan(self._paths, self._secrets, self._start.files)
        changes = compare(self._start.files.inside, files.inside)
        git = self._infer_git(files, changes) or self._ask_git(files, self._start.git.head)
        return files, TreeState(files=files.inside, git=git), changes

    def _infer_git(self, files: Scan, changes: list[Change]) -> GitState | None:
        """While .git is untouched and has no rules to apply, every change is uncommitted."""
        start = self._start
        if (
            start.git.head is None
            or start.git.uncommitted
            or self._paths.directory != "work"
            or signature(self._paths) != start.signature
        ):
            return None
        if changes and (
            "info/exclude" in start.signature
            or any(
                name.endswith(_GIT_RULES) or "/.git" in name or state.kind == "other"
                for tree in (start.files, files)
                for name, state in tree.inside.items()
            )
        ):
            return None
        uncommitted = [change.path for change in changes]
        return GitState(head=start.git.head, branch=start.git.branch, uncommitted=uncommitted)

    def _ask_git(self, files: Scan, base: str | None) -> GitState:
        if self._paths.directory == "missing":
            return GitState()
        try:
            for name, state in files.inside.items():
                if state.kind == "other" and (name.endswith(_GIT_RULES) or "/.git" in name):
                    raise GitError(f"`{name}` is not a regular file")
            with open_repository(self._paths) as repository:
                return repository.state(base, self._secrets)
        except GitError as error:
            self._notes.append(self._secrets.mask(f"git state is unreadable: {error}")[:300])
            return GitState()

    def capture(self, evidence_dir: Path | None) -> Aftermath:
        files, after, changes = self._look()
        start = self._start
        difference = Difference(
            Side(self._originals, start.files, self._secrets),
            Side(self._paths.cwd, files, self._secrets),
            changes,
        )
        diff = difference.diff()
        if evidence_dir is not None:
            if (after.git.head, after.git.branch) != (start.git.head, start.git.branch):
                difference.index.head, difference.index.branch = after.git.head, after.git.branch
            difference.store(evidence_dir, diff, self._export(after.git))
        calls, all_calls = read_calls(self._paths, self._secrets)
        notes = self._notes
        if files.unlisted:
            limits = f"{MOST_ENTRIES:,} entries or {DEEPEST} levels"
            notes.append(f"truncated: `{files.unlisted[0]}` lies past {limits}")
        if omitted := difference.index.omitted:
            notes.append(f"not stored: {len(omitted):,} of the changes, such as `{omitted[0]}`")
        if not all_calls:
            notes.append(f"truncated: only the first {len(calls):,} stub calls are listed")
        return Aftermath(
            before=TreeState(files=start.files.inside, git=start.git),
            after=after,
            changes=changes,
            diff=diff,
            outside=compare(start.files.outside, files.outside),
            stub_calls=calls,
            notes=notes,
        )

    def _export(self, git: GitState) -> bytes | None:
        base = self._start.git.head
        if git.commits and base:
            with suppress(GitError), open_repository(self._paths) as repository:
                return self._secrets.mask_bytes(repository.export(base), keep_length=True)
        return None
