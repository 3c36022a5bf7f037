import json
import re

from tests.support.judge import KEY, JudgeServer

HELLO = {"id": 1, "prompt": "Greet", "expectations": ["contains 'AHOY'", "contains 'Greet'"]}
JUDGED = {"id": 1, "prompt": "Greet", "expectations": ["Talks like a sailor"]}


def means(result):
    figures = result.json["run_summary"]
    return {arm: (figures[arm]["pass_rate"] or {}).get("mean") for arm in list(figures)[:-1]}


def sailor(_system, user):
    holds = "AHOY" in user
    return {"verdicts": [{"id": 1, "holds": holds, "quote": "AHOY" * holds, "absent": not holds}]}


def test_a_run_writes_a_workspace_that_reads_back_the_same(shop):
    shop.skill(HELLO, {"id": "idle", "prompt": "Rest"})
    shop.shell_agent("mkdir a; echo hi > a/b.txt; echo $1; cat .claude/skills/greet/SKILL.md; true")
    result = shop.evaluate("--min-delta", "0.6", trials=2, code=1)
    assert means(result) == {"with_skill": 1, "without_skill": 0.5}
    assert result.json["comparison"]["pairs"] == 2
    assert [each["eval_id"] for each in result.json["skipped"]] == ["idle"]
    assert [flag["check"] for flag in result.json["flags"]] == ["contains 'Greet'"]

    iteration = shop.workspace / "iteration-1"
    run = iteration / "eval-1/without_skill/run-2"
    grading = json.loads((run / "grading.json").read_text())
    assert grading["summary"] == {"passed": 1, "failed": 1, "total": 2, "pass_rate": 0.5}
    assert set(grading["expectations"][0]) == {"text", "passed", "evidence"}
    assert json.loads((run / "eval_metadata.json").read_text())["prompt"] == "Greet"
    assert "total_tokens" not in json.loads((run / "timing.json").read_text())
    outputs = {each.name: each.read_text() for each in (run / "outputs").iterdir()}
    assert outputs == {"response.md": "Greet", "a__b.txt": "hi\n"}
    stored = json.loads((iteration / "benchmark.json").read_text())
    again = shop.flipwatch("skill", shop.workspace, "--json").json
    for key in ("metadata", "runs", "run_summary", "comparison"):
        assert stored[key] == again[key] == result.json[key]
    assert "AHOY" in shop.flipwatch("show", "--variant", "with_skill").stdout
    assert not (shop.root / ".flipwatch/history.jsonl").exists()


def test_no_arm_can_find_the_answers_and_only_one_the_skill(shop):
    shop.skill(HELLO | {"files": ["evals/in.txt", {"path": "inline.txt", "content": "inline"}]})
    shop.write("skills/greet/evals/in.txt", "the input")
    for copy in (".claude/skills/greet", "skills/greet-workspace/old", "../project-home/.agents"):
        shop.write(f"{copy}/SKILL.md", "Say AHOY.")
    look = f"grep -rlE 'AH[O]Y|expect[a]tions' . $HOME {shop.root} {shop.env['HOME']}"
    shop.shell_agent(f"cat in.txt inline.txt; echo; {look}; true", isolation="bwrap")
    shop.evaluate()
    seen = {
        arm: (shop.workspace / f"iteration-1/eval-1/{arm}/run-1/outputs/response.md").read_text()
        for arm in ("with_skill", "without_skill")
    }
    assert seen["without_skill"] == "the inputinline"
    installed = [f"./{folder}/skills/greet/SKILL.md" for folder in (".agents", ".claude")]
    assert sorted(seen["with_skill"].split("\n")[1:]) == installed


def test_an_older_ref_is_the_control_and_the_checkout_is_left_alone(shop):
    shop.skill(HELLO)
    shop.parrot()
    shop.commit()
    shop.skill(HELLO, text="Say hello.")
    result = shop.evaluate("--against", "HEAD")
    assert means(result) == {"with_skill": 0.5, "old_skill": 1}
    assert result.json["run_summary"]["delta"]["pass_rate"] == "-0.50"
    assert shop.git("status", "--porcelain", "-uno") == "M skills/greet/SKILL.md"
    assert "`nope` is no git ref" in shop.evaluate("--against", "nope", code=2).stderr
    assert len(list((shop.root / ".flipwatch/runs").iterdir())) == 1


def test_the_judge_is_blind_and_its_faults_score_nothing_until_regraded(shop):
    shop.skill(JUDGED)
    env = {"JUDGE_KEY": KEY}
    with JudgeServer(lambda *asked: sailor(*asked) if "AHOY" in asked[1] else "eh?") as judge:
        shop.parrot(judge=judge.settings)
        broken = shop.evaluate("--min-delta", "0.5", env=env, code=4)
        assert means(broken) == {"with_skill": 1, "without_skill": None}
        assert broken.json["run_summary"]["delta"]["pass_rate"] is None
        assert not list(shop.workspace.glob("*/*/without_skill/*/grading.json"))
        shop.flipwatch("skill", shop.workspace, code=4)

        judge.answer = sailor
        shop.write("agent.sh", "exit 1")
        fixed = shop.evaluate("--regrade", broken.json["metadata"]["run"], env=env)
    assert means(fixed) == {"with_skill": 1, "without_skill": 0}
    assert [each.name for each in shop.workspace.iterdir()] == ["iteration-1"]
    assert not re.search("with(out)?_skill", "".join(judge.asked))


def test_a_timeout_passes_no_check_and_a_crash_is_not_judged(shop):
    shop.skill({"prompt": "Greet", "expectations": ["does not contain 'x'"]})
    shop.shell_agent("test -d .agents || exit 7; sleep 60")
    result = shop.evaluate("--timeout", "2", code=4)
    assert means(result) == {"with_skill": 0, "without_skill": None}
    assert "exited 7" in result.json["not_judged"][0]["cause"]


def test_nothing_to_grade_is_never_a_pass(shop):
    shop.skill({"prompt": "Greet", "expected_output": "A greeting"})
    result = shop.flipwatch("skill", "skills/greet", "--min-pass-rate", "0", code=5)
    assert "eval 1: it has nothing to grade, since `expected_output` is a" in result.stdout


def test_bad_input_is_refused_before_anything_runs(shop):
    shop.skill(HELLO | {"files": ["gone.csv", "evals"]}, JUDGED | {"id": 2})
    shop.parrot()
    assert "needs a judge" in shop.evaluate("--eval", "2", code=2).stderr
    assert "no eval matches `3`" in shop.evaluate("--eval", "3", code=2).stderr
    missing, leaking = shop.evaluate("--eval", "1", code=2).stderr.splitlines()
    assert missing.startswith("skills/greet/evals/evals.json:12: the input `gone.csv` does not")
    assert "would show the agent its checks" in leaking
    assert not shop.workspace.exists()


TRIGGERED = """
    case "$1" in
      *load*) echo '{"type": "tool", "kind": "skill", "target": "greet"}';;
      *late*) echo '{"type": "tool", "kind": "shell", "target": "ls"}'
              echo '{"type": "tool", "kind": "read", "target": ".agents/skills/greet/SKILL.md"}';;
      *other*) echo '{"type": "tool", "kind": "skill", "target": "greeter"}';;
      *down*) exit 1;;
    esac
    echo '{"type": "turn", "text": "I used the skill greet."}'
"""


def test_triggers_are_counted_from_tool_events_and_errors_from_neither_side(shop):
    shop.skill()
    shop.write("agent.sh", TRIGGERED)
    mine = {"command": ["sh", "{root}/agent.sh", "{prompt}"], "events": "jsonl"}
    shop.config(agents={"mine": mine}, isolation="none")
    wanted = {"load": True, "late": True, "brag": True, "other": True, "load too": False}
    queries = [{"query": q, "should_trigger": w} for q, w in (wanted | {"down": False}).items()]
    path = shop.write_json("skills/greet-workspace/trigger-eval.json", queries)
    result = shop.flipwatch("skill", path, "--trials", "1", "--json", code=4).json
    assert [each["pass"] for each in result["results"]] == [True, True, False, False, False, None]
    assert [each["first_call"] for each in result["results"][:2]] == [1, 0]
    counts = {"total": 6, "passed": 2, "failed": 3, "not_judged": 1}
    assert result["summary"] == counts | {"precision": 0.6667, "recall": 0.5}
    gated = ("--trials", "1", "--eval", "1,3", "--min-pass-rate", "0.6")
    assert "recall 0.50" in shop.flipwatch("skill", path, *gated, code=1).stdout
    halved = ("--trials", "2", "--eval", "1", "--budget", "1trial", "--json")
    [query] = shop.flipwatch("skill", path, *halved, code=4).json["results"]
    assert (query["triggers"], query["pass"]) == (1, None)
    shop.parrot()
    assert "reports no tool calls" in shop.flipwatch("skill", path, code=2).stderr


def test_a_budget_that_cuts_the_comparison_short_earns_no_verdict(shop):
    shop.skill(HELLO, HELLO | {"id": 2})
    shop.parrot()
    cut = shop.evaluate("--budget", "2trials", "--min-pass-rate", "0.5", code=4).json
    assert [run["eval_id"] for run in cut["runs"]] == [1, 1] and not cut["skipped"]
    assert "the budget of 2 trials" in cut["not_judged"][0]["cause"]
    assert "is unknown" in cut["gate_failures"][0]
    regraded = shop.evaluate("--regrade", cut["metadata"]["run"], code=4).json
    for result in (cut, regraded, shop.flipwatch("skill", shop.workspace, "--json", code=4).json):
        assert result["cut_short"] and result["comparison"] is None
        assert result["run_summary"]["delta"]["pass_rate"] is None
    assert shop.evaluate("--budget", "4trials").json["comparison"]["pairs"] == 2
    assert "is for new runs" in shop.evaluate("--budget", "1usd", "--regrade", "x", code=2).stderr


def test_a_dry_run_counts_both_arms_and_leaves_nothing(shop):
    shop.skill(HELLO, HELLO | {"id": 2})
    shop.parrot()
    before = sorted(shop.root.rglob("*"))
    assert shop.evaluate("--dry-run", trials=3).json["trials"] == 12
    assert sorted(shop.root.rglob("*")) == before


def test_an_eval_gets_its_variables_its_folder_and_inputs_named_from_the_root(shop):
    checks = ["contains 'my-app a=b'", "contains 'token: yes'", "contains 'the input'"]
    inputs = ["skills/greet/evals/in.txt"]
    shop.skill(HELLO | {"expectations": checks, "project_folder": "my-app", "files": inputs})
    shop.write(inputs[0], "the input")
    shop.shell_agent('echo "${PWD##*/} $MODE token: ${TOKEN:+yes} $TOKEN"; cat in.txt')
    shop.commit()
    flags, secret = ("--env", "MODE=a=b", "--pass-env", "TOKEN"), "horse-battery-staple"
    result = shop.evaluate(*flags, env={"TOKEN": secret})
    assert means(result) == {"with_skill": 1, "without_skill": 1}
    assert not [
        f for f in shop.root.rglob("*") if f.is_file() and secret.encode() in f.read_bytes()
    ]
    assert "`TOKEN` is not set" in shop.evaluate(*flags, code=2).stderr
    assert secret not in shop.evaluate("--env", secret, code=2).stderr
