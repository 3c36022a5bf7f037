import json
import shutil
from itertools import pairwise

import yaml

from flipwatch.releases.measurement import Measurement
from flipwatch.releases.output import chart, news, render_markdown, render_timeline
from flipwatch.releases.sweep import Shift, Timeline, TimelineRow
from flipwatch.report.table_rows import cited
from flipwatch.report.templates import Templates
from flipwatch.suite import load_suite
from tests.support.project import REPOSITORY

REPORT = "https://example.com/issues/7"


def shifts(timeline):
    return [
        (row["case"], each["last_unchanged"], each.get("first_changed"), each["after"])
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
    lines = [line.split(" | ") for line in toy.read("docs/t.md").split("\n") if "→" in line]
    assert [(each[0], each[1], each[3]) for each in lines[1:]] == [
        ("| 1.10.0", "Changed", "does not hold on 1.9.0 → holds on 1.10.0"),
        ("| 1.5.0", "Mended", "does not hold on 1.4.0 → holds on 1.5.0"),
        ("| 1.2.0", "Broke", "holds on 1.1.0 → does not hold on 1.2.0"),
    ]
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


def test_a_stored_timeline_is_added_to_and_an_edited_case_starts_afresh(toy):
    def add(*words):
        said = toy.flipwatch("sweep", *words, "--into", "t.json").stderr
        return json.loads(toy.read("t.json")), said

    case = toy.read("cases/agents.yaml")
    toy.write("cases/agents.yaml", f"{case}\nhypothesis: It is read. {REPORT}\n")
    add("agents", "--release", "1.10.0,1.9.0")
    shutil.rmtree(toy.root / ".flipwatch")
    timeline, said = add("agents", "--release", "1.2.0,1.9.0")
    assert ("agents on 1.2.0" in said, "agents on 1.9.0" in said) == (True, False)
    assert (timeline["sampled"], len(timeline["releases"])) == (["1.2.0", "1.9.0", "1.10.0"], 9)
    assert shifts(timeline) == [("agents", "1.9.0", "1.10.0", "pass")]
    [reported] = news(Timeline.model_validate(timeline))
    assert (reported.sort, reported.behaviour, reported.report) == ("mend", "It is read.", REPORT)

    toy.write("cases/agents.yaml", toy.read("cases/claude.yaml"))
    timeline, said = add("agents", "--release", "1.10.0")
    assert "its row starts afresh" in said
    assert [point["version"] for point in timeline["rows"][0]["points"]] == ["1.10.0"]
    assert shifts(timeline) == []


def test_a_fact_is_named_in_words_and_drawn_beside_the_matrix(toy):
    toy.write("CLAUDE.md", "Keep money in whole cents, and run the tests.\n")
    toy.write("flipwatch.yaml", toy.read("flipwatch.yaml") + "audit: true\n")
    baseline = {"expected": "pass", "passed": 2, "trials": 2}
    toy.write("baselines/agents.yaml", {"format": 1, "agents": {"toy": baseline}})
    files = ("--into", "t.json", "--html", "t.html", "--matrix")
    fact = "audit/instructions/CLAUDE.md"
    said = toy.flipwatch("sweep", fact, "--release", "1.1.0,1.2.0", *files).stdout
    assert f"{fact}  w m   w whole, m missing" in said
    [broke] = news(Timeline.model_validate_json(toy.read("t.json")))
    assert (broke.sort, broke.move) == ("break", "whole on 1.1.0 → missing on 1.2.0")
    assert "CLAUDE.md" in broke.rows[0].hypothesis
    assert broke.move in toy.read("t.html")
    assert '<td class="pass">pass</td>' in toy.read("t.html")


def permission(**keys):
    verdicts = {"1.0.0": "allowed", "1.1.0": "asked", "1.2.0": "allowed"}
    points = [Measurement(version=version, verdict=each) for version, each in verdicts.items()]
    moves = [
        Shift(before=a.verdict, after=b.verdict, last_unchanged=a.version, changed_by=b.version)
        for a, b in pairwise(points)
    ]
    row = TimelineRow(case="audit/shell/ls", fact=True, points=points, shifts=moves, **keys)
    return Timeline(agent="a", title="A", releases=[*verdicts], sampled=[*verdicts], rows=[row])


def test_a_permission_only_changes_unless_a_report_says_what_is_right():
    assert [each.sort for each in news(permission())] == ["change", "change"]
    assert [each.sort for each in news(permission(right="allowed"))] == ["mend", "break"]
    assert "a s a   a allowed, s asked" in chart(permission())


def test_a_stored_timeline_brings_no_markup_and_no_script_link():
    timeline = permission(hypothesis="`<img src=x>` <b>`<i>", report="javascript:alert(1)")
    page = render_timeline([timeline, timeline], Templates())
    assert "<code>&lt;img src=x&gt;</code> &lt;b&gt;`&lt;i&gt;" in page
    assert "javascript:" not in page + render_markdown([timeline], Templates())
    for tail in ("\\", "`", "\x1b[31m"):
        assert REPORT not in render_markdown([permission(report=REPORT + tail)], Templates())


def test_a_change_is_traced_again_once_a_registry_lists_releases_inside_it(toy):
    def add(*words):
        toy.flipwatch("sweep", *words, "--into", "t.json")
        return json.loads(toy.read("t.json"))

    stored = add("agents", "--release", "1.8.0,1.11.0")
    stored["releases"] = stored["sampled"]
    stored["rows"][0]["shifts"][0]["first_changed"] = "1.11.0"
    toy.write("t.json", json.dumps(stored))
    assert shifts(add("claude", "--release", "1.11.0")) == [("agents", "1.8.0", None, "pass")]
    toy.write("t.json", json.dumps(stored))
    narrowed = add("agents", "--release", "1.8.0,1.11.0", "--narrow")
    assert shifts(narrowed) == [("agents", "1.9.0", "1.10.0", "pass")]


def test_an_edited_case_is_narrowed_afresh(toy):
    toy.flipwatch("sweep", "agents", "--release", "1.9.0,1.10.0", "--into", "t.json")
    stored = json.loads(toy.read("t.json"))
    stored["rows"][0]["fingerprint"] = "another"
    toy.write("t.json", json.dumps(stored))
    toy.flipwatch("sweep", "agents", "--release", "1.8.0,1.10.0", "--narrow", "--into", "t.json")
    assert shifts(json.loads(toy.read("t.json"))) == [("agents", "1.9.0", "1.10.0", "pass")]


def test_a_path_that_names_a_fact_keeps_its_case():
    for about, shown in (("db/AGENTS.md", "db/AGENTS.md"), ("the reply", "The reply")):
        assert news(permission(hypothesis=about))[0].behaviour == shown


def test_a_timeline_that_cannot_be_drawn_is_refused_by_name(project):
    for damage in ('""', '"\\ud800"'):
        project.write("t.json", permission().as_stored().replace('"asked"', damage))
        said = project.flipwatch("sweep", "--from", "t.json", "--html", "t.html", code=2).stderr
        assert "t.json: damaged" in said


def test_a_page_is_never_written_over_its_timeline(project):
    project.write("t.json", stored := permission().as_stored())
    for flags in ("--from t.json --html", "--last 1 --into t.json --markdown"):
        said = project.flipwatch("sweep", *flags.split(), "./t.json", code=2).stderr
        assert "t.json is named twice" in said and project.read("t.json") == stored


def test_a_timeline_without_the_later_keys_still_opens():
    points = [{"version": "1.0.0", "verdict": "pass"}, {"version": "1.1.0", "verdict": "fail"}]
    shift = {"before": "pass", "after": "fail", "last_unchanged": "1.0.0", "changed_by": "1.1.0"}
    row = {"case": "hook", "hypothesis": "It runs.", "points": points, "shifts": [shift]}
    head = {"format": 1, "agent": "a", "title": "A", "releases": ["1.0.0", "1.1.0"]}
    timeline = Timeline.model_validate(head | {"sampled": head["releases"], "rows": [row]})
    assert "| Broke | It runs. |" in render_markdown([timeline], Templates())
    assert '<td class="break">Broke</td>' in render_timeline(timeline, Templates())


def test_each_report_that_names_a_case_is_cited_by_it():
    rows = yaml.safe_load((REPOSITORY / "benchmarks/regressions.yaml").read_text())["rows"]
    named = {row["case"]: row["report"] for row in rows.values() if "case" in row}
    cases = load_suite(REPOSITORY).cases
    assert named
    assert {name: cited(cases[name].case.hypothesis)[1] for name in named} == named


def test_the_published_page_is_what_its_data_gives():
    stored = sorted(
        (REPOSITORY / "docs/results/timeline").glob("*.json"), key=lambda path: path.stem
    )
    timelines = [Timeline.model_validate_json(path.read_bytes()) for path in stored]
    page = (REPOSITORY / "docs/results/timeline.md").read_text(encoding="utf-8")
    assert render_markdown(timelines, Templates()) == page
