import json
from xml.etree import ElementTree

import pytest

from flipwatch import RunReport
from tests.released.frozen import FROZEN, by_case, lay_run, lost, read_json

REPORT = read_json("runs/finished/report.json")
FLIPS = {"greets", "reads-agents-md", "rule-helps", "agent/mine"}


@pytest.fixture
def finished(drifted):
    lay_run(drifted, "finished")
    return drifted


def trials_of(name):
    lines = (FROZEN / f"runs/{name}/trials.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("name", ["finished", "stopped", "rubric", "upgrade", "pull"])
def test_every_field_of_a_report_survives_a_load(name):
    frozen = read_json(f"runs/{name}/report.json")
    assert lost(frozen, RunReport.model_validate(frozen).model_dump(mode="json")) == []


def test_a_run_is_found_by_its_id_and_printed_again(finished):
    assert lost(REPORT, finished.flipwatch("report", REPORT["id"], "--json").json) == []
    assert "FLIPPED greets on mine" in finished.flipwatch("report").stdout


@pytest.mark.parametrize("case", ["greets", "is-reviewed", "survives"])
def test_show_gives_the_whole_trial_and_its_evidence(finished, case):
    trial = next(each for each in trials_of("finished") if each["case"] == case)
    evidence = read_json(f"runs/finished/{trial['evidence']}/evidence.json")
    shown = finished.flipwatch("show", case, "--trial", 0, "--json").json
    assert lost({"trial": trial, "evidence": evidence}, shown) == []


def test_show_prints_the_diff_and_the_requests(finished):
    said = finished.flipwatch("show", "greets").stdout
    assert "+bye" in said and "\nturn 2 " in said
    shown = finished.flipwatch("show", "reads-agents-md", "--json").json
    assert "Say bye." in json.dumps(shown["evidence"]["requests"])


def test_a_run_is_written_in_each_format(finished):
    finished.flipwatch("report", "--html", "--junit", "--markdown", "--out", "out")
    [html], [xml], [markdown] = (
        finished.root.glob(f"out/*.{end}") for end in ("html", "xml", "md")
    )
    assert (html.name, xml.name, markdown.name) == ("report.html", "junit.xml", "report.md")
    for case in by_case(REPORT):
        assert case in html.read_text() and case in markdown.read_text()
    assert "+bye" in html.read_text() and "+bye" in markdown.read_text()
    tests = ElementTree.parse(xml)
    assert {each.get("name") for each in tests.iterfind(".//testcase[failure]")} == FLIPS
    assert [each.get("name") for each in tests.iterfind(".//testcase[error]")] == ["survives"]


def test_regrading_decides_as_the_run_did(finished):
    keys = ("status", "verdict", "passed", "trials", "errors", "since", "fingerprint", "changes")
    report = finished.flipwatch("regrade", "--json", code=3).json
    assert by_case(report, *keys) == by_case(REPORT, *keys)
    [then], [now] = (by_case(each, "proposed")["greets"] for each in (REPORT, report))
    assert lost(then, now) == []


def test_a_changed_grader_sees_the_stored_files(finished):
    case = finished.read("cases/greets.yaml")
    finished.write("cases/greets.yaml", case.replace("text: hello", "text: bye"))
    cell = finished.flipwatch("regrade", "--json", code=3).cells["greets", "mine"]
    assert (cell["status"], cell["observed"]) == ("edited", "pass")


def test_accept_writes_what_the_runs_proposed(finished):
    finished.flipwatch("accept")
    lay_run(finished, "rubric")
    finished.flipwatch("accept")

    cells = REPORT["cells"] + read_json("runs/rubric/report.json")["cells"]
    proposals = [cell for cell in cells if cell["proposed"]]
    assert {cell["case"] for cell in proposals} == FLIPS | {"is-new", "rubric/notes"}
    for cell in proposals:
        baseline = finished.baseline(cell["case"])[cell["agent"]]
        for key in ("expected", "passed", "trials", "run", "fingerprint", "settings"):
            assert baseline.get(key) == cell["proposed"][key]
    assert finished.read("baselines/greets.yaml").startswith("# Ours.\n")
    assert finished.baseline("greets")["mine"]["action"] == "Moved the rule (4a00528)"


def test_a_dry_run_of_publish_has_the_issues_and_the_pull_request(finished):
    finished.commit()
    steps = finished.flipwatch("publish", "--dry-run", "--json").json["steps"]
    assert [step["title"] for step in steps] == [
        "mine: 3 cases flipped",
        "toy: reads-agents-md flipped (pass → fail)",
        "1 case could not be judged: crashed",
        "Update 4 baselines of mine and toy",
        "Update 1 baseline of mine",
    ]


def test_evaluate_scores_the_run_as_it_did(finished):
    result = finished.flipwatch("evaluate", REPORT["id"], "--dry-run", "--json").json
    scores = [each["score"] for each in result["behaviour"]["dimensions"]]
    assert scores == [4.14, None, 4.56, 5.0, None, None, 4.8]
    assert (result["behaviour"]["verdict"], result["effectiveness"]["overall"]) == ("OK", 100)


@pytest.mark.parametrize("name", ["stopped", "killed"])
def test_a_run_that_was_cut_off_goes_on_and_keeps_its_trials(drifted, name):
    lay_run(drifted, name)
    result = drifted.run("--resume", code=3)
    assert result.json["id"] == read_json(f"runs/{name}/run.json")["id"]
    assert (result.cell["trials"], result.json["cancelled"]) == (4, False)
    assert lost(trials_of(name), drifted.trials()[:2]) == []
    assert len(drifted.trials()) == 4
