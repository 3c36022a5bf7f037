"""Runs flipwatch on a machine that is really short of something, with bubblewrap's help."""

import subprocess

from tests.support.project import FLIPWATCH, Result

_SAME_FILES = ["bwrap", "--unshare-user", "--uid", "0", "--gid", "0", "--dev-bind", "/", "/"]


def _run(project, wrapper, args, code):
    done = subprocess.run(
        [*_SAME_FILES, *wrapper, *FLIPWATCH, *map(str, args)],
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
        timeout=300,
    )
    result = Result(done.returncode, done.stdout, done.stderr)
    assert result.code == code, result.output
    return result


def on_a_small_disk(project, options, *args, code):
    """With TMPDIR a tmpfs that has these mount options."""
    mount = f'mount -t tmpfs -o {options} tmpfs "$TMPDIR" && exec "$@"'
    return _run(project, ["--cap-add", "ALL", "sh", "-c", mount, "sh"], args, code)


def held_to_permissions(project, *args, code):
    """Root reads whatever it likes, until it loses its capabilities."""
    return _run(project, ["--cap-drop", "ALL"], args, code)
