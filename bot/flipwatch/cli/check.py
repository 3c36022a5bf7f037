"""flipwatch check"""

import gc
from typing import Annotated

import typer

from flipwatch.cli.common import HERE, JsonOption, SuiteOption, print_json, say, warn
from flipwatch.init.existing import bot_warnings
from flipwatch.model.errors import UsageError
from flipwatch.report.tables import refresh, stale_problems
from flipwatch.suite import load_suite
from flipwatch.util.text import count


def command(
    suite: SuiteOption = HERE,
    fix: Annotated[
        bool, typer.Option("--fix", help="Bring the README tables and the badge up to date.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Validate flipwatch.yaml, the cases, the baselines and the README tables. Runs nothing.

    It also warns of workflows that would not run the suite.
    """
    # All that is built here lives until the exit, so looking for garbage only costs time.
    gc.disable()

    loaded, written = None, []
    try:
        loaded = load_suite(suite)
        if fix:
            written = [str(path.relative_to(loaded.root)) for path in refresh(loaded)]
        problems = stale_problems(loaded)
    except UsageError as error:
        problems = error.problems
    gc.freeze()
    warnings = [*loaded.warnings, *bot_warnings(loaded)] if loaded else []
    if as_json:
        result = {"problems": problems, "warnings": warnings, "written": written}
        print_json({"format": 1, "ok": not problems, **result})
    else:
        warn(warnings)
        for path in written:
            say(f"Wrote {path}")
    if problems or not loaded:
        raise UsageError(*problems)
    if not as_json:
        baselines = sum(map(len, loaded.baselines.values()))
        sizes = (
            (len(loaded.cases), "case"),
            (len(loaded.agents), "agent"),
            (baselines, "baseline"),
        )
        say(f"The suite is valid: {', '.join(count(*size) for size in sizes)}.")
