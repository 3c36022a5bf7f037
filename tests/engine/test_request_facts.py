"""The audit's facts about how Claude Code talks to a model."""

from tests.support.releases import CLAUDE


def test_they_are_seen_in_a_repository_whose_setup_forbids_every_command(project):
    project.write(".claude/settings.json", '{"permissions": {"deny": ["Bash"]}}')
    project.commit()
    cells = project.flipwatch("audit", "--json", "--agent", f"claude@{CLAUDE}").json["cells"]
    seen = {cell["case"].removeprefix("audit/session/"): cell["observed"] for cell in cells}
    assert (seen["calls"], seen["roles"], seen["cache mark"]) == ("runs", "with system", "marked")
