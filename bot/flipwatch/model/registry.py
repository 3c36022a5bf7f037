"""A table of things that are found by name, so that a lower layer need not import them."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar

from flipwatch.model.errors import UsageError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """An entry that is written as `module:name` is imported when it is first used.

    With a `group`, installed packages add entries through that group of entry points.
    """

    def __init__(self, noun: str, entries: Mapping[str, T | str], group: str | None = None) -> None:
        self.entries = dict(entries)
        self._loaded: dict[str, T] = {}
        self._noun = noun
        self._group = group

    def __getitem__(self, name: str) -> T:
        if name in self._loaded:
            return self._loaded[name]
        entry = self.entries[name] if name in self.entries else self._installed()[name]
        if not isinstance(entry, str):
            return entry
        try:
            found: T = resolve_name(entry)
        except Exception as error:  # importing a package runs its code
            cause = f"cannot load the `{name}` {self._noun} from `{entry}`: {error}"
            raise UsageError(cause) from error
        self._loaded[name] = found
        return found

    def __contains__(self, name: object) -> bool:
        return name in self.entries or name in self._loaded or name in self._installed()

    def __iter__(self) -> Iterator[str]:
        """Looking through the installed packages is slow, so it is left until last."""
        known = list(self.entries)
        yield from known
        yield from (name for name in self._installed() if name not in known)

    def __len__(self) -> int:
        return len(self.entries.keys() | self._installed().keys())

    def at_hand(self) -> dict[str, T]:
        """The listed entries, and the installed ones already in use. Another may be broken."""
        return {name: self[name] for name in [*self.entries, *self._loaded]}

    def _installed(self) -> dict[str, str]:
        if self._group is None:
            return {}
        from importlib.metadata import entry_points

        return {entry.name: entry.value for entry in entry_points(group=self._group)}
