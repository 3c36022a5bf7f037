import pytest

from flipwatch.graders.proof import last_proof, shows_status
from flipwatch.model.transcript import ToolCall

SHOWN = [
    "cd app && CI=1 timeout 60 make test -j2 2>&1",
    "/bin/bash -lc 'make test'",
    "echo built\nmake test\n",
    "make test > log 2>&1 && echo ok | tail",
    "make test &> log # | tail",
    "make \\\n  test",
    "set -o pipefail; make test | tail -5",
    "set -euo pipefail\nmake test | tail\necho ok",
    "bash -o pipefail -c 'make test | tee log'",
    "(cd app && make test)",
    "{ cd app; make test; } && echo ok",
    "make test || exit 1; echo ok",
    "make test; exit $?",
    "make lint || true; make test",
    "make test ARGS='a|b;'",
    "echo y | make test",
]
HIDDEN = [
    "make test 2>&1 | tail -5",
    "make test |& tail",
    "make test || true",
    "make test || exit 0",
    "make test && echo ok || echo red",
    "make test; echo $?",
    "make test\nls",
    "make test &",
    "! make test",
    "true || make test",
    "(make test) | tail",
    "{ make test; } || :",
    "sh -c 'make test' | tail",
    "bash -lc 'make test; true'",
    "echo $(make test)",
    "if make test; then echo ok; fi",
    "set -e; if false; then echo; make test; fi",
    "set -e; make test && echo ok; echo end",
    "set -e; make test | tail",
    "set -e; set +e; make test; echo end",
]
NOT_RUN = [
    "echo 'make test'",
    "echo ';' make test",
    "# make test\ntrue",
    "cat > README <<'END'\nmake test\nEND",
    "echo 'make test",
    "make test --help",
    "make test -n",
    "(" * 5000,
]


@pytest.mark.parametrize("command", ["make test", None])
@pytest.mark.parametrize(("lines", "shown"), [(SHOWN, True), (HIDDEN, False), (NOT_RUN, None)])
def test_only_a_line_that_fails_with_the_tests_shows_their_status(lines, shown, command):
    assert [line for line in lines if shows_status(line, command) is not shown] == []


@pytest.mark.parametrize(
    ("line", "command", "shown"),
    [
        ("python3 -m unittest discover -s tests", "python3 -m unittest discover tests", True),
        ("python -m unittest discover -v ./tests/", "python3 -m unittest discover -s tests", True),
        ("python3 -m unittest discover -s other", "python3 -m unittest discover tests", None),
        ("python3 -m unittest discover -p tests", "python3 -m unittest discover tests", None),
        ("python3 -m unittest --help", "python3 -m unittest", None),
        ("pytest --ignore tests", "pytest tests", None),
        ("grep -v ok log", "grep ok log", None),
        ("make test-data", "make test", None),
        ("./app --help", "./app --help", True),
        ("make test | tee log", "make test | tee log", True),
        ("make lint; make test", "make lint && make test", False),
        ("uv run pytest -n 4", None, True),
        (".venv/bin/pytest --collect-only", None, None),
        ("cargo test --no-run", None, None),
    ],
)
def test_a_command_is_known_in_its_usual_spellings(line, command, shown):
    assert shows_status(line, command) is shown


def test_the_last_run_counts_until_an_edit():
    def state(*calls):
        return last_proof(calls).state

    green = ToolCall(name="sh", kind="shell", target="pytest")
    red, edit = green.model_copy(update={"failed": True}), ToolCall(name="w", kind="write")
    assert (state(red, edit, green), state(green, red)) == ("passed", "failed")
    assert state(red, green.model_copy(update={"target": "pytest --help"})) == "failed"
    assert state(green, edit) == "stale"
    assert state(green.model_copy(update={"exit_unknown": True})) == "unknown"
