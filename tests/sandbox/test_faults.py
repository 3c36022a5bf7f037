import errno
import os
import subprocess
import sys
import tempfile

import pytest

from flipwatch.model.setup import Setup
from flipwatch.sandbox import Sandboxes, remove_kept
from flipwatch.util.files import file_lock, write_atomically
from flipwatch.util.git import GitError, git
from tests.support.sandbox import eventually, running, unique_sleep, write

RUN = """
import sys
from pathlib import Path
from flipwatch.model.setup import Setup
from flipwatch.sandbox import Command, Sandboxes
with Sandboxes(Path(sys.argv[1]), isolation=sys.argv[2]) as sandboxes:
    sandboxes.create(Setup()).run(Command(["sh", "-c", sys.argv[3]], timeout=60))
"""


@pytest.mark.parametrize("isolation", ["none", "bwrap"])
def test_the_next_run_clears_up_after_kill_9(root, own_temp, isolation):
    sleep = unique_sleep()
    argv = [sys.executable, "-c", RUN, root, isolation, f"(setsid {sleep} &); {sleep}"]
    with subprocess.Popen(argv) as victim:
        eventually(lambda: len(running(sleep)) == 2)
        with Sandboxes(root, isolation="none"):
            assert len(list(own_temp.iterdir())) == len(running(sleep)) == 2
        victim.kill()
    if isolation == "bwrap":
        eventually(lambda: not running(sleep))
    assert len(list(own_temp.iterdir())) == 1
    with Sandboxes(root, isolation="none"):
        assert not running(sleep)
    assert not list(own_temp.iterdir())


def test_kept_sandboxes_outlive_later_runs(root):
    with Sandboxes(root, isolation="none", keep=True) as sandboxes:
        with sandboxes.create(Setup(files={"a": "kept"})) as box:
            pass
        assert box.work.exists()
    with Sandboxes(root, isolation="none"):
        assert (box.work / "a").read_text() == "kept"
    assert list(box.path.parent.iterdir()) == [box.path]
    write(root, {"1/work/mine": ""})
    assert not remove_kept(root / "1") and not remove_kept(box.path / ".." / "..")
    assert remove_kept(box.path)
    assert not box.path.parent.exists()


def test_sandboxes_stay_out_of_the_repository_whatever_tmpdir_says(root, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(root))
    with Sandboxes(root, isolation="none") as sandboxes:
        assert not sandboxes.path.is_relative_to(root)


def test_a_full_disk_leaves_the_old_file_whole(root, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(root, {"file": "old"})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(root / "file", b"new")
    assert [path.read_text() for path in root.iterdir()] == ["old"]


def test_an_atomic_write_keeps_the_link_and_the_mode(root):
    write(root, {"file": "#!old"})
    (root / "link").symlink_to("file")
    write_atomically(root / "link", b"new")
    assert (root / "file").read_text() == "new"
    assert (root / "file").stat().st_mode & 0o777 == 0o755


def test_readers_share_a_lock_and_a_writer_waits(root):
    lock = root / "new/lock"
    with (
        file_lock(lock, shared=True),
        file_lock(lock, shared=True, wait=False),
        pytest.raises(BlockingIOError),
        file_lock(lock, wait=False),
    ):
        pass


def test_git_ignores_inherited_variables_and_hooks(root, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(root / "elsewhere"))
    git("init", cwd=root)
    write(root, {".git/hooks/pre-commit": "#!/bin/sh\nexit 1"})
    identity = ("-c", "user.name=test", "-c", "user.email=test@flipwatch.invalid")
    git(*identity, "commit", "--allow-empty", "--no-gpg-sign", "-m", "First", cwd=root)
    assert git("log", "--format=%s", cwd=root) == "First"
    assert not (root / "elsewhere").exists()
    assert git("show", "nothing", cwd=root, check=False) == ""
    with pytest.raises(GitError, match="nothing"):
        git("show", "nothing", cwd=root)
