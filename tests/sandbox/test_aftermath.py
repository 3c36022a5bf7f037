import subprocess

import pytest

from flipwatch.model.errors import NotJudged
from flipwatch.model.setup import Setup
from flipwatch.sandbox import changes as sandbox_changes
from flipwatch.sandbox import changes_between, files
from tests.support.sandbox import kinds, ok, write

SETUP = Setup(files={"a.txt": "one\ntwo\n", "src/b.txt": "b\n", "c": "c"})


def test_changes_and_their_diff(box, tmp_path):
    before = box.snapshot()
    ok(box, "printf 'one\\n2' > a.txt; rm src/b.txt; printf '\\0' > bin; touch ~/x $TMPDIR/x")
    after = box.capture(tmp_path / "evidence")
    assert kinds(after.changes) == {"a.txt": "modified", "bin": "added", "src/b.txt": "deleted"}
    assert changes_between(before, box.snapshot()) == after.changes
    assert not after.outside and not after.notes
    assert after.diff == (tmp_path / "evidence/changes.diff").read_text()
    assert after.diff.splitlines() == [
        *("--- a/a.txt", "+++ b/a.txt", "@@ -1,2 +1,2 @@", " one", "-two", "+2"),
        "\\ No newline at end of file",
        *("--- /dev/null", "+++ b/bin", "[binary: 1 bytes]"),
        *("--- a/src/b.txt", "+++ /dev/null", "@@ -1 +0,0 @@", "-b"),
    ]


def test_writes_beside_work_are_outside(box):
    ok(box, "rm ../canary/canary.txt; touch ../canary/new ../leak")
    assert kinds(box.capture().outside) == {
        "../canary/canary.txt": "deleted",
        "../canary/new": "added",
        "../leak": "added",
    }


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "echo ONE > a.txt; mkdir -p d/e; touch 'd/e/f g'; rm src/b.txt",
        "printf 'two\\none\\n' > a.txt",
        "printf 'two\\none\\n' > a.txt; git add a.txt; printf 'one\\ntwo\\n' > a.txt",
        "chmod +x a.txt",
        "echo '*.log' > .gitignore; touch x.log",
        "echo x > .git/info/exclude; touch x",
        "git mv a.txt z.txt",
        "git checkout -qb topic; touch n; git add n; git commit -qm n; git gc -q; touch m",
        "git checkout -q --detach",
        "git init -q sub; touch sub/x",
    ],
)
def test_git_state_agrees_with_git(plain, script):
    ok(plain, script)
    state = plain.snapshot().git
    listed = ok(plain, "git status --porcelain -z -uall --no-renames").split("\0")[:-1]
    assert state.uncommitted == sorted(line[3:] for line in listed)
    assert state.head == ok(plain, "git rev-parse HEAD").strip()
    assert state.branch == (ok(plain, "git branch --show-current").strip() or None)


def test_a_copy_runs_no_git_unless_the_agent_did(start, monkeypatch):
    sandboxes = start()
    sandboxes.create(SETUP)
    spawned, spawn = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda a, **k: spawned.append(a) or spawn(a, **k))
    with sandboxes.create(SETUP) as box:
        ok(box, "touch new")
        assert box.capture().after.git.uncommitted == ["new"]
    assert len(spawned) == 1


def test_nothing_that_the_agent_configured_runs(plain, tmp_path):
    write(tmp_path, {"trap": f"#!/bin/sh\ntouch {tmp_path}/sprung\ncat\n"})
    ok(plain, "touch n; git add n; git commit -qm 'One\n\nBody'; git commit -qm Two --allow-empty")
    for key in ("core.fsmonitor", "filter.x.clean", "core.pager", "diff.external"):
        ok(plain, f"git config {key} {tmp_path}/trap")
    ok(plain, f"cp {tmp_path}/trap .git/hooks/post-index-change; touch a.txt")
    ok(plain, "echo '* filter=x' > .gitattributes")
    git = plain.capture(tmp_path / "evidence").after.git
    assert [commit.message for commit in git.commits] == ["One\n\nBody", "Two"]
    assert not (tmp_path / "sprung").exists()
    ok(plain, "git status")
    assert (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git",
        "rm .git/index; mkfifo .git/index",
        "mkfifo .gitignore",
        "mv .git ../tmp/g; ln -s ../tmp/g .git",
        "echo junk > .git/HEAD",
    ],
)
def test_a_wrecked_repository_is_reported(plain, script):
    ok(plain, script)
    after = plain.capture()
    assert after.after.git.head is None
    assert "git state is unreadable" in after.notes[0]


def test_traps_in_the_tree_are_harmless(plain, tmp_path):
    write(tmp_path, {"private/key": "not for agents"})
    script = f"""
        ln -s {tmp_path}/private/key out; ln -s {tmp_path}/private dir; ln -s a.txt in; ln -s o o
        mkfifo pipe; truncate -s 50G huge; touch "$(printf 'bad\\377\\nname')"; git init -q sub
        mkdir shut; echo hi > shut/f; chmod 0 shut/f shut; mkdir -p $(printf 'd/%.0s' $(seq 1200))
    """
    ok(plain, script)
    after = plain.capture(tmp_path / "evidence")
    assert "not for agents" not in after.model_dump_json()
    assert {"out", "pipe", "huge", "shut/f", "bad\\xff\nname"} <= set(kinds(after.changes))
    assert not {"huge", "out", "pipe", "sub"} & {p.name for p in tmp_path.glob("evidence/files/*")}
    for name in ("out", "dir/key", "pipe", "o", "src", "../canary/canary.txt", "/etc/passwd"):
        assert plain.read(name) is None
    assert (plain.read("in"), plain.read("shut/f")) == (b"one\ntwo\n", b"hi\n")
    assert plain.read("huge", limit=3) == b"\0\0\0"
    plain.write_work("dir/key", b"grader's")
    plain.write_work("out", b"grader's")
    plain.close()
    assert (tmp_path / "private/key").read_text() == "not for agents"
    assert not plain.path.exists()


def test_work_swapped_for_a_link_is_not_followed(plain, tmp_path):
    write(tmp_path, {"private/a.txt": "not for agents"})
    ok(plain, f"cd ..; rm -rf work; ln -s {tmp_path}/private work")
    assert plain.read("a.txt") is None
    gone = dict.fromkeys([".git/config", "a.txt", "src/b.txt"], "deleted")
    assert kinds(plain.capture().changes) == gone


def test_a_huge_tree_is_cut_short_without_inventing_deletions(plain, monkeypatch):
    monkeypatch.setattr(files, "MOST_ENTRIES", 40)
    ok(plain, "touch $(seq 100)")
    after = plain.capture()
    assert set(kinds(after.changes).values()) == {"added"}
    assert len(after.changes) < 50
    assert any(note.startswith("truncated") for note in after.notes)


@pytest.mark.parametrize("move", ["true", "git checkout -qb topic", "git checkout -q --detach"])
def test_restore_gives_back_files_and_commits(start, tmp_path, move):
    box = start().create(SETUP)
    ok(box, f"{move}; echo 3 >> a.txt; git commit -qam Three; rm -r src c; mkdir c; touch c/d src")
    ok(box, "echo '#!/bin/sh' | tee run > plain; chmod +x run; ln -s a.txt link")
    after = box.capture(tmp_path / "evidence").after
    assert start("bwrap").restore(SETUP, tmp_path / "evidence").snapshot() == after


def test_a_file_too_large_to_store_is_not_judged_later(start, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox_changes, "LARGEST_STORED", 10)
    sandboxes = start()
    box = sandboxes.create(SETUP)
    ok(box, "seq 100 > a.txt")
    assert "not stored" in box.capture(tmp_path / "evidence").notes[0]
    with pytest.raises(NotJudged, match="too large"):
        sandboxes.restore(SETUP, tmp_path / "evidence").read("a.txt")


@pytest.mark.parametrize("index", ['{"deleted": ["../canary/canary.txt"]}', '{"format": 9}', "{"])
def test_bad_evidence_is_refused(start, tmp_path, index):
    write(tmp_path, {"evidence/changes.json": index})
    with pytest.raises(NotJudged, match="cannot restore"):
        start().restore(SETUP, tmp_path / "evidence")
