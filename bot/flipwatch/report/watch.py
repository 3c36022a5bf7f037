"""What a release watch found, for the terminal."""

import shlex

from flipwatch.model.watch import WatchResult
from flipwatch.report.console import Styled, show
from flipwatch.report.inert import clip, one_line

_STYLES = {"safe": "green", "not safe": "red", "not judged": "magenta"}
_UNPINNED = {"safe": "nothing flipped", "not safe": "flipped", "not judged": "not judged"}


def print_watch(result: WatchResult) -> None:
    for each in result.releases:
        style = _STYLES[each.verdict]
        if each.pinned:
            upgrade = f"{each.agent}: the upgrade from {each.pinned} to {each.version} is "
            show(upgrade, Styled(each.verdict, style))
        else:
            show(f"{each.agent} {each.version}: ", Styled(_UNPINNED[each.verdict], style))
        for reason in each.reasons:
            show(clip(one_line(reason), 200), indent=2)
        if each.verdict == "not safe":
            show(
                f"To name the release: flipwatch bisect --flipped {shlex.quote(each.run)}", indent=2
            )
    for agent, error in result.errors.items():
        show(f"{agent}: ", Styled("not judged", "magenta"), f", {error}")
    if not (result.releases or result.errors):
        show("No new release.")
