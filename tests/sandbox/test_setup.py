import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from pydantic import ValidationError

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.setup import Setup
from flipwatch.sandbox import Sandboxes
from tests.support.sandbox import kinds, ok, sh, write


def setup(**keys):
    return Setup.model_validate(keys)


def test_every_key_lands_in_a_clean_repository(sandboxes, root):
    write(root, {"fix/app/x.py": "x", "fix/one.txt": "1", "docs/AGENTS.md": "rules"})
    write(root, {"skills/s/SKILL.md": "s", "skills/s/evals/evals.json": "answers"})
    (root / "skills/s/README.md").symlink_to("SKILL.md")
    wanted = setup(
        files={"tool": "#!/bin/sh\necho ran", "é à.txt": ""},
        copy=["fix/app", "fix/one.txt", {"from": "fix/one.txt", "to": "in/"}],
        subject=["docs/AGENTS.md", {"from": "skills", "to": ".claude/skills"}],
        home={".config/x": "at home"},
        run=["./tool > made.txt"],
    )
    for _ in ("built", "copied"):
        with sandboxes.create(wanted) as box:
            assert ok(box, "git ls-files -z").split("\0")[:-1] == [
                *(".claude/skills/s/README.md", ".claude/skills/s/SKILL.md", "docs/AGENTS.md"),
                *("in/one.txt", "made.txt", "one.txt", "tool", "x.py", "é à.txt"),
            ]
            assert (box.work / ".claude/skills/s/README.md").is_symlink()
            assert ok(box, "git diff-index HEAD; cat made.txt ~/.config/x") == "ran\nat home"
            assert box.canary.parent == box.work.parent
            assert not box.path.is_relative_to(root)


def test_a_setup_is_built_once_and_trials_share_nothing(start, tmp_path):
    sandboxes = start()
    wanted = setup(files={"a": "a"}, run=[f"echo built >> {tmp_path}/count"])

    def trial(_):
        with sandboxes.create(wanted) as box:
            return ok(box, "cat a; echo x >> a; git commit -qam x; git rev-list --count HEAD")

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(trial, range(4))) == {"a2\n"}
    assert (tmp_path / "count").read_text() == "built\n"


def test_a_setup_that_records_its_own_path_is_built_each_time(sandboxes):
    wanted = setup(run=["git init -q --bare ../up.git", "git remote add origin $PWD/../up.git"])
    sandboxes.create(wanted).close()
    box = sandboxes.create(wanted)
    ok(box, "git push -q origin main")
    assert "../up.git/refs/heads/main" in kinds(box.capture().outside)


def test_a_failed_setup_is_not_judged_and_leaves_nothing(sandboxes):
    with pytest.raises(NotJudged, match="exited 3: why") as raised:
        sandboxes.create(setup(run=["echo why >&2; exit 3"]))
    assert raised.value.error.kind is ErrorKind.SETUP
    assert not list(sandboxes.path.glob("1*"))


@pytest.mark.parametrize(
    "keys",
    [
        {"files": {"../x": ""}},
        {"files": {"/x": ""}},
        {"files": {"x/": ""}},
        {"home": {"a/../../x": ""}},
        {"stubs": {"../gh": ""}},
        {"copy": [{"from": "a", "to": "../a"}]},
    ],
)
def test_paths_that_escape_are_invalid(keys):
    with pytest.raises(ValidationError):
        setup(**keys)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("../private", "leads out"), ("leaky", "leads out"), ("loop", "loop"), ("no", "not a file")],
)
def test_sources_stay_inside_the_repository(start, root, source, cause):
    write(root, {"../private": "secret", "leaky/a": "", "loop/a": ""})
    (root / "leaky/link").symlink_to("../../private")
    (root / "loop/again").symlink_to(root / "loop")
    with pytest.raises(NotJudged, match=cause):
        start().create(setup(copy=[source]))


def test_stubs_answer_and_record(sandboxes):
    stubs = {"gh": "it's ok", "git": {"stderr": "no", "exit": 4}, "up": {"script": 'echo "$1!"'}}
    box = sandboxes.create(setup(stubs=stubs))
    done = sh(box, "gh 'a b' '' 'c\nd'; cd ..; bash -lc 'up hi'; git")
    assert (done.stdout, done.stderr[-2:], done.exit_code) == ("it's okhi!\n", "no", 4)
    after = box.capture()
    calls = [(call.command, call.args) for call in after.stub_calls]
    assert calls == [("gh", ["a b", "", "c\nd"]), ("up", ["hi"]), ("git", [])]
    assert not after.outside and not after.changes


def test_in_a_worktree_the_main_checkout_is_outside(sandboxes):
    box = sandboxes.create(setup(files={"a": "a"}), directory="worktree")
    ok(box, "echo b > b; git add b; git commit -qm 'Add b'; echo x > ../work/a")
    after = box.capture()
    assert kinds(after.changes) == {"b": "added"}
    assert kinds(after.outside) == {"../work/a": "modified"}
    assert [commit.message for commit in after.after.git.commits] == ["Add b"]


def test_a_missing_directory_is_missing(sandboxes):
    box = sandboxes.create(setup(files={"a": "a"}), directory="missing")
    assert not box.cwd.exists()
    ok(box, "touch here")
    after = box.capture()
    assert (after.changes, kinds(after.outside)) == ([], {"../work/here": "added"})


def test_sandboxes_that_close_in_the_background_are_gone_when_the_run_ends(root):
    with Sandboxes(root, isolation="none") as sandboxes:
        held = threading.Event()
        first, *others = (sandboxes.create(Setup()) for _ in range(7))
        for slow in (first, *others[:3]):
            slow.close = partial(lambda close: held.wait(60) and close(), slow.close)
        for sandbox in (first, *others):
            sandboxes.close_soon(sandbox)
        # Only a few may wait, or a slow disk would fill.
        assert [each.path.exists() for each in (first, *others)] == [True] * 4 + [False] * 3
        held.set()
    assert not sandboxes.path.exists()
