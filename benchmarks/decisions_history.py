"""The size and load time of a year's history: python -m benchmarks.decisions_history"""

import tempfile
import time
import tracemalloc
from pathlib import Path

from benchmarks.decisions import header, row
from benchmarks.decisions_world import AGENT, moment
from flipwatch.engine.history import SPARE_RUNS, append_history, merge_history, read_history
from flipwatch.model.baseline import HistoryEntry
from flipwatch.model.transcript import Figures

CELLS, NIGHTS = 1000, 365


def entry(night: int) -> HistoryEntry:
    run, at = moment(night)
    return HistoryEntry(
        run=f"{run}-123456-ab12",
        at=at,
        case="CASE",
        agent=AGENT,
        fingerprint="3f1c9a3f1c9a",
        version="2.1.328",
        passed=1,
        trials=1,
        figures=Figures(turns=4, seconds=21.37, tokens=48211, dollars=0.0412),
    )


def main() -> None:
    """The file is at its largest: one night before it is compacted again."""
    with tempfile.TemporaryDirectory() as folder:
        path, compacted = Path(folder, "history.jsonl"), NIGHTS - SPARE_RUNS
        path.write_text(merge_history(*(entry(n).model_dump_json() for n in range(compacted))))
        append_history(path, map(entry, range(compacted, NIGHTS)))
        one_cell = path.read_text()
        path.write_text("".join(one_cell.replace("CASE", f"case-{n}") for n in range(CELLS)))
        began = time.process_time()
        read_history(path)
        seconds = time.process_time() - began
        tracemalloc.start()
        read_history(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        header("history", "file", "CPU time to load", "peak memory to load")
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        row(f"{CELLS:,} cells, {NIGHTS} nights", size, f"{seconds:.2f} s", f"{peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
