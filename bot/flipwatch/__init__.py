"""A regression bot for coding agents. `__all__` is the public API; docs/python.md describes it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from flipwatch.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from flipwatch.agents.adapter import Adapter, Job, Launch, Layout, Login
    from flipwatch.agents.events import Event
    from flipwatch.agents.npm import Package
    from flipwatch.agents.stream import StreamReader
    from flipwatch.api import accept, run
    from flipwatch.graders import Finding, Found, Grader, Scene, register_grader
    from flipwatch.model.errors import UsageError
    from flipwatch.model.report import CellResult, RunReport

__all__ = [
    "Adapter",
    "CellResult",
    "Event",
    "Finding",
    "Found",
    "Grader",
    "Job",
    "Launch",
    "Layout",
    "Login",
    "Package",
    "RunReport",
    "Scene",
    "StreamReader",
    "UsageError",
    "__version__",
    "accept",
    "register_grader",
    "run",
]
# Loaded on first use, so that the command line starts without them.
_HOMES = {
    "api": ("accept", "run"),
    "agents.adapter": ("Adapter", "Job", "Launch", "Layout", "Login"),
    "agents.events": ("Event",),
    "agents.npm": ("Package",),
    "agents.stream": ("StreamReader",),
    "graders": ("Finding", "Found", "Grader", "Scene", "register_grader"),
    "model.errors": ("UsageError",),
    "model.report": ("CellResult", "RunReport"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"flipwatch.{module}"), name)
    raise AttributeError(f"module 'flipwatch' has no attribute {name!r}")
