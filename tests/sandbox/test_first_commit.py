import random
import subprocess

import pytest

from flipwatch.model.errors import NotJudged
from flipwatch.model.setup import Setup
from flipwatch.sandbox import Sandboxes

NAMES = ["a", "a.b", "a-b", "a0", "A", "é", "漢 字", ".github", ".env", "x" * 200, "-", "a\nb"]
TEXTS = ["", "x", "#!/bin/sh\n", "a\r\nb", "\0", "long " * 5000]


def git(folder, *words):
    env = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *words], cwd=folder, env=env, capture_output=True, check=True)
    return done.stdout + done.stderr


def state(sandbox):
    asked = ["diff-files", "status --porcelain", "fsck --strict", "log --format=raw", "ls-files -s"]
    own = sorted(p.name for p in (sandbox.work / ".git").rglob("*") if "pack-" not in p.name)
    answers = [git(sandbox.work, *words.split()) for words in asked]
    found = sandbox.capture()
    assert (found.changes, found.outside, found.git_changes) == ([], [], [])
    return answers, own, (sandbox.work / ".git/config").read_text(), found.before, found.after


@pytest.mark.parametrize("seed", range(12))
def test_a_repository_is_the_one_that_git_would_make(tmp_path, seed, monkeypatch):
    chance = random.Random(seed)
    paths = {"/".join(chance.choices(NAMES, k=chance.randint(1, 3))) for _ in range(seed * 3)}
    paths = sorted(path for path in paths if not any(p.startswith(f"{path}/") for p in paths))
    (tmp_path / "fixture/empty").mkdir(parents=True)
    (tmp_path / "fixture/link").symlink_to("nowhere")
    files = {path: chance.choice(TEXTS) for path in paths}
    more = {"stubs": {"gh": "ok"}, "home": {".profile": "A=1"}} if seed % 3 else {}
    setup = Setup.model_validate({"files": files, "copy": ["fixture"] * (seed % 2)} | more)
    with Sandboxes(tmp_path, isolation="none") as sandboxes, monkeypatch.context() as patch:
        patch.setattr("flipwatch.sandbox.build._shell", None)
        built, copied = sandboxes.create(setup), sandboxes.create(setup)
        ours = [state(built), state(copied)]
    monkeypatch.setattr("flipwatch.sandbox.build.is_plain", lambda *_: False)
    with Sandboxes(tmp_path, isolation="none") as sandboxes:
        assert ours == [state(sandboxes.create(setup))] * 2


@pytest.mark.parametrize(
    "setup",
    [
        {"files": {"d/.gitignore": "*.log\n"}},
        {"files": {".git/info/exclude": "*.log\n"}},
        {"files": {}, "home": {".config/git/ignore": "*.log\n"}},
    ],
)
def test_gits_own_rules_are_left_to_git(tmp_path, setup):
    setup = Setup.model_validate(setup | {"files": setup["files"] | {"d/a.log": "", "b": ""}})
    with Sandboxes(tmp_path, isolation="none") as sandboxes:
        tracked = git(sandboxes.create(setup).work, "ls-files").split()
    assert (b"b" in tracked, b"d/a.log" in tracked) == (True, False)


def test_a_file_in_place_of_gits_folder_is_the_setups_error(tmp_path):
    with (
        Sandboxes(tmp_path, isolation="none") as sandboxes,
        pytest.raises(NotJudged, match="`git` exited"),
    ):
        sandboxes.create(Setup(files={".git": "broken"}))


@pytest.mark.parametrize("files", [{"a": "", "a/b": "x"}, {"a/c/d": "", "./a//c": "", "a/b": "x"}])
def test_a_later_file_replaces_what_is_in_its_way(tmp_path, files):
    with Sandboxes(tmp_path, isolation="none") as sandboxes:
        sandbox = sandboxes.create(Setup(files=files))
        assert (sandbox.read("a/b"), sandbox.read("a/c/d")) == (b"x", None)
        assert git(sandbox.work, "status", "--porcelain") == b""


def test_a_name_that_cannot_be_written_is_the_setups_error(tmp_path):
    with (
        Sandboxes(tmp_path, isolation="none") as sandboxes,
        pytest.raises(NotJudged, match="cannot write the setup's files"),
    ):
        sandboxes.create(Setup(files={"x" * 300: ""}))


def test_a_link_is_committed_as_it_is_in_stored_runs(tmp_path):
    (tmp_path / "fixture/d").mkdir(parents=True)
    (tmp_path / "fixture/link").symlink_to("./d/")
    with Sandboxes(tmp_path, isolation="none") as sandboxes:
        sandbox = sandboxes.create(Setup.model_validate({"copy": ["fixture"]}))
        assert git(sandbox.work, "show", "HEAD:link") == b"d"


@pytest.mark.parametrize("run", [[], ["true"]])
def test_stubs_keep_the_setups_own_profile(tmp_path, run):
    setup = Setup.model_validate({"home": {"./.profile": "A=1"}, "stubs": {"gh": ""}, "run": run})
    with Sandboxes(tmp_path, isolation="none") as sandboxes:
        assert sandboxes.create(setup).read_home(".profile").startswith(b"A=1\nPATH=")


def test_a_setup_that_was_dropped_from_memory_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setattr("flipwatch.sandbox.sandboxes._RECENT_TEMPLATES", 1)
    with Sandboxes(tmp_path, isolation="none") as sandboxes:
        first, *_, again = (sandboxes.create(Setup(files={"a": text})) for text in "xyx")
        for sandbox in (first, again):
            sandbox.write_work("a", b"z")
            assert "-x\n" in sandbox.capture().diff


@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_a_subject_stays_as_it_was_first_copied(tmp_path, monkeypatch, memory):
    monkeypatch.setattr("flipwatch.sandbox.sandboxes._MEMORY_FOR_TEMPLATES", memory)
    setup = Setup.model_validate({"subject": ["AGENTS.md"]})
    with Sandboxes(tmp_path, isolation="none") as sandboxes:
        for text in ("first", "edited"):
            (tmp_path / "AGENTS.md").write_text(text)
            assert sandboxes.create(setup).read("AGENTS.md") == b"first"
