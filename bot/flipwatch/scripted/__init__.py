"""The scripted model: a stand-in for a model provider that plays a probe's script."""

from flipwatch.scripted.model import ScriptedModel
from flipwatch.scripted.script import DEFAULT_USAGE, FINAL_WORD

__all__ = ["DEFAULT_USAGE", "FINAL_WORD", "ScriptedModel"]
