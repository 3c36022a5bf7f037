"""Runs the command line in a process of its own, forked from one that has imported flipwatch.

Starting Python and importing take most of a short command's time, and the tests run thousands.
"""

import atexit
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded_modules"])


def run_forked(args, cwd, env, timeout):
    """The exit code, stdout and stderr."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(target=_main, args=(args, cwd, env, outputs))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"`{' '.join(args)}` did not end"
        finally:
            process.kill()
        return process.exitcode, *(path.read_text("utf-8") for path in outputs)


def _main(args, cwd, env, outputs):
    from flipwatch.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv, tempfile.tempdir = ["flipwatch", *args], None
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # a forked process leaves without them
