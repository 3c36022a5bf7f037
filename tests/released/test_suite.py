from tests.released.frozen import FROZEN, RUBRIC, lay


def files(root):
    paths = [*root.glob("baselines/**/*.yaml"), root / "README.md", root / "badge.svg"]
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def test_the_suite_is_valid_and_its_tables_and_badge_are_fresh(suite):
    assert "warning" not in suite.flipwatch("check").output.lower()
    suite.flipwatch("check", "--fix")
    assert files(suite.root) == files(FROZEN / "suite")


def test_every_kind_of_baseline_still_fits_and_accept_rewrites_nothing(suite):
    cells = suite.run().json["cells"]
    suite.flipwatch("accept")
    cells += suite.flipwatch(*RUBRIC).json["cells"]
    suite.flipwatch("accept")

    assert files(suite.root) == files(FROZEN / "suite")
    measured = {cell["case"]: cell for cell in cells if cell["case"] != "is-put-off"}
    paths = {f"baselines/{case}.yaml" for case in measured}
    assert paths == files(suite.root).keys() - {"README.md", "badge.svg"}
    assert {cell["kind"] for cell in measured.values()} == {"rate", "ab", "rubric", "agent"}
    for case, cell in measured.items():
        baseline = suite.baseline(case)[cell["agent"]]
        assert (case, cell["status"], cell["verdict"]) == (case, "same", baseline["expected"])
        assert cell["fingerprint"] == baseline.get("fingerprint", "")
        assert [change for change in cell["changes"] if "did not change" not in change] == []


def test_a_flip_is_explained_by_what_the_baseline_recorded(suite):
    lay(suite, "drift")
    cell = suite.run("--case", "greets", "--trials", 4, code=3).cell
    assert cell["changes"] == ["the agent went from 2.0.0 to 2.1.0", "AGENTS.md changed"]
