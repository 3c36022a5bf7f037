import json

from flipwatch.releases.output import render_markdown
from flipwatch.releases.sweep import Timeline
from flipwatch.report.templates import Templates
from tests.support.project import REPOSITORY


def shifts(timeline):
    return [
        (row["case"], each["last_unchanged"], each["first_changed"], each["after"])
        for row in timeline["rows"]
        for each in row["shifts"]
    ]


def test_a_sweep_finds_what_broke_and_came_back(toy):
    command = ("sweep", "--old", "1.0.0", "--every", "4")
    rough = toy.flipwatch(*command, "--json").json
    assert rough["sampled"] == ["1.0.0", "1.4.0", "1.8.0", "1.11.0"]
    assert shifts(rough) == [
        ("agents", "1.8.0", None, "pass"),
        ("claude", "1.0.0", None, "fail"),
        ("claude", "1.4.0", None, "pass"),
    ]

    files = ("--out", "t.json", "--markdown", "docs/t.md", "--html", "t.html")
    said = toy.flipwatch(*command, "--narrow", *files, code=4).stdout
    assert "claude  █ ░ █ █" in said
    assert "earlier measurements" in said
    assert "not judged claude on 1.6.0" in said
    assert shifts(json.loads(toy.read("t.json"))) == [
        ("agents", "1.9.0", "1.10.0", "pass"),
        ("claude", "1.1.0", "1.2.0", "fail"),
        ("claude", "1.4.0", "1.5.0", "pass"),
    ]
    assert "| 1.2.0 | `claude` | pass → fail |" in toy.read("docs/t.md")
    assert "1.10.0" in toy.read("t.html")
    toy.flipwatch("sweep", "--from", "t.json", "--markdown", "again.md")
    assert toy.read("again.md") == toy.read("docs/t.md")


def test_a_release_that_will_not_run_is_no_change(toy):
    timeline = toy.flipwatch(
        "sweep", "claude", "--new", "1.8.0", "--last", "2", "--json", code=4
    ).json
    assert [point["verdict"] for point in timeline["rows"][0]["points"]] == [None, "pass"]
    assert shifts(timeline) == []
    toy.flipwatch("sweep", "--tag", "absent", "--last", "2", code=5)


def test_a_sweep_warns_once_that_agents_run_uncontained(toy):
    result = toy.without_bubblewrap().flipwatch("sweep", "--case", "claude", "--last", "2")
    assert result.stderr.count("agents run uncontained") == 1


def test_the_published_page_is_what_its_data_gives():
    stored = sorted((REPOSITORY / "docs/timeline").glob("*.json"))
    timelines = [Timeline.model_validate_json(path.read_bytes()) for path in stored]
    page = (REPOSITORY / "docs/timeline.md").read_text(encoding="utf-8")
    assert render_markdown(timelines, Templates()) == page
