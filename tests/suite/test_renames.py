import pytest

from flipwatch.model.report import CellResult
from flipwatch.report.accept import accept
from flipwatch.suite.orphans import orphan_notices
from tests.support.suites import CASE


@pytest.fixture
def cell(folder):
    return f"{{expected: pass, fingerprint: '{folder.fingerprint({'cases/a.yaml': CASE})}'}}"


def agents(text):
    return {"flipwatch.yaml": f"agents: {{{text}}}"}


@pytest.mark.parametrize(
    ("old", "now", "is_kept"),
    [
        ("claude", "main: {cli: claude}", True),
        ("claude", "main: {cli: codex}", False),
        ("claude", "main: {cli: claude, args: [--other]}", False),
        ("claude", "main: {cli: claude, model: opus}", False),
        ("claude", "one: {cli: claude}, two: {cli: claude}", False),
        ("claude", "claude: {cli: claude}, two: {cli: claude}", False),
        ("'grok:big'", "grok: {cli: grok, models: [small]}", False),
    ],
)
def test_only_the_same_agent_takes_over(folder, cell, old, now, is_kept):
    suite = folder.load(agents(now) | {"baselines/a.yaml": f"agents: {{{old}: {cell}}}"})
    assert bool(suite.renamed) is is_kept
    assert bool(suite.orphans) is (not is_kept and old not in suite.agents)


def test_twin_cases_leave_the_orphan_named(folder, cell):
    files = {"cases/b.yaml": CASE, "baselines/old.yaml": f"agents: {{mine: {cell}}}"}
    assert list(orphan_notices(folder.load(files))) == [
        "the baseline of `old` on `mine` is not watched, as no case has the id `old`; "
        "rename or delete it"
    ]


def test_an_agents_facts_and_drift_are_named_when_it_goes(folder):
    files = {
        "baselines/audit/old.yaml": "facts: {one: whole, two: whole}",
        "baselines/agent/old.yaml": "agents: {old: {kind: agent, expected: steady}}",
        "baselines/rubric/review.yaml": "agents: {fixtures: {kind: rubric, expected: ok}}",
    }
    [notice] = orphan_notices(folder.load(files))
    assert "of `agent/old` on `old`, `audit/old` is not watched" in notice


def test_a_cell_moves_in_with_others_and_leaves_an_orphan_behind(folder, cell):
    own = cell.replace("}", ", ticket: 7}")
    suite = folder.load(
        {
            "baselines/old.yaml": f"# Why.\nagents:\n  gone: {{expected: fail}}\n  mine: {own}\n",
            "baselines/a.yaml": "agents:\n  claude: {expected: fail}  # Known.\n",
        }
    )
    accept(suite, [CellResult(case="a", agent="mine", status="same")])
    after = folder.load()
    assert (after.renamed, after.orphans) == ({}, (("old", "gone"),))
    assert after.baselines == suite.baselines and after.baseline("a", "mine").ticket == 7
    assert "# Why." in folder.read("baselines/old.yaml")
    assert "# Known." in folder.read("baselines/a.yaml")
