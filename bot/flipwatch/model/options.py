"""What a run was asked to do. It is stored with the run, so that `--resume` can go on with it."""

from typing import Literal

from flipwatch.model.base import Record


class Budget(Record):
    unit: Literal["dollars", "tokens", "trials"]
    amount: float


class RunOptions(Record):
    cases: list[str] = []
    agents: list[str] = []
    """Each is NAME or NAME@VERSION."""
    models: list[str] = []
    tags: list[str] = []
    cells: list[tuple[str, str]] | None = None
    """Only these pairs of case and agent."""
    probes_only: bool = False
    reproduce: bool = False
    controls: bool = False
    trials: int | None = None
    jobs: int | None = None
    timeout: float | None = None
    keep: bool = False
    shard: tuple[int, int] | None = None
    budget: Budget | None = None
    no_skips: bool = False
    fail_on: Literal["fail"] | None = None
    read_only_history: bool = False
    trusted_config: str | None = None
    """A flipwatch.yaml whose containment settings replace the suite's own."""
    require_isolation: bool = False

    @property
    def writes_history(self) -> bool:
        """An experiment with another release or timeout says nothing about the usual ones."""
        overridden = self.reproduce or self.timeout or any("@" in name for name in self.agents)
        return not (self.read_only_history or self.controls or overridden)
