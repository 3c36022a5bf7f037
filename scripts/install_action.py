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
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LOCK = "requirements/runtime.txt"
SOURCES = ("pyproject.toml", LOCK, "bot", "templates")
INSTALL = (
    "install",
    "-qq",
    "--disable-pip-version-check",
    "--no-input",
    "--no-compile",
    "--no-deps",
)
MOST_PIPS = 4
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
    python, pins = str(venv / "bin/python"), locked()
    pip = [python, "-I", "-m", "pip"]
    # Giving a venv the pip that Python bundles takes longer than fetching the pinned one.
    borrows = find_spec("pip") is not None
    call([sys.executable, "-I", "-m", "venv", *["--without-pip"] * borrows, str(venv)])
    # Reading the index is most of the work, and an old pip is three times slower at it.
    old = [sys.executable, "-I", "-m", "pip", "--python", python] if borrows else pip
    newer = [pin for pin in pins if pin.startswith("pip==")]
    call([*old, *INSTALL, *hashed(newer, venv / "pip.txt")])

    # A pip uses one core and one connection, so several share the rest, each with its own folder.
    rest = [pin for pin in pins if pin not in newer]
    count = min(os.cpu_count() or 1, MOST_PIPS)
    parts = {venv / f"part-{n}": rest[n::count] for n in range(count)}
    commands = [
        [*pip, *INSTALL, "--target", str(folder), *hashed(part, folder.with_suffix(".txt"))]
        for folder, part in parts.items()
    ]
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(call, commands))
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "parts.pth").write_text("".join(f"../../../{each.name}\n" for each in parts))
    call([*pip, *INSTALL, "--no-build-isolation", "--no-index", "."])


def locked() -> list[str]:
    """Each requirement, with its markers and hashes."""
    lines = (CHECKOUT / LOCK).read_text().replace("\\\n", "").splitlines()
    return [line for line in lines if line[:1].isalnum()]


def hashed(pins: list[str], file: Path) -> list[str]:
    file.write_text("\n".join(pins))
    return ["--require-hashes", "--only-binary", ":all:", "-r", str(file)]


def call(command: list[str]) -> None:
    # What pip starts lacks `-I`, and the job's PYTHONPATH may lead into a pull request.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    if subprocess.call(command, cwd=CHECKOUT, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr):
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
