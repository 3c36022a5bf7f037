"""opencode as an editor runs it."""

from functools import partial

from flipwatch.agents import acp
from flipwatch.agents.adapter import Mode
from flipwatch.agents.clis.opencode.launch import launch
from flipwatch.agents.clis.opencode.reader import OpencodeReader

MODE = Mode(
    partial(launch, over_acp=True),
    OpencodeReader,
    (*acp.OFFERS, "dry_shell", "compact"),
    acp.REFUSES,
)
