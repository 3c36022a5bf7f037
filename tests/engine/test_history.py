import json
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from benchmarks.decisions_world import AGENT, moment
from flipwatch.engine.history import append_history, merge_history, read_history
from flipwatch.model.baseline import REMEMBERED_RUNS, HistoryEntry
from tests.support.cells import accepted


def entry(night, case="a", passed=1, **keys):
    run, at = moment(night)
    return HistoryEntry(run=run, at=at, case=case, agent="x", passed=passed, trials=2, **keys)


def text(*entries):
    return "".join(each.model_dump_json() + "\n" for each in entries)


def passes(path):
    return [each.passed for each in read_history(path)[0]["a", "x"]]


def test_a_run_counts_once_and_its_last_word_wins_a_merge(tmp_path):
    path = tmp_path / "history.jsonl"
    append_history(path, [entry(2, passed=2), entry(1)])
    before = path.read_text()
    append_history(path, [entry(2, passed=2)])
    assert path.read_text() == before
    append_history(path, [entry(2, passed=0)])
    assert path.read_text().startswith(before)
    assert passes(path) == [1, 0]
    path.write_text(merge_history(path.read_text(), before))
    assert passes(path) == [1, 0]


def test_damage_costs_only_the_damaged_lines(tmp_path):
    path = tmp_path / "history.jsonl"
    good = text(entry(1)).replace("\n", "\r\n").encode()
    impossible = text(entry(2, passed=3)).encode()
    path.write_bytes(b"\xef\xbb\xbf" + good + b"\xff\x00\n[]\n" + impossible + good[:40])
    assert passes(path) == [1]
    assert f"{path}:2: skipped 4 damaged lines" in read_history(path)[1][0]
    append_history(path, [entry(3, passed=0)])
    assert (passes(path), read_history(path)[1]) == ([1, 0], [])


def test_a_last_line_without_its_newline_is_kept(tmp_path):
    path = tmp_path / "history.jsonl"
    path.write_text(text(entry(1)).strip())
    append_history(path, [entry(2, passed=0)])
    assert passes(path) == [1, 0]


def test_a_missing_file_is_empty_and_an_unreadable_one_warns(tmp_path):
    assert read_history(tmp_path / "none") == ({}, [])
    assert "cannot read the history" in read_history(tmp_path)[1][0]


def test_a_newer_format_is_skipped_but_never_dropped(tmp_path):
    path, line = tmp_path / "history.jsonl", '{"format":2,"anything":1}'
    path.write_text(merge_history(line, text(entry(1))))
    assert line in path.read_text()
    assert passes(path) == [1]
    assert "newer flipwatch" in read_history(path)[1][0]


def test_concurrent_runs_lose_nothing(tmp_path):
    path = tmp_path / "history.jsonl"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda night: append_history(path, [entry(night)]), range(40)))
    assert len(passes(path)) == 40


@given(st.lists(st.lists(st.tuples(st.integers(0, 90), st.sampled_from("ab"), st.integers(0, 2)))))
def test_the_order_of_shards_and_their_repeats_do_not_matter(shards):
    texts = [text(*(entry(*each) for each in shard)) for shard in shards]
    merged = merge_history(*texts)
    assert merged == merge_history(*reversed(texts), *texts) == merge_history(merged, *texts)


def test_compaction_bounds_the_file_and_counts_each_trial_once(tmp_path):
    path, entries = tmp_path / "history.jsonl", [entry(night) for night in range(365)]
    for start in range(0, 365, 5):
        append_history(path, entries[start : start + 5])
    assert len(path.read_text().splitlines()) <= REMEMBERED_RUNS + 10 + 12
    assert sum(passes(path)) == 365
    merged = merge_history(text(*entries), path.read_text())
    assert sum(json.loads(line)["passed"] for line in merged.splitlines()) == 365


def test_compaction_changes_no_decision(tmp_path):
    path, cell = tmp_path / "history.jsonl", accepted("P")
    for outcomes, nights in [("P", 70), ("FP", 2), ("F", 60), ("P", 3), ("FP", 1)]:
        cell.play(outcomes, nights=nights)
        append_history(path, cell.history)
        whole = cell.play("FFP", write=False)
        cell.night -= 1
        cell.cell.history = read_history(path)[0]["case", AGENT]
        assert len(cell.cell.history) < len(cell.history)
        assert cell.play("FFP", write=False) == whole
        cell.cell.history = cell.history
