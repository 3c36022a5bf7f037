"""Whether a terminal probe agrees with itself on a busy machine: python -m benchmarks.terminal"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from scripts.offline import leave_the_network
from tests.support.agents import pinned
from tests.support.project import Project
from tests.support.terminal import GUARDED, guarded_case


def result_of(run: Path, trial: dict) -> str:
    """All that must agree: the verdict, each call's permission, the dialogs and the hook's runs."""
    if trial["outcome"] == "error":
        return f"error: {trial['error']['message']}"
    [seen] = json.loads((run / trial["evidence"] / "evidence.json").read_text())["transcripts"]
    calls = [
        call.get("permission") for turn in seen["turns"] for call in turn.get("tool_calls", ())
    ]
    dialogs = sum(bool(screen.get("answer")) for screen in seen["screens"])
    return f"{trial['outcome']}: {calls}, {dialogs} dialog(s), {len(seen['hooks'])} hook run(s)"


def measure(cli: str, root: Path, runs: int, jobs: int) -> bool:
    project = Project(root)
    project.config(agents={cli: pinned(cli, mode="terminal")})
    project.case("guarded", **guarded_case(cli))
    project.run("--trials", runs, "--jobs", jobs, code=None)
    trials = project.trials()
    results = Counter(result_of(project.last_run, trial) for trial in trials)
    [(usual, agreed)] = results.most_common(1)
    seconds = sorted(trial["figures"].get("seconds") or 0 for trial in trials)
    print(
        f"{cli}: {agreed} of {len(trials)} agree; seconds {seconds[0]:.1f} to {seconds[-1]:.1f}, "
        f"median {statistics.median(seconds):.1f}; load {os.getloadavg()[0]:.1f}"
    )
    for result, times in results.most_common():
        print(f"  {times} x {result}", flush=True)
    return agreed == runs and usual.startswith("pass")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.terminal", description=__doc__)
    parser.add_argument("clis", nargs="*", metavar="CLI", help=", ".join(GUARDED))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2, help="trials at one time")
    parser.add_argument(
        "--busy", type=int, default=os.cpu_count(), help="loops that keep the cores busy"
    )
    given = parser.parse_args()
    leave_the_network()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for _ in range(given.busy):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        agreed = [measure(c, folder / c, given.runs, given.jobs) for c in given.clis or GUARDED]
    sys.exit(0 if all(agreed) else "the runs did not all agree")


if __name__ == "__main__":
    main()
