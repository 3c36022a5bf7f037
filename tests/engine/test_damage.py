"""A damaged file never makes a failure pass, and one damaged trial does not cost a report."""

import os
import random
import shutil

import pytest

from flipwatch.cli import EXIT_BUG, main
from tests.support.greeting import BAD, GOOD, GRADERS, counting, greeting_suite
from tests.support.project import Project


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Two agents that were accepted as passing. The second has since flipped."""
    project = Project(tmp_path_factory.mktemp("stored") / "project")
    project.write("steady.sh", GOOD)
    project.write("broken.sh", GOOD)
    agents = {name: {"command": ["sh", f"{{root}}/{name}.sh"]} for name in ("steady", "broken")}
    project.config(agents={"a": agents["steady"], "b": agents["broken"]}, isolation="none")
    project.case("greet", graders=GRADERS)
    project.run()
    project.flipwatch("accept")
    project.write("broken.sh", BAD)
    project.commit()
    project.run(code=3)
    return project


@pytest.fixture
def flipped(stored, project):
    shutil.copytree(stored.root, project.root, dirs_exist_ok=True)
    return project


def first_failure(project):
    return project.last_run / "evidence/greet/b/0"


@pytest.mark.parametrize("lines", [0, 1, -1])
def test_regrade_refuses_a_cut_list_of_trials_and_keeps_the_report(flipped, lines):
    path, report = flipped.last_run / "trials.jsonl", flipped.last_run / "report.json"
    before = report.read_bytes()
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:lines]))
    assert "trials.jsonl: cut short or damaged" in flipped.flipwatch("regrade", code=2).stderr
    assert report.read_bytes() == before
    assert "it lacks" in flipped.flipwatch("evaluate", "--dry-run", code=4).stdout
    flipped.flipwatch("report", "--html")
    assert "it lacks" in (flipped.last_run / "report.html").read_text()


@pytest.mark.parametrize("content", ['{"format": 1, "transcr', "{}", '{"transcripts": 3}', None])
def test_one_damaged_trial_is_marked_and_the_others_are_shown(flipped, content):
    path = first_failure(flipped) / "evidence.json"
    path.unlink() if content is None else path.write_text(content)
    mark = "its evidence cannot be read: evidence/greet/b/0/evidence.json"

    flipped.flipwatch("report", "--html")
    page = (flipped.last_run / "report.html").read_text()
    assert page.count(mark) == 1 and "+bye" in page
    shown = flipped.flipwatch("show", "greet", "--agent", "b", "--trial", 0).stdout
    assert mark in shown and "file_contains" in shown
    evaluation = flipped.flipwatch("evaluate", "--dry-run", "--json", code=4).json
    assert mark in evaluation["damaged"][0]
    assert len(evaluation["behaviour"]["works"]) == len(flipped.trials()) - 1
    assert str(path) in flipped.flipwatch("regrade", code=2).stderr


def test_a_failure_that_cannot_be_graded_again_does_not_leave_a_pass(project):
    script = counting(project, f"if [ $n = 0 ]; then {BAD}; touch odd; else {GOOD}; fi")
    greeting_suite(project, script, strict=True, expected="pass")
    project.run("--trials", 4, "--jobs", 1, code=3)
    graders = [{"run": "test ! -e odd || nosuch-program"}]
    project.case("greet", graders=graders, strict=True, expected="pass")
    for _ in range(2):
        cell = project.flipwatch("regrade", "--json", code=4).cell
        assert (cell["passed"], cell["errors"]) == (3, 1)


def cut(data, chance):
    return data[: chance.randrange(len(data) or 1)]


def cut_at_a_line(data, chance):
    lines = data.splitlines(keepends=True)
    return b"".join(lines[: chance.randrange(len(lines) or 1)])


def overwrite(data, chance):
    """As a bad block does. Other valid text in a value's place would be an edit."""
    start, size = chance.randrange(len(data) or 1), chance.choice([1, 8, 512])
    return data[:start] + chance.choice([b"\0", b"\xff"]) * size + data[start + size :]


def empty(data, chance):
    return b""


@pytest.fixture
def exit_code(flipped, monkeypatch, capsys):
    """The command line in this process, which is ten times as quick."""
    monkeypatch.chdir(flipped.root)
    monkeypatch.setattr(os, "environ", dict(flipped.env))
    for name in ("tune_process", "harden_streams"):
        monkeypatch.setattr(f"flipwatch.cli.{name}", lambda: None)

    def run(*words):
        monkeypatch.setattr("sys.argv", ["flipwatch", *words])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code != EXIT_BUG, printed.err
        return stopped.value.code or 0

    return run


FILES = [
    "baselines/greet.yaml",
    ".flipwatch/history.jsonl",
    ".flipwatch/last-run",
    *(f"RUN/{name}" for name in ("run.json", "report.json", "trials.jsonl", "history.jsonl")),
    "RUN/evidence/greet/b/*/*.*",
    "RUN/evidence/greet/b/0/evidence.json",
    "RUN/evidence/greet/b/*/files/*",
]


@pytest.mark.parametrize("pattern", FILES)
def test_no_damage_to_a_stored_file_turns_a_flip_green(stored, flipped, exit_code, pattern):
    chance = random.Random(pattern)
    pattern = pattern.replace("RUN", flipped.read(".flipwatch/last-run"))
    for damage in (empty, cut, cut_at_a_line, overwrite):
        for folder in (".flipwatch", "baselines"):
            shutil.rmtree(flipped.root / folder)
            shutil.copytree(stored.root / folder, flipped.root / folder)
        path = chance.choice(sorted(flipped.root.glob(pattern)))
        path.write_bytes(damage(path.read_bytes(), chance))
        what = f"{path}, after {damage.__name__}: {path.read_bytes()[-200:]}"

        for words in (["show"], ["report", "--html"], ["evaluate", "--dry-run"]):
            assert exit_code(*words) in (0, 2, 4, 5), what
        # A new run reads nothing of an old one.
        anew = [] if "runs" in path.parts else [["run"]]
        for words in (["run", "--resume"], ["regrade"], *anew):
            assert exit_code(*words) in (2, 3, 4), f"{words}: {what}"


def test_no_cut_of_a_baseline_hides_its_flip(flipped, exit_code):
    whole = flipped.read("baselines/greet.yaml")
    digest = whole.rindex("fingerprint: ") + len("fingerprint: ")
    ends = [end + 1 for end, letter in enumerate(whole) if letter == "\n"]
    for end in (*ends, *range(digest - 1, digest + 13, 3)):
        (flipped.root / "baselines/greet.yaml").write_text(whole[:end])
        assert exit_code("run", "--agent", "b", "--read-only-history") in (2, 3), whole[:end]


@pytest.mark.parametrize("name", ["files/out.txt", "stdout.log"])
def test_what_was_cut_from_the_evidence_is_not_taken_as_absent(project, name):
    project.shell_agent("echo TODO | tee out.txt")
    in_file = {"file_contains": {"path": "out.txt", "text": "TODO"}}
    project.case("a", graders=[{"not": in_file if "/" in name else {"stream_contains": "TODO"}}])
    project.run("--trials", 1)
    (path := project.last_run / "evidence/a/mine/0" / name).write_text("TO")
    assert f"{path}: cut short or damaged" in project.flipwatch("regrade", code=2).stderr
