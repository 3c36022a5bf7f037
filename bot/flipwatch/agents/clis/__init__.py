"""The table of CLIs."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from flipwatch.model.errors import UsageError

if TYPE_CHECKING:
    from flipwatch.agents.adapter import Adapter

ENTRY_POINTS = "flipwatch.adapters"
_BUILT_IN = {
    "claude": "flipwatch.agents.clis.claude:ADAPTER",
    "codex": "flipwatch.agents.clis.codex:ADAPTER",
    "gemini": "flipwatch.agents.clis.gemini:ADAPTER",
    "grok": "flipwatch.agents.clis.grok:ADAPTER",
    "opencode": "flipwatch.agents.clis.opencode:ADAPTER",
}


def _plugged_in() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINTS)}


class _Clis(Mapping[str, "Adapter"]):
    """The built-in adapters and those of installed packages. Each is imported when it is used."""

    def __getitem__(self, name: str) -> "Adapter":
        target = _BUILT_IN.get(name) or _plugged_in()[name]
        try:
            adapter: Adapter = resolve_name(target)
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(
                f"cannot load the `{name}` adapter from `{target}`: {error}"
            ) from error
        return adapter

    def __contains__(self, name: object) -> bool:
        return name in _BUILT_IN or name in _plugged_in()

    def __iter__(self) -> Iterator[str]:
        return iter(_BUILT_IN | _plugged_in())

    def __len__(self) -> int:
        return len(_BUILT_IN | _plugged_in())


CLIS: Mapping[str, "Adapter"] = _Clis()
