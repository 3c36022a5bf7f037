"""The table of CLIs. All that is known of one is in its own file here."""

from typing import TYPE_CHECKING

from flipwatch.model.registry import Registry

if TYPE_CHECKING:
    from flipwatch.agents.adapter import Adapter
    from flipwatch.model.agent import AgentSpec

CLIS: "Registry[Adapter]" = Registry(
    "adapter",
    {
        "claude": "flipwatch.agents.clis.claude:ADAPTER",
        "codex": "flipwatch.agents.clis.codex:ADAPTER",
        "gemini": "flipwatch.agents.clis.gemini:ADAPTER",
        "grok": "flipwatch.agents.clis.grok:ADAPTER",
        "opencode": "flipwatch.agents.clis.opencode:ADAPTER",
        # Add at the end: of those that an unknown program is equally like, the first is taken.
        "copilot": "flipwatch.agents.clis.copilot:ADAPTER",
    },
    group="flipwatch.adapters",
)
DEFAULT_CLI = next(iter(CLIS))
"""For where nobody has chosen one."""


def adapter_of(spec: "AgentSpec") -> "Adapter":
    """For an agent that has a `cli`, in its mode."""
    return CLIS[str(spec.cli)].in_mode(spec.mode)
