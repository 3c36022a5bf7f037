import pytest

from tests.support.greeting import BAD, GOOD, with_baselines

CASES = list("abcde")


@pytest.fixture
def shards(project):
    with_baselines(project, cases=CASES)
    for number in (1, 2, 3):
        project.write("agent.sh", BAD if number == 2 else GOOD)
        project.run("--shard", f"{number}/3", "--out", f"shards/{number}", code=None)
    return project


def statuses(result):
    return {case: cell["status"] for (case, _), cell in result.cells.items()}


def test_shards_merge_in_any_order_and_count_once(shards):
    merged = shards.flipwatch("merge", "shards", "--json", code=3)
    assert statuses(merged) == {c: "flipped" if c in "be" else "same" for c in CASES}
    history = shards.read(".flipwatch/history.jsonl")

    again = shards.flipwatch("merge", "shards/3", "shards/1", "shards/2", "--json", code=3)
    assert again.json == merged.json
    assert shards.read(".flipwatch/history.jsonl") == history
    assert "+bye" in shards.flipwatch("show", "b").stdout
    shards.flipwatch("accept")
    assert shards.baseline("e")["mine"]["expected"] == "fail"


def test_a_missing_shard_is_an_error_and_a_foreign_one_is_refused(shards):
    merged = shards.flipwatch("merge", "shards/1", "shards/lost", "shards/3", "--json", code=4)
    assert statuses(merged) == {c: "error" if c in "be" else "same" for c in CASES}
    assert "shard 2/3 is missing" in merged.json["notices"]

    shards.run("--shard", "2/2", "--out", "foreign", "--trials", 1, code=None)
    assert "differ" in shards.flipwatch("merge", "shards/1", "foreign", code=2).stderr
