"""The action's first step: install this checkout into a cached venv, and print its `flipwatch`.

It runs on the runner's own Python, so it uses the standard library alone. A venv is named after
all that goes into it and never changes once whole, so any number of jobs can share it.
"""

import ast
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LOCK = "requirements/runtime.txt"
SOURCES = ("pyproject.toml", LOCK, "bot", "templates")
PIP = ("-I", "-m", "pip", "--disable-pip-version-check")
PIP_INSTALL = ("install", "-qq", "--no-compile", "--no-input")
HASHED = ("--require-hashes", "--only-binary", ":all:", "-r")
UV_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "proxy": "HTTPS_PROXY",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
}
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
    try:
        with tempfile.TemporaryDirectory(prefix="flipwatch-uv-") as scratch:
            build_with_uv(venv, Path(scratch))
    except (subprocess.CalledProcessError, OSError):
        print("uv could not install flipwatch here, so pip does.", file=sys.stderr)
        try:
            build_with_pip(venv)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.stderr}could not install flipwatch: `{' '.join(error.cmd)}` failed")


def build_with_uv(venv: Path, scratch: Path) -> None:
    """Several times quicker than pip, even with its own download."""
    pin = re.search(r"(?m)^uv==(.*\\\n)*.*", (CHECKOUT / "requirements/dev.txt").read_text())
    (scratch / "uv.txt").write_text(pin[0] if pin else "")
    pip = [sys.executable, *PIP]
    call(*pip, *PIP_INSTALL, f"--target={scratch / 'uv'}", *HASHED, str(scratch / "uv.txt"))
    env, places = as_pip_is_set(call(*pip, "config", "list"))
    new_venv(venv, "--without-pip")
    install = [str(scratch / "uv/bin/uv"), "pip", "install", "--no-config", f"--python={venv}"]
    install += [f"--cache-dir={scratch / 'cache'}", "--no-deps"]
    call(*install, *places, *HASHED, LOCK, env=env)
    call(*install, "--no-build-isolation", "--no-index", ".")


def as_pip_is_set(listing: str) -> tuple[dict[str, str], list[str]]:
    """uv's variables and options for pip's index. A URL may hold a password, so it is no option."""
    settings = {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")
        for name, value in re.findall(rf"(?m)^{section}\.([\w-]+)=(.*)", listing)
    }
    env = {UV_VARIABLES[name]: value for name, value in settings.items() if name in UV_VARIABLES}
    if links := settings.get("find-links"):
        env["UV_FIND_LINKS"] = ",".join(links.split())
    no_index = settings.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on")
    return env, ["--no-index"] if no_index else []


def build_with_pip(venv: Path) -> None:
    new_venv(venv)
    install = [str(venv / "bin/python"), *PIP, *PIP_INSTALL]
    call(*install, *HASHED, LOCK)
    call(*install, "--no-deps", "--no-build-isolation", "--no-index", ".")


def new_venv(venv: Path, *options: str) -> None:
    shutil.rmtree(venv, ignore_errors=True)
    call(sys.executable, "-I", "-m", "venv", *options, str(venv))


def call(*command: str, env: dict[str, str] | None = None) -> str:
    # The job's own settings for Python and uv are meant for its project, and may lead into it.
    kept = {name: it for name, it in os.environ.items() if not name.startswith(("PYTHON", "UV_"))}
    return subprocess.run(
        command,
        cwd=CHECKOUT,
        env=kept | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=True,
    ).stdout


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
