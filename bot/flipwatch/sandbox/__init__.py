"""A fresh repository for each trial: what runs in it, and what is left afterwards."""

from flipwatch.sandbox.process import Command, Finished, Port, Process, Pty, Stop
from flipwatch.sandbox.sandboxes import Sandbox, Sandboxes, remove_kept
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.state import changes_between

__all__ = [
    "Command",
    "Finished",
    "Port",
    "Process",
    "Pty",
    "Sandbox",
    "Sandboxes",
    "Secrets",
    "Stop",
    "changes_between",
    "remove_kept",
]
