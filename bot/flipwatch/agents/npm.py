"""The user's own npm, and the program inside a package that it installed."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flipwatch.agents.packed import unpack
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged
from flipwatch.sandbox.process import Stop

PACKAGE_NAME = re.compile(r"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*", re.IGNORECASE)
_VIEW_SECONDS = 120
_INSTALL_SECONDS = 900
_STOP_CHECK_SECONDS = 0.2
_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}
_UNPACK_BROTLI = """
const fs = require('fs'), [from, to] = process.argv.slice(1);
fs.writeFileSync(to, require('zlib').brotliDecompressSync(fs.readFileSync(from)));
"""


@dataclass(frozen=True)
class Package:
    name: str
    command: str
    """The key in the package's `bin`."""
    native: str | None = None
    """The program's path in the package for this platform, where a skipped script would link it."""
    packed: str | None = None
    """An archive inside the program, to unpack once at install."""
    optional: bool = True
    """Whether to fetch its optional dependencies."""


def view(name: str, folder: Path, stop: Stop | None) -> dict[str, Any]:
    """The registry's `versions` and `dist-tags` for a package."""
    argv = ["npm", "view", name, "name", "versions", "dist-tags", "--json", "--prefer-online"]
    output = _run(argv, folder, _VIEW_SECONDS, f"cannot list the releases of `{name}`", stop)
    try:
        listing = json.loads(output)
        return dict(listing[-1] if isinstance(listing, list) else listing)
    except (ValueError, TypeError, IndexError):
        raise _failure(f"the registry lists no release of `{name}`") from None


def allowed(name: str, tag: str, stop: Stop | None) -> str | None:
    """The release that npm would take for a tag. None if it has no limit on a release's age."""
    failure = f"cannot tell which release of `{name}` npm allows"
    with tempfile.TemporaryDirectory(prefix="flipwatch-npm-") as scratch:
        folder = Path(scratch).resolve()
        (folder / "package.json").write_text('{"private": true}\n')
        place = ["--prefix", str(folder), "--global=false"]
        argv = ["npm", "config", "get", "before", "min-release-age", *place]
        settings = _run(argv, folder, _VIEW_SECONDS, failure, stop).splitlines()
        if all(line.partition("=")[2] in ("", "null", "undefined") for line in settings):
            return None
        # npm alone knows which setting wins and what is exempt. This downloads no release.
        argv = ["npm", "install", f"{name}@{tag}", *place, "--package-lock-only", "--save"]
        argv += ["--package-lock", "--lockfile-version=3", "--dry-run=false", "--prefer-online"]
        argv += ["--ignore-scripts", "--no-audit", "--no-fund"]
        _run(argv, folder, _VIEW_SECONDS, f"cannot get `{name}@{tag}` within npm's age limit", stop)
        try:
            lock = json.loads((folder / "package-lock.json").read_bytes())
            return str(lock["packages"][f"node_modules/{name}"]["version"])
        except (OSError, ValueError, KeyError):
            raise _failure(failure) from None


def install(package: Package, version: str, folder: Path, stop: Stop | None) -> Path:
    """Install a release into an empty folder, running none of its scripts. Returns its program."""
    release = f"{package.name}@{version}"
    # npm's own cache would keep a second copy of each release, out of reach of the size cap.
    downloads = folder / "downloads"
    (folder / "package.json").write_text('{"private": true}\n')
    argv = ["npm", "install", release, "--prefix", str(folder), "--cache", str(downloads)]
    argv += ["--include=optional" if package.optional else "--omit=optional"]
    argv += ["--ignore-scripts", "--no-audit", "--no-fund", "--global=false"]
    _run(argv, folder, _INSTALL_SECONDS, f"cannot install `{release}`", stop)
    shutil.rmtree(downloads, ignore_errors=True)
    program = _find_program(package, folder / "node_modules", release, stop)
    program.chmod(program.stat().st_mode | 0o555)
    if package.packed:
        unpack(program, package.packed)
    return program


def _find_program(package: Package, modules: Path, release: str, stop: Stop | None) -> Path:
    home = modules / package.name
    manifest = json.loads((home / "package.json").read_bytes())
    machine = platform.machine().lower()
    here = f"-{sys.platform}-{_ARCHITECTURES.get(machine, machine)}"
    optional = manifest.get("optionalDependencies", {})
    # A build of the program has the release's own version, unlike a native library that it uses.
    wanted: list[str] = sorted(
        n for n in optional if here in n and manifest["version"] in optional[n]
    )
    builds = [modules / name for name in wanted if (modules / name).is_dir()]
    if wanted and not builds:
        # npm passes over an optional package that it cannot fetch, and still exits 0.
        raise _failure(f"`{release}` came without `{wanted[0]}`, which holds the program")
    if package.native and builds:
        program = builds[0] / package.native
        packed = program.with_name(f"{program.name}.br")
        if packed.is_file():
            argv = ["node", "-e", _UNPACK_BROTLI, str(packed), str(program)]
            _run(argv, modules, _INSTALL_SECONDS, f"cannot unpack `{release}`", stop)
            packed.unlink()
        if program.is_file():
            return program
    bins = manifest.get("bin") or {}
    entry = bins if isinstance(bins, str) else bins.get(package.command)
    if entry is None and len(bins) == 1:
        (entry,) = bins.values()
    if not entry or not (home / entry).resolve().is_relative_to(home.resolve()):
        raise _failure(f"`{release}` has no `{package.command}` program")
    if not (home / entry).is_file():
        raise _failure(f"`{release}` lacks its program, `{entry}`")
    return home / str(entry)


def _run(argv: list[str], folder: Path, timeout: float, failure: str, stop: Stop | None) -> str:
    deadline = time.monotonic() + timeout
    try:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env=os.environ | {"npm_config_update_notifier": "false"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise _failure(f"{failure}: `{argv[0]}` is not on PATH", "install Node.js") from None
    output = None
    with process:
        try:
            while output is None:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=_STOP_CHECK_SECONDS)
                if stop and stop.is_set():
                    raise Cancelled
                if output is None and time.monotonic() > deadline:
                    raise _failure(f"{failure}: `{argv[0]}` took over {timeout:g} s")
        finally:
            process.kill()
    if process.returncode:
        raise _failure(f"{failure}: {_complaint(output[1])}")
    return output[0]


def _complaint(stderr: str) -> str:
    lines = [line for line in stderr.splitlines() if not line.lower().startswith("npm warn")]
    causes = [re.sub(r"^npm (error|ERR!)( notarget)?", "", line).strip() for line in lines]
    return "; ".join([cause for cause in causes if cause and "complete log" not in cause][:2])


def _failure(cause: str, fix: str | None = None) -> NotJudged:
    return NotJudged(ErrorKind.NOT_INSTALLED, cause, fix)
