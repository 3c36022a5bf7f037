"""Baselines hold these digests, so a change to one makes cells `edited` for every user."""

import json

from tests.released.frozen import lay
from tests.support.judge import KEY, JudgeServer

# The fingerprint, and the one without the graders that `regrade` compares.
FINGERPRINTS = {
    ("copy", "bare"): ("815bebe9a655", "29ee40e20261"),
    ("defaults-spelled-out", "bare"): ("5f82d4486f99", "3878496d114e"),
    ("event-graders", "bare"): ("d8ff3f10eed6", "432ded392264"),
    ("exits", "bare"): ("11ff55d12427", "3878496d114e"),
    ("file-graders", "bare"): ("183d4e320212", "3878496d114e"),
    ("grader-files", "bare"): ("d8df235b4fe1", "3878496d114e"),
    ("judge", "bare"): ("0b4bbc279827", "3878496d114e"),
    ("options", "bare"): ("a4ea5f42f1aa", "8a2b83d66e97"),
    ("per-cli", "bare"): ("b4fd867cdb27", "f689bb2a89e7"),
    ("per-cli", "tuned"): ("f0f509907c33", "9c3124305fba"),
    ("plain", "bare"): ("5f82d4486f99", "3878496d114e"),
    ("plain", "tuned"): ("5f82d4486f99", "3878496d114e"),
    ("plain", "program"): ("5f82d4486f99", "3878496d114e"),
    ("plain", "chat"): ("5f82d4486f99", "3878496d114e"),
    ("plain", "crew"): ("5f82d4486f99", "3878496d114e"),
    ("script", "bare"): ("ee6a95bae67b", "e74a75aacc9f"),
    ("setup", "bare"): ("72e4a1baaabc", "0c15e8e53c21"),
    ("subject", "bare"): ("5f82d4486f99", "3878496d114e"),
    ("variants", "bare"): ("19d31ff484d5", "53737b333f9b"),
}
SETTINGS = {
    "bare": None,
    "tuned": "b444ced0b5ac",
    "program": "d6f3f78876e8",
    "chat": "8e75ff6fe591",
    "crew": "ed43c0f56619",
}
SUBJECTS = {
    "subject": {"fixtures/app": "be8886036642", "fixtures/prompt.txt": "757f90a22234"},
    "variants": {"fixtures/app": "be8886036642"},
}
RUBRICS = {
    "rubric/harness-quality": "50cc4fbe00af",
    "rubric/os-quality": "886ff1a11f4b",
    "rubric/plan": "b8768ac27b83",
    "rubric/review": "95f29ca67d8f",
    "rubric/security": "9e567d942c56",
    "rubric/own": "9526de68f4b2",
}


def test_cases_and_agents_keep_their_digests(project):
    lay(project, "digests")
    shown = project.run(code=5).cells
    assert {key: cell["fingerprint"] for key, cell in shown.items()} == {
        key: fingerprint for key, (fingerprint, _) in FINGERPRINTS.items()
    }

    cells = json.loads((project.last_run / "run.json").read_text())["cells"]
    assert {
        (cell["case"], cell["agent"]): (cell["fingerprint"], cell["experiment"]) for cell in cells
    } == FINGERPRINTS
    assert {cell["agent"]: cell["settings"] for cell in cells} == SETTINGS
    assert {cell["case"]: cell["subject"] for cell in cells if cell["subject"]} == SUBJECTS


def test_rubrics_keep_their_fingerprints(project):
    names = ("review", "security", "plan", "harness-quality", "os-quality", "own")
    project.write("rubrics/own.yaml", {"description": "A note.", "axes": {"a": "Is it?"}, "ok": 7})
    project.write("src/app.py", "x = 1\n")
    for name in names:
        case = {"case_id": "first", "input_path": "src/app.py", "expected": {"a": 1}}
        project.write(f"eval/cases/{name}/first.json", json.dumps(case))
        project.write(f"eval/transcripts/{name}/first.json", '{"agent_output": "Fine."}')

    with JudgeServer(lambda *_: "No idea.") as judge:
        project.shell_agent("true", judge=judge.settings | {"temperature": 0})
        command = ("evaluate", "--rubric", "all", "--json")
        cells = project.flipwatch(*command, code=4, env={"JUDGE_KEY": KEY}).json["cells"]
    assert {cell["case"]: cell["fingerprint"] for cell in cells} == RUBRICS
