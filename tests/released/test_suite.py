import pytest

from tests.released.frozen import FROZEN, RUBRIC, lay


def files(root):
    paths = [*root.glob("baselines/**/*.*"), root / "badge.svg"]
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def assert_renewed(suite):
    readme = suite.read("README.md")
    assert "**14 of 15 passed** (1 fail). Other cells: 2 helps, 1 ok, 1 steady." in readme
    assert readme.count("with-rule 100%, control 0%, same cost") == 3
    assert readme.count("with_skill 100%, without_skill 0%, same cost") == 3
    assert "not measured" not in readme


def test_the_suite_is_valid_and_its_tables_pass_until_they_are_renewed(suite):
    assert "warning" not in suite.flipwatch("check").output.lower()
    assert suite.flipwatch("check", "--fix", "--json").json["written"] == ["README.md"]
    assert files(suite.root) == files(FROZEN / "suite")
    assert_renewed(suite)


@pytest.mark.parametrize("renewed", [False, True])
def test_a_table_that_is_untrue_is_stale_in_either_layout(suite, renewed):
    if renewed:
        suite.flipwatch("check", "--fix")
    baseline = suite.read("baselines/rule-helps.yaml")
    suite.write("baselines/rule-helps.yaml", baseline.replace("helps", "hurts"))
    assert suite.flipwatch("check", code=2).stderr.count("the table") == 3


@pytest.mark.parametrize("own", ["*", "parts.md.j2", "results.md.j2"])
def test_tables_from_a_users_copies_of_the_templates_pass(suite, own):
    for path in FROZEN.glob(f"templates/tables/{own}"):
        suite.write(f"ours/tables/{path.name}", path.read_bytes())
    suite.write("flipwatch.yaml", suite.read("flipwatch.yaml") + "templates: ours\n")
    suite.flipwatch("check")
    written = suite.flipwatch("check", "--fix", "--json").json["written"]
    assert written == ([] if own == "*" else ["README.md"])


def test_every_kind_of_baseline_still_fits_and_accept_rewrites_only_the_tables(suite):
    cells = suite.run().json["cells"]
    suite.flipwatch("accept")
    cells += suite.flipwatch(*RUBRIC).json["cells"]
    suite.flipwatch("accept")

    assert files(suite.root) == files(FROZEN / "suite")
    assert_renewed(suite)
    measured = {cell["case"]: cell for cell in cells if cell["case"] != "is-put-off"}
    paths = {f"baselines/{case}.yaml" for case in measured}
    assert paths == files(suite.root).keys() - {"badge.svg"}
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
