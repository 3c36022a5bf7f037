"""Agents: a prompt goes in, and a transcript comes out. Names load when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from flipwatch.agents.clis import CLIS

if TYPE_CHECKING:
    from flipwatch.agents.adapter import Adapter, Job, Launch, Layout
    from flipwatch.agents.agent import Agent, Ask
    from flipwatch.agents.credentials import missing_credential
    from flipwatch.agents.events import Event
    from flipwatch.agents.forms import package_of, prepare, unsupported
    from flipwatch.agents.logs import read_log
    from flipwatch.agents.npm import Package
    from flipwatch.agents.releases import Release, Releases
    from flipwatch.agents.stream import StreamReader

__all__ = [
    "CLIS",
    "Adapter",
    "Agent",
    "Ask",
    "Event",
    "Job",
    "Launch",
    "Layout",
    "Package",
    "Release",
    "Releases",
    "StreamReader",
    "missing_credential",
    "package_of",
    "prepare",
    "read_log",
    "unsupported",
]

_MODULES = {
    "adapter": ("Adapter", "Job", "Launch", "Layout"),
    "agent": ("Agent", "Ask"),
    "credentials": ("missing_credential",),
    "events": ("Event",),
    "forms": ("package_of", "prepare", "unsupported"),
    "logs": ("read_log",),
    "npm": ("Package",),
    "releases": ("Release", "Releases"),
    "stream": ("StreamReader",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
