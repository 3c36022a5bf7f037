import datetime
import errno
import os
import textwrap

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from flipwatch.model.baseline import Baseline
from flipwatch.model.errors import UsageError
from flipwatch.suite import write_baselines
from flipwatch.suite.baseline_edit import edit_baselines, measurement
from flipwatch.util.text import TextFile

NEW = Baseline(expected="fail", trials=10, version="1.10", fingerprint="123e45")
BEFORE = """\
# Ours.
format:   1
reviewed: [ a,b ]
agents:
    other: {expected:   PASS}   # untouched

    # The one that matters.
    mine:
        owner:  'sam'
        expected: pass   # so far
        passed: 10
        trials: 10
        model: old  # was pinned
        graders:
            # The flaky one.
            "a #1": 10
        action: |
            Moved the rule.

    last:
        expected: pass
# The end.
"""
AFTER = """\
# Ours.
format:   1
reviewed: [ a,b ]
agents:
    other: {expected:   PASS}   # untouched

    # The one that matters.
    mine:
        owner:  'sam'
        expected: fail   # so far
        passed: 0
        trials: 10
        version: "1.10"
        fingerprint: "123e45"
        # was pinned
        # The flaky one.
        action: |
            Moved the rule.

    last:
        expected: pass
# The end.
"""


def edit(text, **cells):
    return edit_baselines(TextFile(text), "x.yaml", cells)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_only_the_measurement_changes(folder, encoding, newline):
    folder.write({"baselines/a.yml": BEFORE.replace("\n", newline).encode(encoding)})
    path = folder.root / "baselines" / "a.yml"
    cells = {("a", "mine"): NEW, ("a", "other"): Baseline(expected="pass")}
    assert write_baselines(folder.root, cells) == [path]
    assert path.read_bytes() == AFTER.replace("\n", newline).encode(encoding)
    assert write_baselines(folder.root, cells) == []


def test_a_new_file_is_compact(folder):
    baseline = Baseline(
        kind="ab",
        expected="helps",
        passed=2,
        trials=2,
        since=datetime.date(2026, 12, 25),
        version="2.1.328",
        graders={"file_exists a": 2},
        figures={"turns": 2.0, "dollars": 0.00002},
    )
    write_baselines(folder.root, {("skill/x/1", "grok:big"): baseline})
    assert folder.read("baselines/skill/x/1.yaml") == textwrap.dedent("""\
        format: 1
        agents:
          grok:big:
            kind: ab
            expected: helps
            passed: 2
            trials: 2
            since: 2026-12-25
            version: 2.1.328
            graders: {file_exists a: 2}
            figures: {turns: 2, dollars: 0.00002}
        """)


LAYOUTS = [
    "",
    "# Only a comment",
    "format: 1\nagents:",
    "agents: {}  # none yet\nnote: x\n",
    "---\nagents:\n  other:\n    expected: pass\n...\n",
    "agents:\n  other:\n    expected: pass\n    action: >\n      Long.\n      # Text.\n",
    "agents:\n  mine: {expected: pass, action: Kept}  # flow\n  other: {expected: pass}",
    "{agents: {mine: {expected: pass}, other: {expected: pass}}}\n",
    "agents:\n  other: &both\n    expected: pass\n  mine: *both\n",
    "agents:\n  other: &both\n    expected: pass\n  mine:\n    <<: *both\n",
    "agents:\n  mine:\n    expected: pass\n    version:\n    subject: {}\n    seen:\n    - a\n",
    BEFORE,
]
TEXT = st.text(min_size=1, max_size=12) | st.sampled_from(
    ["1.10", "123e45", "no", "null", "0o17", "0b1", "1_0", "a: b", "1:30", "x #y", "<<", "=", "-"]
)
BASELINES = st.builds(
    Baseline,
    expected=st.sampled_from(["pass", "fail", "flaky"]),
    trials=st.integers(0, 99),
    version=st.none() | TEXT,
    fingerprint=st.none() | st.text("0123456789abcdef", min_size=1, max_size=6),
    graders=st.dictionaries(TEXT, st.integers(0, 9), max_size=5),
    figures=st.dictionaries(
        TEXT, st.floats(-1e20, 1e20) | st.lists(st.none() | TEXT, max_size=2), max_size=2
    ),
)


def without_measurement(text):
    data = yaml.safe_load(text) or {}
    agents = data.pop("agents", None) or {}
    mine = agents.pop("mine", {})
    data.pop("format", None)
    return data, agents, {key: mine.get(key) for key in ("action", "owner", "seen")}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_takes_an_edit(layout):
    text = edit(layout, mine=NEW)
    assert Baseline(**yaml.safe_load(text)["agents"]["mine"]).version == "1.10"
    assert without_measurement(text) == without_measurement(layout)
    assert all(line.partition("# ")[2] in text for line in layout.splitlines())


@settings(max_examples=40, phases=[Phase.generate])
@given(st.sampled_from(LAYOUTS), BASELINES, BASELINES)
def test_any_edit_reads_back_in_another_parser_and_keeps_the_rest(layout, first, second):
    text = edit(edit(layout, mine=first), mine=second)
    stored = Baseline(**yaml.safe_load(text)["agents"]["mine"])
    assert measurement(stored) == measurement(second)
    assert without_measurement(text) == without_measurement(layout)
    assert edit(text, mine=second) == text


def test_a_key_that_comes_from_a_merge_cannot_be_removed():
    with pytest.raises(UsageError, match="shares an anchor"):
        edit("agents:\n  other: &a {expected: pass, model: m}\n  mine:\n    <<: *a\n", mine=NEW)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_while_writing_leaves_every_old_file(folder, monkeypatch, fault):
    folder.write({"baselines/a.yaml": BEFORE, "baselines/b.yaml": BEFORE})
    outcomes = iter([None, fault])

    def fsync(_):
        if outcome := next(outcomes):
            raise outcome

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises((UsageError, KeyboardInterrupt)):
        write_baselines(folder.root, {("a", "mine"): NEW, ("b", "mine"): NEW})
    left = {path.name: path.read_text() for path in (folder.root / "baselines").iterdir()}
    assert left == {"a.yaml": BEFORE, "b.yaml": BEFORE}


@pytest.mark.parametrize("case", ["../flipwatch", "/x", "skill/../../x"])
def test_an_id_cannot_lead_out_of_the_folder(folder, case):
    with pytest.raises(UsageError, match="outside baselines/"):
        write_baselines(folder.root, {(case, "mine"): NEW})


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXT, BASELINES, BASELINES)
def test_a_file_with_nothing_to_spare_is_written_as_one_with_a_comment_is(agent, first, second):
    plain, commented = "", "# Ours.\nformat: 1\n"
    for baseline in (first, second):
        plain, commented = (edit(text, **{agent: baseline}) for text in (plain, commented))
        assert f"# Ours.\n{plain}" == commented
