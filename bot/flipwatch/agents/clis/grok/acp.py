"""Grok Build as an editor runs it."""

from functools import partial

from flipwatch.agents import acp
from flipwatch.agents.adapter import Mode
from flipwatch.agents.clis.grok.launch import launch
from flipwatch.agents.clis.grok.reader import GrokReader

_LIMITS = dict.fromkeys(("max_turns", "allow_tools", "deny_tools"), "it takes no limit over ACP")

MODE = Mode(
    partial(launch, over_acp=True), GrokReader, (*acp.OFFERS, "dry_shell"), acp.REFUSES | _LIMITS
)
