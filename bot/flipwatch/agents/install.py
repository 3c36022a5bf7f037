"""The cache of installed releases, which any number of runs may share.

A release's folder appears by one rename, so it is whole or absent. Whoever uses it holds a shared
lock on its lease file, and eviction needs that lock alone. The kernel frees a dead run's locks.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from flipwatch.agents import npm
from flipwatch.agents.events import one_line
from flipwatch.agents.npm import Package
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError
from flipwatch.sandbox.process import Stop
from flipwatch.util.files import file_lock

RECEIPT = "flipwatch-release.json"
RECEIPT_FORMAT = 1
_STABLE = re.compile(r"\d+\.\d+\.\d+")
_EXACT = re.compile(r"\d+\.\d+\.\d+([-+][\w.+-]+)?")

_VERSION_SECONDS = 60


def default_cache() -> Path:
    if chosen := os.environ.get("FLIPWATCH_CACHE"):
        return Path(chosen).expanduser()
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual) / "flipwatch"


def version_key(version: str) -> tuple[int, ...]:
    """Sorts releases in semantic order."""
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


@dataclass
class Release:
    """An installed release. It is safe from eviction until it is closed."""

    version: str
    folder: Path
    program: Path
    _lease: ExitStack

    def close(self) -> None:
        self._lease.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Releases:
    def __init__(
        self,
        cache_dir: Path | None = None,
        cap_gb: float = 5,
        on_install: Callable[[str, str], None] | None = None,
        stop: Stop | None = None,
        on_held_back: Callable[[str], None] | None = None,
    ) -> None:
        """`on_install` gets the package's name and the version, before each download.

        `on_held_back` gets a sentence, when npm's settings rule out the release that a tag names.
        """
        self.folder = (cache_dir or default_cache()).resolve() / "releases"
        self.installs = 0
        """How many downloads were started, failed ones included."""
        self._cap = cap_gb * 1e9
        self._on_install = on_install
        self._on_held_back = on_held_back
        self._stop = stop
        self._allowed: dict[tuple[str, str], str] = {}
        self._listings: dict[str, dict[str, Any]] = {}
        self._guard = threading.Lock()

    def versions(self, package: Package | str) -> list[str]:
        """What the registry lists, oldest first, with no pre-releases or platform builds."""
        listed = self._listing(package).get("versions") or []
        listed = [listed] if isinstance(listed, str) else listed
        return sorted(filter(_STABLE.fullmatch, listed), key=version_key)

    def resolve(self, package: Package | str, version: str) -> str:
        """Turn `latest`, or another tag, into a release. An exact version needs no network."""
        if _EXACT.fullmatch(exact := version.removeprefix("v")):
            return exact
        tagged = str((self._listing(package).get("dist-tags") or {}).get(version))
        if not _EXACT.fullmatch(tagged):
            cause = f"`{_package_name(package)}` has no release `{version}`"
            raise NotJudged(ErrorKind.NOT_INSTALLED, cause, "give `latest` or X.Y.Z")
        return self._old_enough(_package_name(package), version, tagged)

    def _old_enough(self, name: str, tag: str, tagged: str) -> str:
        with self._guard:
            if (name, tag) not in self._allowed:
                taken = self._allowed[name, tag] = npm.allowed(name, tag, self._stop) or tagged
                if taken != tagged and self._on_held_back:
                    self._on_held_back(
                        f"`{name}` {tagged} is newer than npm's `min-release-age` or `before` "
                        f"allows, so `{tag}` is {taken}."
                    )
            return self._allowed[name, tag]

    def is_cached(self, package: Package | str, version: str) -> bool:
        return _program(self._place(package, self.resolve(package, version))) is not None

    def install(self, package: Package, version: str) -> Release:
        """Lease a release, and download it first if it is not in the cache."""
        version = self.resolve(package, version)
        place = self._place(package, version)
        with self._writing(), ExitStack() as lease:
            lease.enter_context(file_lock(_beside(place, "lease"), shared=True))
            program = _program(place) or self._download(package, version, place)
            os.utime(_beside(place, "lease"))
            return Release(version, place, program, lease.pop_all())

    def evict(self) -> None:
        """Drop the least recently used releases that nobody holds, until the cache fits its cap."""
        leases = sorted(self.folder.glob("*.lease"), key=lambda lease: lease.stat().st_mtime_ns)
        sizes = {lease: _receipt(lease.with_suffix("")).get("bytes", 0) for lease in leases}
        excess = sum(sizes.values()) - self._cap
        for lease, size in sizes.items():
            place = lease.with_suffix("")
            with suppress(BlockingIOError), file_lock(lease, wait=False):
                _drop_partial(place)
                if excess > 0 or not _receipt(place):
                    (place / RECEIPT).unlink(missing_ok=True)
                    shutil.rmtree(place, ignore_errors=True)
                    excess -= size

    def _download(self, package: Package, version: str, place: Path) -> Path:
        with file_lock(_beside(place, "install")):
            if program := _program(place):
                return program
            with self._guard:
                self.installs += 1
            if self._on_install:
                self._on_install(package.name, version)
            _drop_partial(place)
            # A new name each time: the npm of a killed run may still be writing to the last one.
            partial = Path(tempfile.mkdtemp(prefix=f"{place.name}.partial-", dir=self.folder))
            try:
                relative = npm.install(package, version, partial, self._stop).relative_to(partial)
                size = sum(path.lstat().st_size for path in partial.rglob("*"))
                receipt = {"format": RECEIPT_FORMAT, "program": str(relative), "bytes": size}
                (partial / RECEIPT).write_text(json.dumps(receipt))
                partial.chmod(0o755)
                shutil.rmtree(place, ignore_errors=True)
                partial.rename(place)
            finally:
                _drop_partial(place)
        self.evict()
        return place / relative

    def _listing(self, package: Package | str) -> dict[str, Any]:
        name = _package_name(package)
        # Asked once, so that `latest` is the same release for the whole run.
        with self._guard, self._writing():
            if name not in self._listings:
                self._listings[name] = npm.view(name, self.folder, self._stop)
            return self._listings[name]

    def _place(self, package: Package | str, version: str) -> Path:
        return self.folder / f"{_package_name(package).lstrip('@').replace('/', '+')}@{version}"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            cause = f"cannot write to {self.folder}: {error.strerror}"
            raise NotJudged(ErrorKind.NOT_INSTALLED, cause, "set FLIPWATCH_CACHE") from error


def _package_name(package: Package | str) -> str:
    name = package if isinstance(package, str) else package.name
    if not npm.PACKAGE_NAME.fullmatch(name):
        raise UsageError(f"`{name}` is not the name of an npm package")
    return name


def _beside(place: Path, suffix: str) -> Path:
    return place.with_name(f"{place.name}.{suffix}")


def _receipt(place: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((place / RECEIPT).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _program(place: Path) -> Path | None:
    program = place / str(_receipt(place).get("program", ""))
    return program if program.is_file() else None


def _drop_partial(place: Path) -> None:
    for partial in place.parent.glob(f"{place.name}.partial-*"):
        shutil.rmtree(partial, ignore_errors=True)


def find_program(command: str, path: str | None, root: Path) -> Path:
    if path:
        found = shutil.which(root / Path(path).expanduser())
        if not found and "/" not in path:
            found = shutil.which(path)
        cause, fix = f"`{path}` is not a program that can be run", None
    else:
        found = shutil.which(command)
        cause, fix = (
            f"`{command}` is not on PATH",
            "install it, or give the agent `version: latest`",
        )
    if not found:
        raise NotJudged(ErrorKind.NOT_INSTALLED, cause, fix)
    return Path(found).absolute()


def printed_by(argv: list[str], cwd: Path | None = None) -> str:
    """What a version command prints, with a fresh home and none of the runner's variables."""
    with tempfile.TemporaryDirectory(prefix="flipwatch-", ignore_cleanup_errors=True) as home:
        try:
            done = subprocess.run(
                argv,
                cwd=cwd or home,
                env={"PATH": os.environ.get("PATH", os.defpath), "HOME": home},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_VERSION_SECONDS,
            )
        except OSError as error:
            problem = error.strerror
        except subprocess.TimeoutExpired:
            problem = f"no answer in {_VERSION_SECONDS} s"
        else:
            if done.returncode == 0:
                return one_line((done.stdout.strip() or done.stderr.strip()).partition("\n")[0])
            problem = one_line(f"exit {done.returncode} {done.stderr}")
    raise NotJudged(ErrorKind.NOT_INSTALLED, f"`{' '.join(argv)}` failed: {problem}")


def version_of(program: Path) -> str:
    printed = printed_by([str(program), "--version"])
    found = re.search(r"\d+\.\d+\.\d+(-[\w.]+)?", printed)
    return found[0] if found else printed
