"""Overrides that were copied from the release still find each variable, attribute and filter."""

import json

import pytest

from tests.released.frozen import RUBRIC, lay, lay_run

SHARED = ("github/parts.md.j2", "tables/parts.md.j2", "viewer/page.html.j2")
# What a template reads only in a branch that these tests do not take.
UNREACHED = {
    "github/change.md.j2": "{% for item, _ in ended %}{{ item.status }}{% endfor %}",
    "github/not_judged.md.j2": "{{ last.strftime('%Y') }}",
    "github/upgrade.md.j2": "{{ upgrade.judged }}",
    "report.md.j2": "{{ 0.5 | percent }}",
    "viewer/timeline.html.j2": "{% for _, shift in timeline.shifts %}"
    "{{ shift.last_unchanged }} {{ shift.changed_by }}{% endfor %}",
}


def override(project, *, shared=True):
    """Each override signs its output. Without `shared`, they lean on the built-in macros."""
    folder = lay(project, "templates", "ours")
    for path in folder.rglob("*.j2"):
        name, text = path.relative_to(folder).as_posix(), path.read_text(encoding="utf-8")
        mark = f"OURS:{name}\n{UNREACHED.get(name, '')}\n"
        if name in SHARED:
            if not shared:
                path.unlink()
        elif "{% block body %}" in text:
            text = text.replace("{% block body %}", "{% block body %}" + mark)
            path.write_text(text, encoding="utf-8")
        else:
            path.write_text(f"{text}\n{mark}", encoding="utf-8")
    project.write("flipwatch.yaml", project.read("flipwatch.yaml") + "templates: ours\n")


def assert_ours(text, *names):
    assert [name for name in names if f"OURS:{name}." not in text] == []


@pytest.mark.parametrize("shared", [True, False])
def test_tables_and_reports(drifted, shared):
    override(drifted, shared=shared)
    drifted.flipwatch("check", "--fix")
    assert_ours(drifted.read("README.md"), "tables/matrix", "tables/findings", "tables/results")
    assert_ours(drifted.read("badge.svg"), "tables/badge")

    run = lay_run(drifted, "finished" if shared else "upgrade")
    drifted.flipwatch("report", "--html", "--markdown")
    assert_ours((run / "report.md").read_text(), "report")
    assert_ours((run / "report.html").read_text(), "viewer/run")


def test_evaluations_and_benchmarks(drifted):
    override(drifted)
    lay_run(drifted, "finished")
    drifted.flipwatch("evaluate", "--dry-run", "--out", "work")
    drifted.flipwatch(*RUBRIC, "--out", "judged", code=3)
    for folder in ("work", "judged"):
        assert_ours(drifted.read(f"{folder}/report.md"), "evaluate/report")

    drifted.flipwatch("skill", "skills/greet", "--trials", 1)
    assert_ours(drifted.read("skills/greet-workspace/iteration-1/benchmark.md"), "skill/benchmark")


def test_timelines_and_reproductions(drifted):
    override(drifted)
    files = ("--markdown", "t.md", "--html", "t.html")
    drifted.flipwatch("sweep", "reads-claude-md", "--agent", "toy", "--old", "1.0.0", *files)
    assert_ours(drifted.read("t.md"), "releases/timeline")
    assert_ours(drifted.read("t.html"), "viewer/timeline")

    drifted.run("--case", "reads-claude-md", "--agent", "toy@1.1.0", code=3)
    drifted.flipwatch("bisect", "--flipped")
    assert_ours((drifted.last_run / "report.json").read_text(), "releases/reproduction")


def test_posts_that_lean_on_the_built_in_macros(drifted):
    override(drifted, shared=False)
    drifted.commit()
    lay_run(drifted, "finished")
    said = drifted.flipwatch("publish").stdout
    lay_run(drifted, "upgrade")
    said += drifted.flipwatch("publish", "--upgrade").stdout
    assert_ours(said, "github/drift", "github/not_judged", "github/rolling", "github/upgrade")


@pytest.fixture
def ours(project, hub):
    override(project)
    project.commit()
    project.git("push", "-q", "origin", "main")
    return project


def test_posts(ours, hub):
    lay(ours, "suite/eval", "eval")
    ours.flipwatch(*RUBRIC)
    ours.flipwatch("publish", env=hub.env)
    assert_ours(json.dumps(hub.comments), "github/change")
    names = ("github/drift", "github/not_judged", "github/rolling", "github/upgrade")
    assert_ours(json.dumps(hub.posts), *names)

    hub.comments.clear()
    lay_run(ours, "pull")
    ours.flipwatch("publish", "--pull", 7, env=hub.env)
    assert_ours(json.dumps(hub.comments), "github/pull")


@pytest.mark.parametrize(
    ("words", "template"),
    [
        ("help", "help"),
        ("rnu", "refused"),
        ("run --agent nobody", "failed"),
        ("accept --case reads-gemini-md", "result"),
    ],
)
def test_answers(ours, hub, words, template):
    """Takes the steps of action.yml, for a comment on the pull request."""
    hub.permissions["alice"] = "write"
    hub.git("update-ref", "refs/pull/7/head", "change")
    asked = hub.add_comment(7, f"/flipwatch {words}", user="alice")
    comment = {"id": asked["id"], "body": asked["body"], "user": {"login": "alice"}}
    event = {"action": "created", "issue": {"number": 7, "pull_request": {}}, "comment": comment}
    (ours.tmp / "event").write_text(json.dumps(event))
    env = hub.env | {
        "GITHUB_EVENT_NAME": "issue_comment",
        "GITHUB_EVENT_PATH": str(ours.tmp / "event"),
        "GITHUB_OUTPUT": str(ours.tmp / "output"),
    }
    ours.flipwatch("action", "plan", env=env)
    outputs = dict(line.split("=", 1) for line in (ours.tmp / "output").read_text().splitlines())
    if "plan" in outputs:
        env["FLIPWATCH_PLAN"] = outputs["plan"]
        ours.flipwatch("action", "run", env=env | {"GITHUB_TOKEN": ""})
        ours.flipwatch("action", "publish", env=env, code=None)
    assert_ours(hub.comments_on(7)[-1]["body"], f"answers/{template}")
