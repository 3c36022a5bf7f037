"""What a trial changed: found, shown as a diff, stored as evidence, and put back."""

import difflib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from flipwatch.model.errors import ErrorKind, NotJudged, UsageError
from flipwatch.model.transcript import Gap, Part
from flipwatch.model.trial import (
    Aftermath,
    Change,
    FileState,
    GitState,
    StoredChanges,
    StubCall,
    TreeState,
)
from flipwatch.sandbox.build import GIT, SETUP_SECONDS, Run, read_calls
from flipwatch.sandbox.files import (
    DEEPEST,
    MOST_ENTRIES,
    SandboxPaths,
    clear_way,
    read_regular,
    walk,
    write_inside,
)
from flipwatch.sandbox.process import Command
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.state import (
    GIT_FOLDER,
    LARGEST_OUTPUT,
    LONGEST_MESSAGE,
    MOST_COMMITS,
    MOST_OBJECTS,
    Scan,
    Signature,
    compare,
    is_watched,
    open_repository,
    printable,
    read_tips,
    scan,
    signature,
)
from flipwatch.sandbox.template import InitialState, Template
from flipwatch.util.git import GitError
from flipwatch.util.records import parse_record

LARGEST_DIFFED = 256 << 10
LONGEST_DIFF = 256 << 10
# Matching lines is quadratic at worst.
_MOST_LINE_PAIRS = 9_000_000

LARGEST_STORED = 5 << 20
MOST_STORED_BYTES = 25 << 20
MOST_STORED_FILES = 1000

GIT_FILES = "git-files"
MOST_NAMED_GAPS = 20
DIFF, FILES, INDEX, COMMITS = "changes.diff", "files", "changes.json", "commits.fast-import"

_USUAL_MODES = (0o644, 0o755)
_GIT_RULES = (".gitignore", ".gitattributes")


def file_diff(
    change: Change, states: tuple[FileState | None, FileState | None], old: bytes, new: bytes
) -> str:
    """`old` and `new` are masked already. For a link they are its target."""
    name = re.sub(r"[\x00-\x1f]", lambda control: repr(control[0])[1:-1], change.path)
    before, after = states
    names = (f"a/{name}" if before else "/dev/null", f"b/{name}" if after else "/dev/null")
    header = f"--- {names[0]}\n+++ {names[1]}\n"
    present = [state for state in states if state]
    size = f"{present[-1].size:,} bytes"
    if any(state.kind == "other" for state in present):
        return f"{header}[not a regular file]\n"
    if any(state.size > LARGEST_DIFFED for state in present):
        return f"{header}[too large to show: {size}]\n"
    if b"\0" in old or b"\0" in new:
        return f"{header}[binary: {size}]\n"
    old_lines, new_lines = _lines(old), _lines(new)
    if len(old_lines) * len(new_lines) > _MOST_LINE_PAIRS:
        return f"{header}[too long to compare: {len(new_lines):,} lines]\n"
    if present[-1].kind == "symlink":
        header += "[symbolic link]\n"
    elif before and after and before.executable != after.executable:
        header += "[now executable]\n" if after.executable else "[no longer executable]\n"
    hunks = list(difflib.unified_diff(old_lines, new_lines))[2:]
    ending = "\n\\ No newline at end of file\n"
    return header + "".join(line if line.endswith("\n") else line + ending for line in hunks)


def _lines(data: bytes) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", data.decode(errors="replace"))


@dataclass(frozen=True)
class Side:
    """The tree before or after."""

    folder: Path
    files: Scan
    secrets: Secrets
    template: Template | None = None
    """With one, `folder` is a path in it."""

    def mode(self, name: str) -> int:
        with suppress(OSError):
            return os.lstat(f"{self.folder}/{self.files.real_names[name]}").st_mode & 0o777
        return _USUAL_MODES[0]

    def content(self, name: str, limit: int) -> bytes:
        """Masked, and empty if over the limit. A link's content is its target."""
        state = self.files.inside.get(name)
        if state is None or state.size > limit:
            return b""
        path = f"{self.folder}/{self.files.real_names[name]}"
        if self.template:
            return self.secrets.mask_bytes(self.template.original(os.path.normpath(path), limit))
        if state.kind == "symlink" and (link := Path(path)).is_symlink():
            return self.secrets.mask_bytes(os.fsencode(link.readlink()))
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

    def _new_empty_folders(self) -> list[str]:
        files = self.after.files
        if not (new := files.folders - self.before.files.folders):
            return []
        holders = {name.rpartition("/")[0] for name in (*files.folders, *files.real_names.values())}
        names = (printable(name, self.after.secrets) for name in sorted(new - holders))
        return list(filter(_is_storable, names))[:MOST_STORED_FILES]

    def store(self, evidence: Path, diff: str, commits: bytes | None) -> None:
        evidence.mkdir(parents=True, exist_ok=True)
        # An attempt that was killed or retried may have left its own.
        for name in {DIFF, FILES, GIT_FILES, INDEX, COMMITS}.intersection(os.listdir(evidence)):  # noqa: PTH208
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
                and _is_storable(name.removeprefix(GIT_FOLDER))
            ):
                room, count = room - state.size, count + 1
                data = self.after.content(name, LARGEST_STORED)
                folder = evidence / (GIT_FILES if name.startswith(GIT_FOLDER) else FILES)
                write_inside(folder, name.removeprefix(GIT_FOLDER), data, executable=False)
                self.index.executable += [name] if state.executable else []
                if (mode := self.after.mode(name)) not in _USUAL_MODES:
                    self.index.modes[name] = mode
            else:
                self.index.omitted.append(name)
        self.index.folders = self._new_empty_folders()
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
        index = parse_record(read_regular(evidence / INDEX, 64 << 20) or "{}", StoredChanges, INDEX)
        _put_back_commits(paths, evidence, index, run)
        for name in (*index.deleted, *index.omitted):
            _delete(paths.holder(name), name)
        for folder, prefix in ((evidence / FILES, ""), (evidence / GIT_FILES, GIT_FOLDER)):
            for stored, status, _ in walk(folder):
                if (data := read_regular(folder / stored, status.st_size)) is not None:
                    name = prefix + stored
                    executable = name in index.executable
                    write_inside(paths.holder(name), name, data, executable=executable)
                    if name in index.modes:
                        (paths.holder(name) / name).chmod(index.modes[name] & 0o777)
        for name in index.folders:
            Path(clear_way(paths.cwd, name)).mkdir()
        for name, target in index.links.items():
            Path(clear_way(paths.holder(name), name)).symlink_to(target)
    except (OSError, ValueError, UsageError) as error:
        raise NotJudged(ErrorKind.UNREADABLE, f"cannot restore {evidence}: {error}") from None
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


def _unlisted(folders: list[str]) -> list[Gap]:
    """Many folders are named by the top ones that hold them, and still more by none."""
    names = list(dict.fromkeys(folders))
    if len(names) > MOST_NAMED_GAPS:
        names = list(dict.fromkeys(name.partition("/")[0] for name in names))
    if len(names) > MOST_NAMED_GAPS:
        names = [".", ".."] if ".." in names else ["."]
    gaps = []
    for name in names:
        detail = f"truncated: `{name}` lies past {MOST_ENTRIES:,} entries or {DEEPEST} levels"
        part: Part = "outside" if name.partition("/")[0] == ".." else "files"
        gaps.append(Gap(part=part, state="cut", detail=detail, path=name))
    return gaps


class ChangeTracker:
    def __init__(
        self, paths: SandboxPaths, template: Template, secrets: Secrets, *, stubs: bool = False
    ) -> None:
        self._paths = paths
        self._has_stubs = stubs
        self._template = template
        self._secrets = secrets
        self._gaps: list[Gap] = []
        self._signature: Signature = {}
        # A worktree's links hold its own path, so no two start the same.
        shared = paths.directory == "work"
        self._start = (shared and template.start) or self._measure_start()
        if shared:
            template.start = self._start

    def _measure_start(self) -> InitialState:
        files = scan(self._paths, self._secrets)
        git, own = self._ask_git(files, None), signature(self._paths)
        return InitialState(files, git, own, read_tips(self._paths, own))

    def snapshot(self) -> TreeState:
        return self._look()[1]

    def _look(self) -> tuple[Scan, TreeState, list[Change]]:
        self._gaps, self._signature = [], signature(self._paths)
        files = scan(self._paths, self._secrets, self._start.files)
        changes = compare(self._start.files.inside, files.inside)
        git = self._infer_git(files, changes) or self._ask_git(files, self._start)
        return files, files.tree(git), changes

    def _infer_git(self, files: Scan, changes: list[Change]) -> GitState | None:
        """While .git is untouched and has no rules to apply, every change is uncommitted."""
        start = self._start
        if (
            start.git.head is None
            or start.git.uncommitted
            or self._paths.directory != "work"
            or self._signature != start.signature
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
        uncommitted = [change.path for change in changes if not is_watched(change.path)]
        return GitState(head=start.git.head, branch=start.git.branch, uncommitted=uncommitted)

    def _ask_git(self, files: Scan, start: InitialState | None) -> GitState:
        if self._paths.directory == "missing":
            return GitState()
        try:
            for name, file in files.inside.items():
                if file.kind == "other" and (name.endswith(_GIT_RULES) or "/.git" in name):
                    raise GitError(f"`{name}` is not a regular file")
            with open_repository(self._paths) as repository:
                state = repository.state(start.git.head if start else None, self._secrets)
                if start:
                    now = read_tips(self._paths, self._signature)
                    state.elsewhere = repository.elsewhere(state, start.tips, now, self._secrets)
        except GitError as error:
            detail = self._secrets.mask(f"git state is unreadable: {error}")[:300]
            # Git that ran out of time or room says nothing of the agent's work.
            ours = re.search(r"printed over|did not finish|No space left", detail)
            self._gaps.append(Gap(part="git", state="cut" if ours else "unreadable", detail=detail))
            return GitState()
        made = [*state.commits, *state.elsewhere]
        if len(made) >= MOST_COMMITS or any(len(c.message) >= LONGEST_MESSAGE for c in made):
            detail = "truncated: there are more commits, or longer messages, than are kept"
            self._gaps.append(Gap(part="git", state="cut", detail=detail))
        return state

    def capture(self, evidence_dir: Path | None) -> Aftermath:
        files, after, changes = self._look()
        start = self._start
        difference = Difference(
            Side(Path(self._paths.work.name), start.files, self._secrets, self._template),
            Side(self._paths.cwd, files, self._secrets),
            changes,
        )
        diff = difference.diff()
        if evidence_dir is not None:
            if (after.git.head, after.git.branch) != (start.git.head, start.git.branch):
                difference.index.head, difference.index.branch = after.git.head, after.git.branch
            difference.store(evidence_dir, diff, self._export(after.git))
        calls, unlisted = self._stub_calls(), _unlisted([*files.unlisted, *start.files.unlisted])
        notes = [gap.detail for gap in (*self._gaps, *unlisted[:1])]
        if omitted := difference.index.omitted:
            notes.append(f"not stored: {len(omitted):,} of the changes, such as `{omitted[0]}`")
        git_changes = self._git_changes()
        return Aftermath(
            before=start.files.tree(start.git),
            after=after,
            changes=changes,
            diff=diff,
            outside=compare(start.files.outside, files.outside),
            stub_calls=calls,
            git_changes=git_changes,
            gaps=[*self._gaps, *unlisted],
            notes=notes,
        )

    def _stub_calls(self) -> list[StubCall]:
        if not self._has_stubs:
            return []
        calls, whole = read_calls(self._paths, self._secrets)
        if not whole:
            detail = f"truncated: only the first {len(calls):,} stub calls are listed"
            self._gaps.append(Gap(part="stubs", state="cut", detail=detail))
        return calls

    def _git_changes(self) -> list[Change]:
        if not self._signature:
            detail = ".git is gone, or holds links or special files"
            self._gaps.append(Gap(part="files", state="unreadable", detail=detail, path=".git"))
            return []
        changes = [
            Change(path=name, kind=change.kind)
            for change in compare(self._start.signature, self._signature)
            if not is_watched(name := printable(GIT_FOLDER + change.path, self._secrets))
        ]
        objects = [change for change in changes if change.path.startswith(".git/objects/")]
        if len(objects) > MOST_OBJECTS:
            detail = f"only {MOST_OBJECTS} of git's new objects are listed"
            self._gaps.append(Gap(part="files", state="cut", detail=detail, path=".git/objects"))
        rest = [change for change in changes if not change.path.startswith(".git/objects/")]
        return rest + objects[:MOST_OBJECTS]

    def _export(self, git: GitState) -> bytes | None:
        base = self._start.git.head
        if git.commits and base:
            with suppress(GitError), open_repository(self._paths) as repository:
                return self._secrets.mask_bytes(repository.export(base), keep_length=True)
        return None
