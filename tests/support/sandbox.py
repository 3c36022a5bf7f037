"""Short ways to drive a sandbox."""

import os
import time

import psutil

from flipwatch.sandbox import Command

KEY = "sk-test-" + "Zq9/x+Lm4_" * 10


def sh(box, script, *, timeout=60, **options):
    return box.run(Command(["sh", "-c", script], timeout=timeout, **options))


def ok(box, script, **options):
    done = sh(box, f"set -e; {script}", **options)
    assert done.exit_code == 0, done
    return done.stdout


def kinds(changes):
    return {change.path: change.kind for change in changes}


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)


def unique_sleep():
    """A command by which a test can tell its own processes from all others."""
    return f"sleep 100.{int.from_bytes(os.urandom(6))}"


def running(command):
    words = command.split()
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == words]


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
