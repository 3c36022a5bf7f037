"""What flipwatch costs, against its targets: python -m benchmarks.overhead [PART...]"""

import argparse
import compileall
import os
import platform
import re
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import flipwatch
from benchmarks.overhead import audit, evalview, probe, quiet_night, startup, trials, viewer, waits
from benchmarks.overhead.meter import Bench, Row
from benchmarks.overhead.work import JOBS
from scripts.offline import leave_the_network

PARTS = {
    "floor": trials.against_the_floor,
    "scale": trials.at_scale,
    "flood": trials.under_a_flood,
    "startup": startup.of_commands,
    "accept": startup.of_accept,
    "probe": probe.against_the_bare_cli,
    "audit": audit.of_a_large_setup,
    "github": quiet_night.requests,
    "viewer": viewer.time_to_open,
    "waits": waits.by_phase,
}
INSTALLS = {"floor": evalview.install, "probe": probe.install, "audit": probe.install}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overhead", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--repeats", type=int, default=3, help="how many to take the median of")
    parser.add_argument("--scale", type=float, default=1, help="try it on this share of the work")
    options = parser.parse_args()
    parts = options.parts or list(PARTS)
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"no part is named `{unknown[0]}`; choose from {', '.join(PARTS)}")
    if options.repeats < 1 or options.scale <= 0:
        parser.error("`--repeats` and `--scale` must be above 0")
    if sys.platform != "linux":
        sys.exit("this needs Linux, for its network namespaces and bubblewrap")

    _prepare(parts)
    print(f"{_machine()} Medians of {options.repeats}.\n")
    _print(Row("Measure", "Measured", "Target", "Result"))
    print("|---|---|---|---|")
    failed = []
    # Installs are what `waits` measures, so it alone has the network, and comes first.
    for online in (True, False):
        if not online:
            leave_the_network()
        chosen = [part for part in parts if (part == "waits") == online]
        failed += [part for part in chosen if not _run(part, options.repeats, options.scale)]
    if failed:
        sys.exit(f"not measured: {', '.join(failed)}")


def _prepare(parts: list[str]) -> None:
    for part in INSTALLS.keys() & parts:
        INSTALLS[part]()
    # An ordinary install has its bytecode, and an editable one may not.
    compileall.compile_dir(Path(flipwatch.__file__).parent, quiet=1)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:JOBS])


def _run(part: str, repeats: int, scale: float) -> bool:
    try:
        with tempfile.TemporaryDirectory(prefix="overhead-") as folder:
            for row in PARTS[part](Bench(Path(folder).resolve(), repeats, scale)):
                _print(row)
    except Exception:  # The other parts are still worth having.
        traceback.print_exc()
        _print(Row(part, "", "", "**not measured**"))
        return False
    return True


def _print(row: Row) -> None:
    print(f"| {row.what} | {row.target} | {row.measured} | {row.result} |", flush=True)


def _machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    disk = _said("findmnt", "--noheadings", "-o", "FSTYPE", "--target", tempfile.gettempdir())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{gigabytes:.0f} GB, Linux {platform.release()}, {disk}, "
        f"Python {platform.python_version()}, {_said('git', '--version')}. "
        f"Load at the start: {os.getloadavg()[0]:.1f}."
    )


def _said(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


if __name__ == "__main__":
    main()
