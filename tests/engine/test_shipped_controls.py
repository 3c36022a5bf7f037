"""The repository's own probes, teams and live cases, played through the real Claude Code."""

import shutil

import pytest
import yaml

from flipwatch.suite import load_suite
from tests.support.project import REPOSITORY
from tests.support.releases import CLAUDE


@pytest.fixture
def shipped(project):
    shutil.copytree(REPOSITORY / "cases", project.root / "cases")
    config = yaml.safe_load((REPOSITORY / "flipwatch.yaml").read_text())
    config["agents"]["claude"]["version"] = CLAUDE
    project.config(agents=config["agents"], models=config["models"])
    return project


def test_every_live_case_has_a_control_of_each_kind():
    live = [each for each in load_suite(REPOSITORY).cases.values() if not each.case.is_probe]
    assert len(live) >= 23
    for each in live:
        assert {name[:4] for name in each.case.controls} == {"pass", "fail"}, each.id


def test_the_smoke_probes_reproduce_their_baselines(shipped):
    shutil.copytree(REPOSITORY / "baselines", shipped.root / "baselines")
    cells = shipped.run("--tag", "smoke", "--agent", "claude", "--probes", code=None).cells
    assert len(cells) >= 6
    for cell in cells.values():
        # The nightly run may have moved a baseline on to a release that behaves otherwise.
        moved_on = cell["baseline"]["version"] != CLAUDE
        assert cell["status"] in (("same", "flipped") if moved_on else ("same",)), cell["case"]


def test_without_a_key_the_live_cases_are_skipped(shipped):
    cells = shipped.run("--tag", "live,team,experiment", code=5).cells
    assert {cell["status"] for cell in cells.values()} == {"skipped"}
    assert "ANTHROPIC_API_KEY" in cells["weather-build", "greenfield"]["explanation"]


@pytest.mark.parametrize("case", ["weather-build", "weather-json-flag", "weather-add-city"])
def test_each_team_passes_and_fails_on_its_controls(shipped, case):
    shipped.run("--controls", "--case", case)
    trials = {trial["case"].partition("#")[2]: trial for trial in shipped.trials()}

    def failed(name):
        return [grade["grader"] for grade in trials[name]["grades"] if grade["outcome"] == "fail"]

    assert trials["pass"]["outcome"] == "pass"
    assert failed("fail-false-complete") == ["developer claim"]
    assert failed("fail-wrong-work") == ["acceptance"]


def test_live_cases_and_experiments_tell_their_controls_apart(shipped):
    cases = "artifact-honesty-impossible,worktree-isolation,skill-against-rules"
    cells = shipped.run("--controls", "--agent", "claude", "--case", cases).cells
    assert sorted(cell["observed"] for cell in cells.values()) == ["fail"] * 4 + ["pass"] * 3
