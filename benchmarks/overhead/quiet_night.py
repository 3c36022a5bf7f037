"""The API requests of `flipwatch publish` after a night on which nothing changed."""

from collections.abc import Iterator
from contextlib import closing

from benchmarks.overhead.meter import Bench, Row, judged, require
from benchmarks.overhead.work import AGENT, GRADERS, JOBS
from tests.support.fake_github import FakeGitHub

MOST_REQUESTS = 5
_PASSING = {"format": 1, "agents": {"mine": {"expected": "pass", "passed": 10, "trials": 10}}}


def requests(bench: Bench) -> Iterator[Row]:
    for cells in (2, bench.sized(500, least=3)):
        made, writes = _night(bench, cells)
        yield judged(
            f"API requests on a quiet night of {cells} cells",
            f"{made}, of which {writes} write",
            f"<= {MOST_REQUESTS}, no write",
            made <= MOST_REQUESTS and not writes,
        )


def _night(bench: Bench, cells: int) -> tuple[int, int]:
    project = bench.project(f"night-{cells}")
    project.shell_agent(AGENT)
    for number in range(cells):
        project.case(f"case-{number}", setup={"files": {"frozen.txt": "frozen"}}, graders=GRADERS)
        project.write(f"baselines/case-{number}.yaml", _PASSING)
    project.commit()
    origin = bench.folder / f"origin-{cells}.git"
    project.git("init", "-q", "--bare", "-b", "main", str(origin))
    project.git("remote", "add", "origin", str(origin))
    project.git("push", "-q", "origin", "main")
    statuses = [cell["status"] for cell in project.run("--jobs", JOBS).json["cells"]]
    require(statuses == ["same"] * cells, f"the night was not quiet: {set(statuses)}")
    with closing(FakeGitHub(origin)) as github:
        project.flipwatch("publish", env=github.env)
    branches = project.git("ls-remote", "--heads", "origin").splitlines()
    require(github.requests and len(branches) == 2, "the night's history was not published")
    return len(github.requests), len(github.writes)
