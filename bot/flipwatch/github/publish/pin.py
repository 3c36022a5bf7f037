"""The pull request that moves an agent's pin to a release on which nothing was lost."""

from flipwatch.github.api.remote import Remote, Tree
from flipwatch.github.publish.issues import PIN
from flipwatch.github.publish.markers import Item, Render
from flipwatch.github.publish.publication import Publication
from flipwatch.github.publish.pull_request import BaselinePullRequest, Proposal, propose, stamp_of
from flipwatch.github.publish.state import BotState, GoodRelease
from flipwatch.model.agent import family
from flipwatch.report import inert
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.config_edit import move_pin


def good_release(state: BotState, agent: str, base: Suite) -> GoodRelease | None:
    """One pin serves all of an agent's models, so they must agree."""
    upgrades = [each for name, each in state.upgrades.items() if family(name) == agent]
    spec = base.config.agents.get(agent)
    goods = [each.good for each in upgrades if each.good and spec and each.pinned == spec.version]
    if len(goods) < len(upgrades) or len({each.version for each in goods}) != 1:
        return None
    gains = [gain for each in goods for gain in each.gains]
    return goods[0].model_copy(update={"judged": sum(it.judged for it in goods), "gains": gains})


def propose_pin(agent: str, good: GoodRelease, base: Suite, tree: Tree | None) -> Proposal:
    """Raises UsageError where flipwatch.yaml cannot be edited."""
    stamp = stamp_of(tree)
    if tree:
        message = inert.text(f"Upgrade {agent} to {good.version}")
        tree.record([move_pin(tree.root, agent, good.version)], f"{message}\n\n{stamp}", seal=True)
        base = load_suite(tree.root)
    return propose(good.gains, base, tree, stamp)


class PinPullRequest(BaselinePullRequest):
    WITHDRAWN = "This upgrade is no longer proposed: the pin has moved, or the release is ignored."

    def __init__(
        self,
        publication: Publication,
        state: BotState,
        remote: Remote | None,
        proposal: Proposal,
        agent: str,
        good: GoodRelease | None,
    ) -> None:
        super().__init__(publication, state, remote, proposal, PIN + agent)
        self._agent, self._good = agent, good
        self._items = [Item("", agent, "upgrade", good.version), *self._items] if good else []

    def _title(self) -> str:
        assert self._good
        return self._publication.title(f"Upgrade {self._agent} to {inert.text(self._good.version)}")

    def _renderer(self) -> Render:
        upgrade = next(
            it for name, it in self._state.upgrades.items() if family(name) == self._agent
        )
        values = {"agent": self._agent, "good": self._good, "upgrade": upgrade}
        return self._publication.renderer("pin", **values)
