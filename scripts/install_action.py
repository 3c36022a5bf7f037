"""The action's first step: install this checkout into a cached venv, and print its `flipwatch`.

It runs on the runner's own Python, so it uses the standard library alone. A venv is named after
all that goes into it and never changes once whole, so any number of jobs can share it.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SOURCES = ("pyproject.toml", "requirements/runtime.txt", "bot", "templates")
UNUSED_SECONDS = 30 * 24 * 3600


def cache_folder() -> Path:
    if chosen := os.environ.get("FLIPWATCH_CACHE"):
        return Path(chosen).expanduser().resolve()
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual) / "flipwatch"


def digest() -> str:
    total = hashlib.sha256(f"{sys.version} {sys.base_prefix}".encode())
    for source in SOURCES:
        for path in [CHECKOUT / source, *sorted((CHECKOUT / source).rglob("*"))]:
            if path.is_file() and "__pycache__" not in path.parts:
                total.update(f"\0{path.relative_to(CHECKOUT)}\0".encode() + path.read_bytes())
    return total.hexdigest()[:16]


def build(venv: Path) -> None:
    shutil.rmtree(venv, ignore_errors=True)
    pip = [str(venv / "bin/python"), "-I", "-m", "pip", "-qq", "--disable-pip-version-check"]
    pip += ["install", "--no-compile", "--no-input"]
    for command in (
        [sys.executable, "-I", "-m", "venv", str(venv)],
        [*pip, "--require-hashes", "--only-binary", ":all:", "-r", "requirements/runtime.txt"],
        [*pip, "--no-deps", "--no-build-isolation", "--no-index", "."],
    ):
        if subprocess.call(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, stdout=sys.stderr):
            sys.exit(f"could not install flipwatch: `{' '.join(command)}` failed")


def drop_unused(folder: Path) -> None:
    for lock in folder.glob("*.lock"):
        whole = lock.with_suffix("") / "whole"
        with lock.open("a") as held:
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if time.time() - whole.stat().st_mtime > UNUSED_SECONDS:
                    whole.unlink()
                    shutil.rmtree(whole.parent)
            except OSError:
                continue


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("flipwatch needs Python 3.11 or later; name one in the `python` input")
    venv = cache_folder() / "venvs" / digest()
    venv.parent.mkdir(parents=True, exist_ok=True)
    with venv.with_suffix(".lock").open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        if not (venv / "whole").exists():
            build(venv)
        (venv / "whole").touch()
    drop_unused(venv.parent)
    print(f"flipwatch={venv / 'bin/flipwatch'}")


if __name__ == "__main__":
    main()
