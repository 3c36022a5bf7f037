"""A trial's changes as plain files in its evidence folder, and the way back into a sandbox."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from pydantic import ValidationError

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.evidence import EVIDENCE_FORMAT, Change, FileState, StoredChanges
from flipwatch.sandbox.build import GIT, SETUP_SECONDS, Run
from flipwatch.sandbox.command import Command
from flipwatch.sandbox.diff import LARGEST_DIFFED, LONGEST_DIFF, file_diff
from flipwatch.sandbox.files import clear_way, read_regular, walk, write_inside
from flipwatch.sandbox.layout import SandboxPaths
from flipwatch.sandbox.repository import LARGEST_OUTPUT
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.tree import Scan

LARGEST_STORED = 5 << 20
MOST_STORED_BYTES = 25 << 20
MOST_STORED_FILES = 1000

DIFF, FILES, INDEX, COMMITS = "changes.diff", "files", "changes.json", "commits.fast-import"


@dataclass(frozen=True)
class Side:
    """The tree before or after."""

    folder: Path
    files: Scan
    secrets: Secrets

    def content(self, name: str, limit: int) -> bytes:
        """Masked, and empty if over the limit. A link's content is its target."""
        state = self.files.inside.get(name)
        if state is None or state.size > limit:
            return b""
        path = self.folder / self.files.real_names[name]
        if state.kind == "symlink" and path.is_symlink():
            return self.secrets.mask_bytes(os.fsencode(path.readlink()))
        return self.secrets.mask_bytes(read_regular(path, limit) or b"")


@dataclass
class Difference:
    before: Side
    after: Side
    changes: list[Change]
    index: StoredChanges = field(default_factory=StoredChanges)

    def _most_telling_first(self) -> Iterator[tuple[Change, FileState | None]]:
        """So that a folder of dependencies cannot crowd out the agent's own work."""
        for change in sorted(self.changes, key=lambda c: (c.kind == "added", c.path.count("/"))):
            yield change, self.after.files.inside.get(change.path)

    def diff(self) -> str:
        parts: dict[str, str] = {}
        room = LONGEST_DIFF
        for change, state in self._most_telling_first():
            if room <= 0:
                break
            states = (self.before.files.inside.get(change.path), state)
            old = self.before.content(change.path, LARGEST_DIFFED)
            text = file_diff(change, states, old, self.after.content(change.path, LARGEST_DIFFED))
            parts[change.path] = text if len(text) <= room else text[:room] + "\n"
            room -= len(text)
        diff = "".join(parts[path] for path in sorted(parts))
        if room < 0 or len(parts) < len(self.changes):
            diff += f"[flipwatch: truncated, {len(parts)} of {len(self.changes)} files shown]\n"
        return diff

    def store(self, evidence: Path, diff: str, commits: bytes | None) -> None:
        evidence.mkdir(parents=True, exist_ok=True)
        # An attempt that was killed or retried may have left its own.
        for name in {DIFF, FILES, INDEX, COMMITS}.intersection(os.listdir(evidence)):  # noqa: PTH208
            clear_way(evidence, name)
        room, count = MOST_STORED_BYTES, 0
        for change, state in self._most_telling_first():
            name = change.path
            if state is None:
                self.index.deleted.append(name)
            elif state.kind == "symlink":
                self.index.links[name] = self.after.content(name, 0).decode(errors="replace")
            elif (
                state.kind == "file"
                and state.size <= min(room, LARGEST_STORED)
                and count < MOST_STORED_FILES
                and _is_storable(name)
            ):
                room, count = room - state.size, count + 1
                data = self.after.content(name, LARGEST_STORED)
                write_inside(evidence / FILES, name, data, executable=False)
                self.index.executable += [name] if state.executable else []
            else:
                self.index.omitted.append(name)
        if diff:
            (evidence / DIFF).write_bytes(diff.encode())
        if commits:
            (evidence / COMMITS).write_bytes(commits)
        if self.index != StoredChanges():
            (evidence / INDEX).write_text(self.index.model_dump_json(), encoding="utf-8")


def _is_storable(name: str) -> bool:
    """A nested .git would arm the evidence folder against anyone who runs git in it."""
    parts = name.encode().lower().split(b"/")
    return len(name) < 512 and b".git" not in parts and max(map(len, parts)) < 256


def put_back(paths: SandboxPaths, evidence: Path, run: Run) -> StoredChanges:
    """Evidence may have come from another machine, so it is trusted no more than an agent."""
    try:
        index = StoredChanges.model_validate_json(read_regular(evidence / INDEX, 64 << 20) or "{}")
        if index.format > EVIDENCE_FORMAT:
            raise ValueError("it is from a later flipwatch; upgrade to read it")
        _put_back_commits(paths, evidence, index, run)
        for name in (*index.deleted, *index.omitted):
            _delete(paths.cwd, name)
        for name, status, _ in walk(evidence / FILES):
            if (data := read_regular(evidence / FILES / name, status.st_size)) is not None:
                write_inside(paths.cwd, name, data, executable=name in index.executable)
        for name, target in index.links.items():
            Path(clear_way(paths.cwd, name)).symlink_to(target)
    except (OSError, ValueError) as error:
        cause = f"{INDEX} is damaged" if isinstance(error, ValidationError) else error
        raise NotJudged(ErrorKind.UNREADABLE, f"cannot restore {evidence}: {cause}") from None
    return index


def _delete(top: Path, name: str) -> None:
    folder = Path(clear_way(top, name)).parent
    while folder != top and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent


def _put_back_commits(paths: SandboxPaths, evidence: Path, index: StoredChanges, run: Run) -> None:
    if index.head is None:
        return
    commits = read_regular(evidence / COMMITS, LARGEST_OUTPUT)
    ref = quote(f"refs/heads/{index.branch}")
    steps = [f"symbolic-ref HEAD {ref}" if index.branch else "checkout --quiet --detach"]
    if commits:
        steps.append("fast-import --quiet --force")
    else:
        steps.append(f"update-ref -- HEAD {quote(index.head)}")
    script = " && ".join(f"{GIT} {step}" for step in (*steps, "reset --quiet"))
    done = run(Command(["sh", "-c", script], timeout=SETUP_SECONDS, stdin=commits, network=False))
    if done.exit_code != 0:
        raise ValueError("the agent's commits were too large to store, or no longer fit the setup")
