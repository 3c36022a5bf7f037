"""A fresh repository for each trial: what runs in it, and what is left afterwards."""

from flipwatch.sandbox.box import Sandbox
from flipwatch.sandbox.command import Command, Finished
from flipwatch.sandbox.folder import remove_kept
from flipwatch.sandbox.port import Port
from flipwatch.sandbox.sandboxes import Sandboxes
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.stop import Stop
from flipwatch.sandbox.tree import changes_between

__all__ = [
    "Command",
    "Finished",
    "Port",
    "Sandbox",
    "Sandboxes",
    "Secrets",
    "Stop",
    "changes_between",
    "remove_kept",
]
