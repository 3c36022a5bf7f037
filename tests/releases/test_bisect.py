import signal

from tests.support import toy_cli
from tests.support.project import wait_until

WHOLE = ("--old", "1.0.0", "--new", "1.11.0")


def bisect(project, *args, code=0):
    return project.flipwatch("bisect", "--json", *args, code=code).json


def tried(found):
    return {each["version"]: each for each in found["measurements"]}


def test_cases_share_installs_and_step_round_broken_releases(toy, toy_registry, tmp_path):
    toy.env["FLIPWATCH_CACHE"] = str(tmp_path / "empty")
    toy_cli.reading_probe(toy, "twin", "AGENTS.md")
    toy_registry.downloads.clear()
    result = bisect(toy, "agents", "twin", "--agent", "toy", *WHOLE)
    assert (result["last_unchanged"], result["first_changed"]) == ("1.9.0", "1.10.0")
    assert result["releases"] == 12
    downloads = [version for _, version in toy_registry.downloads]
    assert downloads[:2] == ["1.0.0", "1.11.0"]
    assert result["installs"] == len(set(downloads))
    assert len(set(downloads) - {"1.6.0", "1.7.0"}) <= 6
    broken = tried(result["cases"][0])["1.6.0"]
    assert (broken["verdict"], broken["error"]["kind"]) == (None, "not_installed")
    assert not (toy.root / ".flipwatch/last-run").exists()
    assert not (toy.root / ".flipwatch/history.jsonl").exists()


def test_a_change_among_broken_releases_is_a_range(toy, toy_registry):
    for minor, keys in enumerate([{}, {"crashes": True}, {"reads": ["AGENTS.md"]}]):
        toy_cli.publish(toy_registry, f"2.{minor}.0", name="gap", **keys)
    toy.config(agents={"toy": {"cli": "claude", "package": "gap"}})
    result = bisect(toy, "agents", "--old", "2.0.0", code=4)
    [found] = result["cases"]
    assert result["first_changed"] is None
    assert (found["status"], found["candidates"]) == ("range", ["2.1.0", "2.2.0"])
    assert tried(found)["2.1.0"]["error"]["kind"] == "crashed"


def test_ends_that_agree_or_do_not_run_name_nothing(toy):
    [found] = bisect(toy, "claude", *WHOLE, code=1)["cases"]
    assert (found["status"], list(tried(found))) == ("same", ["1.0.0", "1.11.0"])
    [found] = bisect(toy, "agents", "--old", "1.7.0", code=4)["cases"]
    assert (found["status"], found["last_unchanged"]) == ("error", None)
    assert "1.7.0" in found["summary"]


def test_an_interrupted_search_goes_on_and_says_what_it_reused(toy):
    process = toy.start("bisect", "agents", *WHOLE)
    logbook = toy.root / ".flipwatch/releases/trials.jsonl"
    wait_until(lambda: logbook.exists() and logbook.read_text().count("\n") >= 2, 300)
    process.send_signal(signal.SIGINT)
    assert "again to go on" in process.communicate()[0]
    assert process.returncode == 130
    with logbook.open("a") as file:
        file.write('{"format": 1, "key": "cut sh')

    points = tried(bisect(toy, "agents", *WHOLE)["cases"][0])
    assert (points["1.0.0"]["earlier"], points["1.0.0"]["trials"]) == (2, 2)
    assert points["1.10.0"]["earlier"] == 0
    pair = ("agents", "--old", "1.9.0", "--new", "1.10.0")
    assert toy.flipwatch("bisect", *pair).stdout.count("measured earlier") == 2
    assert tried(bisect(toy, *pair, "--fresh")["cases"][0])["1.9.0"]["earlier"] == 0
    toy_cli.reading_probe(toy, "agents", "AGENTS.md", prompt="Another experiment.")
    assert tried(bisect(toy, *pair)["cases"][0])["1.9.0"]["earlier"] == 0


def test_a_search_warns_once_that_agents_run_uncontained(toy):
    result = toy.without_bubblewrap().flipwatch(
        "bisect", "agents", "--old", "1.9.0", "--new", "1.10.0"
    )
    assert result.stderr.count("agents run uncontained") == 1


def test_bad_usage_is_explained(toy):
    for args, cause in [
        (["agnets", *WHOLE], "did you mean `agents`"),
        (["agents"], "give `--old`"),
        (["agents", "--old", "1.9.5"], "nearest: 1.9.0 and 1.10.0"),
        (["agents", "--old", "1.10.0", "--new", "1.9.0"], "later than"),
    ]:
        assert cause in toy.flipwatch("bisect", *args, code=2).stderr
