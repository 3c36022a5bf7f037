import json
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import toy_cli
from tests.support.fake_github import FakeGitHub

TOY = {"cli": "claude", "package": "toy"}


def watch(project, *args, code=0):
    return project.flipwatch("watch", "--json", *args, code=code).json


def expect_agents_md_unread(toy):
    toy.case(
        "agents",
        setup={"files": {"AGENTS.md": "MARKER-AGENTS.md"}},
        script=[{"say": "Hi."}],
        graders=[{"not": {"request_contains": "MARKER-AGENTS.md"}}],
        expected="pass",
    )


def test_a_pinned_agent_is_told_whether_to_upgrade(toy, tmp_path):
    toy.config(agents={"toy": {"cli": "claude", "package": "toy", "version": "1.9.0"}})
    [unknown] = watch(toy)["releases"]
    assert unknown["verdict"] == "not judged"

    toy_cli.reading_probe(toy, "agents", "AGENTS.md", expected="fail")
    toy_cli.reading_probe(toy, "claude", "CLAUDE.md", expected="pass")
    [better] = watch(toy, "--seen=toy@1.10.0")["releases"]
    assert (better["verdict"], better["gains"]) == ("safe", ["agents: fail → pass"])

    expect_agents_md_unread(toy)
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


@pytest.fixture
def hub(toy, tmp_path):
    origin = tmp_path / "origin.git"
    toy.git("init", "-q", "--bare", "-b", "main", str(origin))
    toy.git("remote", "add", "origin", str(origin))
    with closing(FakeGitHub(origin)) as hub:
        yield hub


def publish_a_flip_on_the_pinned_release(toy, hub):
    toy.config(agents={"toy": TOY | {"version": "1.9.0"}})
    toy_cli.reading_probe(toy, "claude", "CLAUDE.md", expected="fail")
    toy.commit()
    toy.git("push", "-q", "origin", "main")
    assert toy.run("--case", "claude", code=3).cell["status"] == "flipped"
    toy.flipwatch("publish", env=hub.env)


def upgrade_issue(toy, hub, release):
    toy.flipwatch("publish", release["run"], "--upgrade", env=hub.env)
    [issue] = [each for each in hub.issues if "upgrade" in each["title"]]
    return issue


def test_a_flip_that_stands_on_the_pinned_release_leaves_an_upgrade_safe(toy, hub):
    publish_a_flip_on_the_pinned_release(toy, hub)
    watched = toy.flipwatch("watch", "--json", code=None)
    [release] = watched.json["releases"]
    toy.flipwatch("publish", release["run"], "--upgrade", env=hub.env)
    assert (hub.pulls[-1]["title"], len(hub.issues)) == ("Upgrade toy to 1.11.0", 1)
    assert (release["verdict"], release["reasons"], watched.code) == ("safe", [], 0)


def test_an_upgrade_is_blamed_only_for_the_flip_that_it_brings(toy, hub):
    expect_agents_md_unread(toy)
    publish_a_flip_on_the_pinned_release(toy, hub)
    [release] = watch(toy, code=3)["releases"]
    issue = upgrade_issue(toy, hub, release)
    assert issue["title"] == "toy: the upgrade to 1.11.0 is not safe"
    assert "AGENTS.md" in issue["body"]
    assert "CLAUDE.md" not in issue["body"]
    assert release["verdict"] == "not safe"
    assert [reason.partition(":")[0] for reason in release["reasons"]] == ["agents"]


def test_an_upgrade_to_latest_names_the_release_of_that_agent_and_not_of_a_namesake(toy):
    toy.config(agents={"toy-old": TOY | {"version": "1.0.0"}, "toy": TOY | {"version": "1.9.0"}})
    toy_cli.reading_probe(toy, "claude", "CLAUDE.md", expected="pass")
    toy.run("--case", "claude", "--agent", "toy-old,toy@latest")
    steps = toy.flipwatch("publish", "--upgrade", "--dry-run", "--json").json["steps"]
    assert [step["title"] for step in steps] == ["Upgrade toy to 1.11.0"]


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


def test_a_watch_of_two_agents_warns_once_that_they_run_uncontained(toy):
    toy.config(agents={name: TOY | {"version": "1.9.0"} for name in "ab"}, isolation="auto")
    result = toy.without_bubblewrap().flipwatch("watch", "--case", "claude", "--json")
    assert len(result.json["releases"]) == 2
    assert result.stderr.count("agents run uncontained") == 1


def test_a_flip_of_the_case_as_it_once_was_excuses_no_release(toy):
    toy.config(agents={"toy": TOY | {"version": "1.9.0"}})
    toy_cli.reading_probe(toy, "agents", "WRONG.md", expected="pass")
    toy.run("--case", "agents", code=3)
    toy_cli.reading_probe(toy, "agents", "WRONG.md", expected="pass", prompt="Once more.")
    [release] = watch(toy, code=3)["releases"]
    assert release["verdict"] == "not safe"
    assert "agents" in [reason.partition(":")[0] for reason in release["reasons"]]
