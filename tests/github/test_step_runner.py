from flipwatch.github.action.steps import ActionsRunner
from flipwatch.model.report import CellResult, Exhibit, RunReport


def cell(status, case="a", **more):
    return CellResult(case=case, agent="mine", status=status, path=f"cases/{case}.yaml", **more)


def test_an_agents_words_cannot_leave_their_annotation(capsys):
    words = "100%\n::add-mask::x\r##[error]y"
    report = RunReport(cells=[cell("flipped", "a,b:c", exhibit=Exhibit(reasons=[words]))])

    ActionsRunner({}).annotate_cells(report, "sub/")

    [line] = capsys.readouterr().out.splitlines()
    _, properties, message = line.split("::", 2)
    assert properties.split(",")[1:] == ["file=sub/cases/a%2Cb%3Ac.yaml", "line=1"]
    assert message.startswith("100%25%0A")
    assert "##[" not in message


def test_flips_get_the_ten_annotations_before_errors_do(capsys):
    ActionsRunner({}).annotate_cells(
        RunReport(cells=[cell("error")] * 12 + [cell("flipped")] * 9), ""
    )

    statuses = [line.split("::")[2] for line in capsys.readouterr().out.splitlines()]
    assert statuses == ["flipped"] * 9 + ["error"]


def test_a_summary_over_githubs_limit_is_cut_and_says_so(tmp_path):
    ActionsRunner({"GITHUB_STEP_SUMMARY": str(path := tmp_path / "summary")}).summarize(
        ["é\n" * 500_000]
    )

    assert path.stat().st_size <= 1024 * 1024
    assert path.read_text("utf-8").startswith("This summary is cut short")
