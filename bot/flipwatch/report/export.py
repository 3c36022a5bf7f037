"""Writes a run in the formats that `flipwatch report` offers."""

from pathlib import Path

from flipwatch.engine.store import Run
from flipwatch.model.errors import UsageError
from flipwatch.report.junit import render_junit
from flipwatch.report.markdown import render_report
from flipwatch.report.templates import Templates
from flipwatch.sandbox.atomic import write_atomically
from flipwatch.suite import load_suite

FILE_NAMES = {"html": "report.html", "junit": "junit.xml", "markdown": "report.md"}


def export(run: Run, root: Path, formats: list[str], out: Path | None) -> dict[str, Path]:
    """`out` is a file, or a folder for them. With no format, its ending picks one."""
    if out and not formats:
        formats = [name for name, file in FILE_NAMES.items() if Path(file).suffix == out.suffix]
        if not formats:
            raise UsageError("`--out` needs a format: `--html`, `--junit` or `--markdown`")
    written = {}
    for name in formats:
        is_file = out and len(formats) == 1 and out.suffix and not out.is_dir()
        path = out if out and is_file else (out or run.folder) / FILE_NAMES[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _render(name, run, root).encode())
        written[name] = path
    return written


def _render(name: str, run: Run, root: Path) -> str:
    if name == "junit":
        return render_junit(run.report)
    if name == "markdown":
        return render_report(run.report, _templates(root))
    from flipwatch.report.viewer import render_html

    return render_html(run, _templates(root))


def _templates(root: Path) -> Templates:
    """A run can be read with no suite at hand, as when it is a downloaded artifact."""
    try:
        return Templates.of(load_suite(root))
    except UsageError:
        return Templates()
