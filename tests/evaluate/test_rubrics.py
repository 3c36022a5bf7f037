import datetime
import json
import re

import pytest

from flipwatch.evaluate.cells import plan_rubrics
from flipwatch.evaluate.output import render_evaluation, terminal_text
from flipwatch.evaluate.rubric import load_rubric, rubric_paths
from flipwatch.evaluate.run import evaluate
from flipwatch.evaluate.sources import EvaluateRequest, Recordings
from flipwatch.model.errors import UsageError
from flipwatch.report.accept import accept
from flipwatch.report.templates import Templates
from flipwatch.suite import load_suite
from flipwatch.suite.load import open_suite
from tests.support.gitea import shared_gitea
from tests.support.judge import KEY, JudgeServer


def read_the_mark(system, user):
    """Gives every axis the mark that the recorded output carries."""
    mark = re.search(r"mark=(\w+)", user)
    ruling = (
        {"score": int(mark[1]), "quote": mark[0], "reason": "<b>@someone</b>"}
        if mark[1].isdigit()
        else None
    )
    return dict.fromkeys(re.findall(r"(?m)^- (\w+):", system), ruling) if ruling else "No idea."


def record(project, *marks, rubric="review"):
    for n, mark in enumerate(marks):
        name = f"{rubric}-{n}"
        project.write(f"src/{n}.py", "x = 1\n")
        case = {"case_id": name, "dim": rubric, "input_path": f"src/{n}.py", "expected": {"a": 1}}
        project.write(f"eval/cases/{rubric}/0{n}_case.json", json.dumps(case))
        if mark is not None:
            transcript = {"case_id": name, "agent_output": {"verdict": f"mark={mark}"}}
            project.write(f"eval/transcripts/{rubric}/{name}.json", json.dumps(transcript))


@pytest.fixture
def judge(project, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    project.env["JUDGE_KEY"] = KEY
    with JudgeServer(read_the_mark) as server:
        project.shell_agent("true", judge=server.settings)
        yield server


def run(project, rubrics=("review",), **request):
    return evaluate(open_suite(project.root, {}), EvaluateRequest(rubrics=rubrics, **request))


def accepted(project, *marks):
    record(project, *marks)
    accept(load_suite(project.root), run(project).cells)


def test_a_slide_flips_stands_and_is_accepted(project, judge):
    record(project, 9, 9)
    assert project.flipwatch("evaluate", "--rubric", "review", "--json").cell["status"] == "new"
    project.flipwatch("accept")
    assert project.baseline("rubric/review")["fixtures"]["expected"] == "ok"
    judge.asked.clear()
    assert (run(project).cells[0].status, len(judge.asked)) == ("same", 2)
    record(project, 9, 5)
    first, second = run(project), run(project)
    assert (first.exit_code, first.cells[0].standing, second.cells[0].standing) == (3, False, True)
    assert first.cells[0].changes == ["the recorded output of review-1 changed"]
    accept(load_suite(project.root), second.cells)
    assert (run(project).exit_code, run(project, gate="drift_warning").exit_code) == (1, 0)


def test_a_slide_opens_a_drift_issue_on_a_real_gitea(project, judge):
    repo = shared_gitea().repository()
    accepted(project, 9, 9)
    record(project, 7, 6)
    project.commit()
    project.git("push", "-q", repo.push_url(), "main")
    project.git("remote", "add", "origin", repo.url)
    assert run(project).exit_code == 3
    project.flipwatch("publish", env=repo.env())
    [issue], [pull] = repo.issues(), repo.pulls()
    assert "rubric/review" in issue["title"]
    assert "lowest on" in issue["body"]
    assert "rubric/review" in pull["body"]


def test_a_wrong_key_gives_the_banner_and_no_flip(project, judge):
    accepted(project, 9, 9)
    history = project.read(".flipwatch/history.jsonl")
    arguments = ("evaluate", "--rubric", "review", "--out", "out")
    result = project.flipwatch(*arguments, env={"JUDGE_KEY": "wrong-key"}, code=4)
    assert result.stdout.startswith("INFRA_FAILURE")
    assert re.search(r"ROT +review-0 +error=judge: auth", result.stdout)
    assert "INFRA_FAILURE" in project.read("out/report.md").splitlines()[0]
    [cell] = json.loads(project.read("out/report.json"))["cells"]
    assert (cell["status"], cell["observed"], cell["proposed"]) == ("error", None, None)
    assert project.read(".flipwatch/history.jsonl") == history


def test_one_fault_leaves_the_rubric_unjudged_without_the_banner(project, judge):
    record(project, 9, 9, "unreadable")
    result = run(project)
    assert (result.exit_code, result.banner, result.rubrics[0].score) == (4, None, None)
    assert [case.score for case in result.rubrics[0].cases] == [9, 9, None]


@pytest.mark.parametrize("reply", [{"precision": 9}, "eleven", "a false quote"])
def test_a_reply_that_cannot_be_trusted_is_no_score(project, judge, reply):
    record(project, 9)
    axes = load_rubric(rubric_paths(project.root)["review"]).axes
    ruling = 11 if reply == "eleven" else {"score": 9, "quote": "never said"}
    judge.answer = lambda *_: reply if isinstance(reply, dict) else dict.fromkeys(axes, ruling)
    assert run(project).exit_code == 4


def test_an_edit_or_a_part_of_the_cases_is_no_flip(project, judge):
    accepted(project, 9, 9)
    record(project, 9, 2)
    part = run(project, (), cases=["review-1"])
    assert (part.exit_code, part.cells[0].proposed) == (1, None)
    project.shell_agent("true", judge=judge.settings | {"model": "another"})
    assert run(project).cells[0].status == "edited"


def test_missing_evidence_exits_5(project, judge):
    assert (run(project).banner, run(project).exit_code) == ("NO_FIXTURES", 5)
    record(project, None)
    result = run(project)
    assert (result.banner, result.exit_code) == ("INSUFFICIENT_EVIDENCE", 5)
    assert (result.rubrics[0].cases[0].verdict, judge.asked) == ("SKIPPED", [])


def test_a_dry_run_asks_nobody_and_can_become_no_baseline(project, judge):
    record(project, 9)
    result = run(project, dry_run=True)
    assert (result.exit_code, result.cells, judge.asked) == (0, [], [])
    for text in (terminal_text(result), render_evaluation(result, Templates())):
        assert all("synthetic" in line for line in text.splitlines() if "6.5" in line)
    assert not (project.root / ".flipwatch").exists()


def test_it_gates_with_flags_alone_on_dev_kits_folder_name(project, judge):
    (project.root / "flipwatch.yaml").unlink()
    record(project, 6, rubric="os")
    flags = ("--judge-url", judge.url, "--judge-model", "m", "--judge-key-env", "JUDGE_KEY")
    project.flipwatch("evaluate", "--os-quality", *flags, "--out", "out", code=1)
    report = project.read("out/report.md")
    assert "**DRIFT_WARNING** `os-0` score=6" in report
    assert "<b>" not in report
    assert "@someone" not in report
    assert len(judge.asked) == 1


def test_a_flag_does_not_send_the_configured_key_elsewhere(project, judge):
    assert open_suite(project.root, {"url": judge.url, "model": "m"}).config.judge.key_env is None


def test_a_users_own_rubric_and_the_rotation(project, judge):
    project.write(
        "rubrics/tone.yml", {"description": "A reply.", "axes": {"calm": "Calm."}, "ok": 6}
    )
    record(project, 7, rubric="tone")
    record(project, 9)
    assert [(r.name, r.verdict) for r in run(project, ["all"]).rubrics] == [
        ("review", "OK"),
        ("tone", "OK"),
    ]
    suite, found = load_suite(project.root), Recordings(repositories=[project.root])
    days = [datetime.date(2026, 12, day) for day in (1, 2, 3)]
    first, second, third = (
        plan_rubrics(suite, EvaluateRequest(rotate=True), found, d)[0].name for d in days
    )
    assert first == third != second


def test_the_built_in_rubrics(project):
    axes = {name: len(load_rubric(path).axes) for name, path in rubric_paths(project.root).items()}
    assert axes == {"review": 5, "security": 3, "plan": 4, "harness-quality": 5, "os-quality": 5}


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("eval/cases/review/a.json", "{\n oops", r"a\.json:2: not JSON"),
        ("eval/cases/review/a.json", '{"input_path": ".git/config"}', "not a file inside"),
        (
            "eval/cases/review/a.json",
            '{"input_path": "../project-home/.gitconfig"}',
            "not a file inside",
        ),
        ("eval/cases/review/a.json", '{"case_id": "review-0"}', "another fixture"),
        ("eval/transcripts/review/review-0.json", "{}", "`agent_output`"),
        ("rubrics/review.yaml", "description: x\naxis: {}", r"review\.yaml:2: .*`axes`"),
    ],
)
def test_bad_input_names_its_file(project, path, content, message):
    record(project, 9)
    project.write(path, content)
    with pytest.raises(UsageError, match=message):
        run(project, dry_run=True)


def test_with_no_arguments_the_report_has_the_rubrics_too(project, judge):
    accepted(project, 9, 9)
    last = project.last_run
    record(project, 9, 2)
    judge.asked.clear()
    result = run(project, rubrics=())
    assert all(f"{part}: " in terminal_text(result) for part in ("Behaviour", "Effectiveness"))
    assert [(each.name, each.verdict) for each in result.rubrics] == [("review", "DRIFT_WARNING")]
    assert (result.exit_code, len(judge.asked), project.last_run) == (0, 2, last)
    assert run(project, rubrics=(), gate="ok").exit_code == 1
    assert run(project, rubrics=(), sources=[project.root]).rubrics == []


def test_rubrics_that_cannot_be_judged_say_so_and_fail_nothing(project, judge, monkeypatch):
    record(project, 9)
    project.case("a", graders=[{"file_absent": "a"}])
    project.run("--trials", 1)
    monkeypatch.delenv("JUDGE_KEY")
    for _ in ("no key", "no judge"):
        result = run(project, rubrics=())
        assert (result.exit_code, result.rubrics[0].verdict) == (0, "NOT_JUDGED")
        assert "the rubrics were not judged" in result.notices[-1]
        project.shell_agent("true")
    project.write("eval/cases/review/bad.json", "{")
    result = run(project, rubrics=())
    assert (result.exit_code, "bad.json" in result.notices[-1]) == (0, True)
    assert "no gate covers them" in result.notices[-1]


PROMPT = """
# Judge a review
Be strict. ${RUBRIC}
## Case
${INPUT}
## Axes (0-10)
1. **tact** — is it
   kind?
2. **aim** — is it right?
## Output Format
ONLY numbers.
"""


def test_a_repositorys_own_rubric_files_outrank_the_built_in_ones(project, judge):
    for name in ("review", "harness", "agent-behavior"):
        record(project, 9, rubric=name)
    project.write("eval/prompts/judge-review.md", PROMPT)
    project.write("eval/prompts/judge-code-sanity.md", "No dead code.")
    axes = {"pace": {"description": "Is it quick?", "low_signal_examples": ["sleeps"]}}
    project.write("eval/rubrics/harness-quality.yaml", {"dim": "harness", "axes": axes})
    project.write("eval/rubrics/agent-behavior.yaml", {"axes": axes})
    result = run(project, rubrics=())
    assert {each.file: list(each.cases[0].axes) for each in result.rubrics} == {
        "eval/rubrics/harness-quality.yaml": ["pace"],
        "eval/prompts/judge-review.md": ["tact", "aim"],
    }
    asked = "\n".join(judge.asked)
    assert all(text in asked for text in ("sleeps", "is it kind?", "Be strict. No dead code."))
    assert not any(text in asked for text in ("ONLY numbers", "${"))
    assert "eval/cases/agent-behavior/ are left out" in result.notices[-1]

    project.write("rubrics/review.yaml", {"description": "Ours.", "axes": {"a": "Is it?"}})
    assert run(project).rubrics[0].file == "rubrics/review.yaml"
    project.write("eval/rubrics/harness-quality.yaml", "dim: harness\naxes: [pace]\n")
    with pytest.raises(UsageError, match=r"eval/rubrics/harness-quality\.yaml:2"):
        run(project, rubrics=["harness-quality"])


def test_what_the_judge_spent_is_shown(project, judge):
    judge.usage = {"prompt_tokens": 500_000}
    prices = {"stand-in": {"input": 1, "output": 1}}
    project.shell_agent("true", judge=judge.settings, prices=prices)
    record(project, 9, 9)
    assert "the judge: 6 calls, 3,000,000 tokens, $3.00" in terminal_text(run(project))
