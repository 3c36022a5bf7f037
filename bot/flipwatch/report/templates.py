"""Jinja templates: the built-in ones, under a suite's overrides."""

import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from flipwatch.model.errors import Problem, UsageError
from flipwatch.report import figures, inert
from flipwatch.util.text import clip, count

if TYPE_CHECKING:
    from flipwatch.suite import Suite

FILTERS = {
    "text": inert.text,
    "code": inert.code,
    "fence": inert.fence,
    "clip": clip,
    "counted": count,
    "tone": figures.tone,
    "percent": figures.percent,
    "rate": figures.rate,
    "pass_k": figures.pass_k,
    "sparkline": figures.sparkline,
    **figures.FORMATS,
}


def built_in_folder() -> Path:
    """A wheel holds the templates in the package; a checkout, at its top."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "templates"
    return shipped if shipped.is_dir() else package.parent.parent / "templates"


class Templates:
    def __init__(self, overrides: Path | None = None, *, former: bool = False) -> None:
        """With `former`, the built-in tables have the layout of the last release."""
        from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        self._overrides = overrides
        built_in = [built_in_folder() / "former"] * former + [built_in_folder()]
        folders = [overrides, *built_in] if overrides else built_in
        self._loader = FileSystemLoader(folders, encoding="utf-8-sig")
        # The sandbox is slow, and only a suite's own templates need it.
        self._environment = (ImmutableSandboxedEnvironment if overrides else Environment)(
            loader=self._loader,
            autoescape=select_autoescape(["html", "html.j2", "svg", "svg.j2"]),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            optimized=False,  # It takes longer than it saves, in a template that is used once.
        )
        self._environment.filters.update(FILTERS)

    @classmethod
    def of(cls, suite: "Suite", *, former: bool = False) -> "Templates":
        folder = suite.config.templates
        return cls(suite.root / folder if folder else None, former=former)

    def source(self, name: str) -> str:
        """A file that is not a template, such as a style sheet."""
        return self._loader.get_source(self._environment, name)[0]

    def render(self, name: str, /, **values: object) -> str:
        try:
            return self._environment.get_template(name).render(values)
        except Exception as error:
            if place := self._place_in_overrides(error):
                cause = getattr(error, "message", None) or str(error)
                raise UsageError(Problem(f"the template failed: {cause}", *place)) from error
            raise

    def _place_in_overrides(self, error: Exception) -> tuple[str, int | None] | None:
        """Jinja puts a template's lines in the traceback, which tells whose fault it is."""
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if self._overrides and Path(frame.filename).is_relative_to(self._overrides):
                return str(Path(frame.filename).relative_to(self._overrides.parent)), frame.lineno
        return None
