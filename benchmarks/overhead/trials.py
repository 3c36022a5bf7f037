"""The cost of many trials: against the floor, at ten times the size, and under a flood."""

from collections.abc import Iterator

from benchmarks.overhead import evalview
from benchmarks.overhead.meter import (
    Bench,
    Cost,
    Row,
    cpu_and_wall,
    judged,
    medians,
    ratio,
    require,
)
from benchmarks.overhead.work import AGENT, JOBS, TRIALS_A_CASE, Flipwatch, Floor

MOST_MEGABYTES = 70
FLOOD_MEGABYTES = 200
_FLOOD = f"yes '{'words ' * 12}' | head -c {FLOOD_MEGABYTES}000000\n{AGENT}"
_KEY = "sk-dummy-0123456789abcdef"
_COLOURED = "\x1b[31mwords\x1b[m " * 12 + _KEY.replace("-", "\x1b[1m-")


def _trials(bench: Bench) -> int:
    return bench.sized(200 // TRIALS_A_CASE) * TRIALS_A_CASE


def against_the_floor(bench: Bench) -> Iterator[Row]:
    trials = _trials(bench)
    costs = medians(
        bench.repeats,
        {
            "floor": Floor(bench, trials),
            "none": Flipwatch(bench, "none", trials),
            "bwrap": Flipwatch(bench, "bwrap", trials, isolation="bwrap"),
            "repeated": Flipwatch(bench, "repeated", trials, each=TRIALS_A_CASE),
            "evalview": evalview.Evalview(bench, trials),
        },
    )
    floor = costs["floor"]
    yield from cpu_and_wall(
        f"A quiet night of {trials} cases against the floor", costs["none"], floor, 1.0
    )
    yield from cpu_and_wall("The same under bubblewrap", costs["bwrap"], floor, 1.5)
    repeated = f"Uncontained, as {trials // TRIALS_A_CASE} cases of {TRIALS_A_CASE} trials"
    yield from cpu_and_wall(repeated, costs["repeated"], floor)
    largest = max(costs["none"], costs["bwrap"], key=lambda cost: cost.megabytes)
    yield _memory(f"Peak memory at {trials} cases", largest)
    name = f"evalview {evalview.VERSION}"
    yield from cpu_and_wall(f"{name} against the floor", costs["evalview"], floor)
    yield Row(f"{name}: peak memory", f"{costs['evalview'].megabytes:.0f} MB")


def at_scale(bench: Bench) -> Iterator[Row]:
    few = _trials(bench)
    sizes = {"few": few, "many": 10 * few}
    contenders = {name: Flipwatch(bench, name, size) for name, size in sizes.items()}
    small, large = medians(bench.repeats, contenders).values()
    what = f"{sizes['many']:,} cases against {few}"
    yield from cpu_and_wall(what, large, small, 10.5)
    yield ratio(f"{what}: memory", large.megabytes, small.megabytes, 1.5, "MB")


def under_a_flood(bench: Bench) -> Iterator[Row]:
    flood = Flipwatch(bench, "flood", 2 * JOBS, each=2 * JOBS, agent=_FLOOD)
    cost = medians(bench.repeats, {"flood": flood})["flood"]
    for log in (logs := list(flood.project.last_run.rglob("stdout.log"))):
        require(b"[flipwatch: truncated, 197," in log.read_bytes(), f"{log} shows no flood")
    require(logs, "the flood left no log")
    yield _memory(f"Peak memory while {JOBS} agents print {FLOOD_MEGABYTES} MB each", cost)

    flood.project.write("agent.sh", _FLOOD.replace("words " * 12, _COLOURED))
    mine = {"command": ["sh", "{root}/agent.sh"], "pass_env": ["KEY"]}
    flood.project.config(agents={"mine": mine}, isolation="none")
    flood.project.env["KEY"] = _KEY
    cost = medians(bench.repeats, {"coloured": flood})["coloured"]
    for log in flood.project.last_run.rglob("stdout.log"):
        require(_KEY[-16:].encode() not in log.read_bytes(), f"{log} shows the key")
    yield _memory("The same in colour, with a key to mask in every line", cost)


def _memory(what: str, cost: Cost) -> Row:
    met = cost.megabytes <= MOST_MEGABYTES
    return judged(what, f"{cost.megabytes:.0f} MB", f"<= {MOST_MEGABYTES} MB", met)
