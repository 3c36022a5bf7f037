from tests.released.frozen import RUBRIC, by_case, lay

STANDING = ("flipped", True, "2024-01-09")
FLIPS = ("greets", "reads-agents-md", "rule-helps")


def test_flips_stand_with_their_first_day_and_a_new_cells_trials_are_pooled(drifted):
    result = drifted.run(code=3)
    states = by_case(result.json, "status", "standing", "since")
    assert {states[case] for case in (*FLIPS, "agent/mine")} == {STANDING}
    assert result.cells["greets", "mine"]["trials"] == 1
    assert len(result.cells["greets", "mine"]["history"]) == 4

    new = result.cells["is-new", "mine"]
    assert (new["status"], new["trials"], new["proposed"]["trials"]) == ("new", 1, 13)
    assert "damaged" not in result.output


def test_a_rubrics_flip_stands_and_recovers(drifted):
    cell = drifted.flipwatch(*RUBRIC, code=3).cell
    assert (cell["status"], cell["standing"], cell["since"]) == STANDING
    assert cell["changes"] == ["the recorded output of first changed"]
    lay(drifted, "suite")
    assert drifted.flipwatch(*RUBRIC).cell["status"] == "same"


def test_flipped_finds_the_standing_flips_and_sees_them_recover(drifted):
    lay(drifted, "suite")
    cells = by_case(drifted.run("--flipped", code=3).json, "status", "explanation")
    for case in FLIPS:
        status, explanation = cells[case]
        assert (case, status, "recovered" in explanation) == (case, "same", True)
    assert cells["agent/mine"][0] == "flipped"
    assert "reads-claude-md" not in cells

    # No single run ends an agent-wide flip.
    cell = drifted.run("--tag", "chore", "--trials", 2).cells["agent/mine", "mine"]
    assert (cell["status"], cell["detail"]["recovered"]) == ("same", True)
