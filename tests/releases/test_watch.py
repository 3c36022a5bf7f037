import json
from pathlib import Path

from tests.support import toy_cli


def watch(project, *args, code=0):
    return project.flipwatch("watch", "--json", *args, code=code).json


def test_a_pinned_agent_is_told_whether_to_upgrade(toy, tmp_path):
    toy.config(agents={"toy": {"cli": "claude", "package": "toy", "version": "1.9.0"}})
    [unknown] = watch(toy)["releases"]
    assert unknown["verdict"] == "not judged"

    toy_cli.reading_probe(toy, "agents", "AGENTS.md", expected="fail")
    toy_cli.reading_probe(toy, "claude", "CLAUDE.md", expected="pass")
    [unsafe] = watch(toy, "--seen=toy@1.10.0", "--out", tmp_path / "out", code=3)["releases"]
    assert (unsafe["pinned"], unsafe["version"], unsafe["verdict"]) == (
        "1.9.0",
        "1.11.0",
        "not safe",
    )
    assert unsafe["reasons"][0].startswith("agents: flipped")
    run = Path(unsafe["run"])
    assert run.parent == tmp_path / "out"
    assert json.loads((run / "report.json").read_text())["options"]["agents"] == ["toy@1.11.0"]
    assert (run / "report.md").exists()

    said = toy.flipwatch("watch", "--seen=toy@1.10.0", "--case", "claude").stdout
    assert "the upgrade from 1.9.0 to 1.11.0 is safe" in said
    assert not (toy.root / ".flipwatch/history.jsonl").exists()
    assert not (toy.root / ".flipwatch/last-run").exists()


def test_only_a_new_release_is_run_and_one_that_would_not_install_is_tried_again(toy, toy_registry):
    toy.config(agents={"toy": {"cli": "claude", "package": "moving", "version": "latest"}})
    toy.case("live", graders=["git_clean"])
    toy_cli.publish(toy_registry, "1.0.0", name="moving")
    assert watch(toy, "--seen=toy@1.0.0")["releases"] == []
    assert ("moving", "1.0.0") not in toy_registry.downloads

    toy_cli.publish(toy_registry, "1.1.0", name="moving", broken=True)
    assert watch(toy, code=4)["seen"] == {}
    toy_cli.publish(toy_registry, "1.1.0", name="moving")
    assert watch(toy)["seen"] == {"toy": "1.1.0"}
    assert {trial["case"] for trial in toy.trials()} == {"agents", "claude"}
    assert (toy.root / ".flipwatch/history.jsonl").exists()
    assert watch(toy)["releases"] == []


def test_a_registry_that_does_not_answer_is_not_quiet(toy):
    toy.config(agents={"toy": {"cli": "claude", "package": "absent", "version": "latest"}})
    assert "cannot list the releases" in watch(toy, code=4)["errors"]["toy"]
