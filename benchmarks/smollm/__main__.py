"""Record whether a skill helps a small sampled model, watch it stay quiet, then break the skill.

    python -m benchmarks.smollm

It prints what happened as Markdown, and exits 1 if that is not a baseline, quiet runs and a flip.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.smollm.server import MODEL, make_venv, serve
from flipwatch.engine.store import open_run

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[1] / ".tools"
QUIET_RUNS = 10
MOST_TRIES = 3
SKILL = "skills/shop-facts"
# A careless edit: the skill still loads, and no longer says which city.
BREAKAGE = ("the city of Lisbon", "the city centre")


class Story:
    def __init__(self, root: Path, url: str) -> None:
        self.root = root
        self.replies: list[str] = []
        shutil.copytree(HERE / "suite", root)
        agent = {"chat": {"url": url, "temperature": 1.0, "max_tokens": 12}, "model": MODEL}
        config = {
            "agents": {"smollm": agent | {"jobs": 1}},
            "skills": [{"path": SKILL, "ab": True}],
        }
        (root / "flipwatch.yaml").write_text(json.dumps(config, indent=2))

    def flipwatch(self, *args: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "flipwatch", *args]
        return subprocess.run(command, cwd=self.root, stdout=subprocess.PIPE, text=True)

    def run(self, title: str) -> dict[str, Any]:
        done = self.flipwatch("run", "--json")
        if not done.stdout:
            sys.exit(f"`flipwatch run` exited {done.returncode}")
        [cell] = json.loads(done.stdout)["cells"]
        run, passed, judged = open_run(self.root), Counter[str](), Counter[str]()
        for trial in run.trials():
            passed[trial.variant] += trial.outcome == "pass"
            judged[trial.variant] += trial.judged
            if evidence := run.evidence(trial):
                self.replies.append(evidence.final_text)
        arms = (f"{passed[arm]}/{judged[arm]}" for arm in ("with_skill", "without_skill"))
        row = [title, *arms, cell["errors"], cell["status"], cell["verdict"], done.returncode]
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        return dict(cell)

    def run_until(self, title: str, key: str, wanted: str) -> dict[str, Any]:
        for _ in range(MOST_TRIES):
            if (cell := self.run(title))[key] == wanted:
                break
        return cell

    def tell(self) -> bool:
        print("| Run | With the skill | Without | Errors | Status | Verdict | Exit |")
        print("|---|--:|--:|--:|---|---|--:|")
        first = self.run_until("baseline", "verdict", "helps")
        accepted = self.flipwatch("accept").returncode == 0
        quiet = [self.run(f"unchanged {number}") for number in range(1, QUIET_RUNS + 1)]
        skill = self.root / SKILL / "SKILL.md"
        skill.write_text(skill.read_text().replace(*BREAKAGE))
        last = self.run_until("skill broken", "status", "flipped")
        print(f"\n- Baseline: {first['explanation']}")
        print(f"- After the edit: {last['explanation']}")
        print(f"- Named as the cause: {'; '.join(last['changes']) or 'nothing'}")
        print(f"- {len(set(self.replies))} of the {len(self.replies)} replies were distinct.")
        alarmed = any(cell["status"] not in ("same", "suspect") for cell in quiet)
        return accepted and not alarmed and last["status"] == "flipped"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.smollm", description=__doc__)
    parser.add_argument(
        "--venv",
        type=Path,
        default=TOOLS / "smollm-venv",
        help="a virtual environment with torch and transformers[serving]; made if it has none",
    )
    venv = parser.parse_args().venv.absolute()
    make_venv(venv)
    TOOLS.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="smollm-run-", dir=TOOLS))
    print(f"The suite, its evidence and the server's log are kept in {folder}", file=sys.stderr)
    with serve(venv, folder) as url:
        return 0 if Story(folder / "suite", url).tell() else 1


if __name__ == "__main__":
    sys.exit(main())
