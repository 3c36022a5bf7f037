"""flipwatch regrade"""

from flipwatch.cli import common
from flipwatch.cli.common import HERE
from flipwatch.engine.run import regrade
from flipwatch.engine.store import open_run
from flipwatch.suite import load_suite


def command(
    run_ref: common.RunArgument = None,
    jobs: common.JobsOption = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Grade a run's stored evidence with today's graders and judge. No agent runs.

    The run's report is replaced, and its earlier grades stay beside it. Exits as `run` does.
    """

    suite = load_suite(suite_path)
    run = open_run(suite.root, run_ref)
    with common.stop_on_signals() as stop:
        regrade(suite, run, workers=jobs, stop=stop)
        run.make_last(suite.root)
        common.finish_run(run, suite, as_json=as_json)
