def test_drift_exits_3_and_is_accepted_like_any_flip(project):
    stumbles = project.tmp / "stumbles"
    project.shell_agent(f'rm "{stumbles}/$1" 2>/dev/null || echo done')
    for number in range(8):
        project.case(f"case-{number}", prompt=f"{number}", graders=[{"output_contains": "done"}])
        baseline = {"expected": "pass", "passed": 20, "trials": 20}
        project.write(f"baselines/case-{number}.yaml", {"agents": {"mine": baseline}})

    def night(numbers, code):
        stumbles.mkdir(exist_ok=True)
        for number in numbers:
            (stumbles / f"{number}").touch()
        return project.run(code=code).cells

    night(range(4), code=0)
    assert night(range(4, 8), code=0)["agent/mine", "mine"]["status"] == "suspect"
    cells = night(range(0, 8, 2), code=3)
    assert [case for (case, _), cell in cells.items() if cell["status"] != "same"] == ["agent/mine"]
    project.flipwatch("accept")
    assert project.baseline("agent/mine")["mine"]["expected"] == "worse"
    assert night(range(4), code=0)["agent/mine", "mine"]["status"] == "same"
