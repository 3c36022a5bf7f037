import pytest

from flipwatch.engine.plan import plan
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunOptions
from flipwatch.suite import load_suite
from tests.support.greeting import GRADERS


@pytest.fixture
def suite(project):
    project.config(
        agents={
            "claude": {"cli": "claude", "version": "latest"},
            "grok": {"cli": "grok", "models": ["small", "large"]},
            "mine": {"command": ["true"]},
        }
    )
    project.case("live", graders=GRADERS, tags=["slow"], agents=["grok", "mine"], expected="pass")
    project.case("probe", graders=GRADERS, tags=["smoke"], script=[{"say": "Hi."}])
    baseline = {"expected": "pass", "version": "2.1.207"}
    project.write("baselines/probe.yaml", {"format": 1, "agents": {"claude": baseline}})
    return load_suite(project.root)


def cells(suite, **options):
    return [f"{job.cell.id} {job.cell.agent}" for job in plan(suite, RunOptions(**options))]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tags": ["smoke"]}, ["probe claude", "probe grok:small", "probe grok:large"]),
        ({"agents": ["mine"]}, ["live mine"]),
        ({"cases": ["li*"], "agents": ["grok"]}, ["live grok:small", "live grok:large"]),
        ({"cases": ["cases/live.yaml"], "agents": ["mine"]}, ["live mine"]),
        ({"models": ["large"]}, ["live grok:large", "probe grok:large"]),
        ({"models": ["huge"], "agents": ["grok"]}, ["live grok:huge", "probe grok:huge"]),
        ({"probes_only": True, "agents": ["grok:small"]}, ["probe grok:small"]),
        ({"cells": [("live", "mine")]}, ["live mine"]),
        ({"cases": ["nothing"]}, []),
    ],
)
def test_selectors(suite, options, expected):
    assert cells(suite, **options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": ["cluade"]}, "did you mean `claude`"),
        ({"cases": ["live", "prbe"]}, "did you mean `probe`"),
        ({"agents": ["mine@1.0.0"]}, "has no `cli`"),
        ({"agents": ["claude@1.0.0", "claude@2.0.0"]}, "one release"),
        ({"models": ["huge"]}, "--agent"),
    ],
)
def test_a_bad_selector_is_refused(suite, options, message):
    with pytest.raises(UsageError, match=message):
        cells(suite, **options)


@pytest.fixture
def pair(project):
    """The case `c` runs on both agents, and `lone` only on `a`."""
    project.config(agents={name: {"command": ["true"]} for name in "ab"}, isolation="none")
    project.case("c", graders=GRADERS, tags=["good"])
    project.case("lone", graders=GRADERS, agents=["a"])
    return project


@pytest.mark.parametrize("case", ["typo", "lone"])
def test_a_cell_that_does_not_exist_is_refused_beside_one_that_does(pair, case):
    refused = pair.flipwatch("run", "--cell", "c:b", "--cell", f"{case}:b", "--trials", 1, code=2)
    assert case in refused.stderr


@pytest.mark.parametrize("selector", [("--case", "typo"), ("--cell", "typo:b")], ids=" ".join)
def test_a_lone_selector_that_matches_nothing_is_named(pair, selector):
    assert "typo" in pair.flipwatch("run", *selector, code=5).output


def test_a_tag_that_no_case_has_is_noted_while_the_others_run(pair):
    result = pair.run("--tag", "good,typo", "--trials", 1)
    assert list(result.cells) == [("c", "a"), ("c", "b")]
    assert "typo" in " ".join(result.json["notices"])


def test_nothing_is_expected_of_a_new_models_column(suite):
    [job] = plan(suite, RunOptions(cases=["live"], agents=["grok"], models=["huge"]))
    assert (job.cell.spec.model, job.cell.expected) == ("huge", None)


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ({"agents": ["claude"]}, "latest"),
        ({"agents": ["claude@2.1.328"]}, "2.1.328"),
        ({"agents": ["claude"], "reproduce": True}, "2.1.207"),
    ],
)
def test_the_release_of_a_cell(suite, options, version):
    [job] = plan(suite, RunOptions(**options))
    assert job.cell.spec.version == version


@pytest.mark.parametrize("total", [1, 2, 4, 9])
def test_shards_hold_each_cell_once(suite, total):
    shards = [cells(suite, shard=(number, total)) for number in range(1, total + 1)]
    assert sorted(cell for shard in shards for cell in shard) == sorted(cells(suite))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
