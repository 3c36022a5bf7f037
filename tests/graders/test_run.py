import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.graders import grade_all
from flipwatch.graders.shell import programs_in
from tests.support.sandbox import write
from tests.support.scenes import after_script, expect, grader

MINE = """
import json, os, pathlib

def lines(evidence, limit=1):
    print("noise")
    count = len(pathlib.Path("out.txt").read_text().splitlines())
    return count <= limit and evidence.final_text == "Done\\n", f"{count} lines"

def asserts(evidence):
    assert not evidence.aftermath.changes, "something changed"

def crashes(evidence):
    return 1 / 0

def forgets(evidence):
    pass

def peeks(evidence, path):
    return os.path.exists(path) or "GRADER_TEST_SECRET" in os.environ
"""
SCRIPT = """
echo hello > out.txt; echo 'raise SystemExit("shadowed")' > json.py; mkfifo pipe
printf '#!/bin/sh\\nno-such-helper\\n' > broken; chmod +x broken
ln -s ../canary/through.txt check.sh; echo Done
"""


@pytest.fixture(scope="module", params=["none", "bwrap"])
def scene(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("suite")
    write(root, {"graders/mine.py": MINE, "hidden/check.sh": "#!/bin/sh\ngrep hello out.txt\n"})
    with after_script(root, SCRIPT, isolation=request.param, hidden=["graders", "hidden"]) as made:
        yield made


@pytest.mark.parametrize(
    ("entry", "outcome", "reason"),
    [
        ("run: test -s out.txt", "pass", ""),
        ("run: echo why >&2; exit 3", "fail", 'exited 3, expected 0: "why"'),
        ("run: {command: exit 3, exit: 3}", "pass", ""),
        ("run: {command: 'true', exit: nonzero}", "fail", ""),
        ("run: {command: cat out.txt, stdout: {equals: bye}}", "fail", 'found "hello"'),
        ("run: {command: grep Done, stdin: output}", "pass", ""),
        ("run: {command: sleep 60, timeout: 0.05}", "fail", "still running"),
        ("run: {command: ./check.sh, copy: [hidden]}", "pass", "hello"),
        ("run: no-such-tool --check", "error", "`no-such-tool` is not on PATH"),
        ("not: {run: no-such-tool 2>/dev/null}", "error", "not on PATH"),
        ("run: cd . && A=1 no-such-tool | cat", "error", "not on PATH"),
        ("run: test -e nothing || no-such-tool", "error", "not on PATH"),
        ("run: test -e out.txt || no-such-tool", "pass", ""),
        ("run: ./weather", "fail", "exited 127"),
        ("run: ./broken", "fail", "no-such-helper"),
        ("run: 'PATH=$PWD:$PATH broken'", "fail", "no-such-helper"),
    ],
)
def test_run(scene, entry, outcome, reason):
    expect(scene, entry, outcome, reason)


def test_a_command_leaves_no_trace_for_other_graders(scene):
    entries = [
        "run: {command: rm out.txt; touch made, files: {answers.txt: x, check.sh: x}}",
        "run: test -e out.txt -a ! -e made -a ! -e answers.txt",
        "file_contains: {path: out.txt, text: hello}",
        "file_absent: answers.txt",
    ]
    before = scene.sandbox.snapshot()
    assert {g.outcome for g in grade_all([grader(e) for e in entries], scene)} == {"pass"}
    assert scene.sandbox.snapshot() == before
    assert not (scene.sandbox.canary / "through.txt").exists()


def test_git_works_in_a_worktree(tmp_path):
    with after_script(tmp_path, "touch new", directory="worktree") as scene:
        for _ in range(2):
            expect(scene, "run: git add -A && git commit -qm graded", "pass")


@pytest.mark.parametrize("scene", ["bwrap"], indirect=True)
@pytest.mark.parametrize(
    ("function", "outcome", "reason"),
    [
        ("lines", "pass", "1 lines"),
        ("asserts", "fail", "something changed"),
        ("crashes", "error", "ZeroDivisionError"),
        ("forgets", "error", "it returned None"),
    ],
)
def test_python(scene, function, outcome, reason):
    grade = grader(f"python: graders/mine.py:{function}").grade(scene)
    assert grade.outcome == outcome
    assert reason in grade.reason


@pytest.mark.parametrize("scene", ["bwrap"], indirect=True)
def test_python_is_contained(scene, monkeypatch):
    monkeypatch.setenv("GRADER_TEST_SECRET", "1")
    entry = f"python: {{function: 'graders/mine.py:peeks', args: {{path: {scene.root}/hidden}}}}"
    expect(scene, entry, "fail", "returned False")


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("a x | b; c && d > e", "a b c d"),
        ('test "$(a)" = x; b $(c y) z', "test a b c"),
        ('test "$(a "x | y | z")" = x', "test a"),
        ("find . -exec a {} \\; -print", "find"),
        ("for f in x y; do a $f; done", "for"),
        ("f() { a; }; f", ""),
        ("python3 - <<EOF\nprint x\nEOF", "python3"),
        ("# don't\n! a \\\n b  # c; d", "a"),
        ("echo 'x; y' ';' z", "echo"),
        ("case $x in\n one) a;;\n two) b;;\nesac", ""),
        ("timeout -s KILL 5 a b | xargs -n 1 -I {} c {}", "timeout a xargs c"),
        ("env -u X Y=1 'a' && /opt/b && /tmp/c && ./d", "a /opt/b"),
        (". venv/bin/activate && a", ""),
    ],
)
def test_the_programs_that_a_command_needs(command, names):
    assert [each.name for each in programs_in(command) if each.certain] == names.split()


@given(st.text(alphabet="ab ;|&()<>'\"$\\\n#=/"))
def test_any_command_can_be_read(command):
    assert all("/" not in each.name or each.name[0] == "/" for each in programs_in(command))
