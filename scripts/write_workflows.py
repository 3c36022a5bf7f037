"""Write this repository's own flipwatch workflows from the templates that `init` uses."""

from pathlib import Path

from flipwatch.agents.clis import CLIS
from flipwatch.init.workflows import SHARDS, Workflows

FOLDER = Path(__file__).resolve().parent.parent / ".github/workflows"
HEADER = "# Written by scripts/write_workflows.py: edit templates/init, then run it.\n"
# There is no pull request workflow: with `uses: ./`, a pull request would supply the action too.
NAMES = {
    "nightly.yml": "flipwatch",
    "comment.yml": "flipwatch-comment",
    "releases.yml": "flipwatch-releases",
    "watchdog.yml": "flipwatch-watchdog",
    "shards.yml": SHARDS,
}
CONTROLS = """\
      - name: Prove the graders on their controls
        if: ${{ !cancelled() }}
        uses: ./
        with:
          args: --controls
"""


def own_workflows() -> dict[Path, str]:
    workflows = Workflows("./", ["self-hosted"], list(CLIS), seed="flipwatch")
    files = {FOLDER / file: HEADER + workflows.render(name) for file, name in NAMES.items()}
    files[FOLDER / "nightly.yml"] += CONTROLS
    return files


if __name__ == "__main__":
    for path, text in own_workflows().items():
        path.write_text(text)
