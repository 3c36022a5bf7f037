"""The `github` section of flipwatch.yaml."""

from pydantic import Field

from flipwatch.model.base import Spec, TextList


class GitHubSettings(Spec):
    labels: TextList = ["flipwatch"]
    assignees: TextList = []
    allow_forks: bool = False
    """Run a fork's code on a self-hosted runner, under bubblewrap."""
    max_comment_trials: int = Field(default=20, ge=1)
    """The cap on `--trials` in a comment command."""
    bisect_minutes: float = Field(default=10, ge=0)
    """How long the bot may bisect flipped probes. 0 turns it off."""
