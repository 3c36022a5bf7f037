"""The `github` section of flipwatch.yaml."""

from typing import Literal

from pydantic import Field

from flipwatch.model.base import Spec, TextList

# Words joined by single separators: a safe part of what git allows in a branch's name.
BRANCH_NAME = r"^\w+([./+-]\w+)*$"


class Webhook(Spec):
    url_env: str = Field(default="FLIPWATCH_WEBHOOK_URL", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The name of the variable that holds the URL, which is a secret."""
    format: Literal["slack", "json"] = "slack"


class GitHubSettings(Spec):
    labels: TextList = ["flipwatch"]
    """For the bot's issues and its pull request."""
    assignees: TextList = []
    """For the bot's issues."""
    login: str | None = None
    """The bot's account, such as `my-app[bot]`. By default it is worked out from the token."""
    base: str | None = Field(default=None, pattern=BRANCH_NAME)
    """The branch that holds the baselines. By default, the repository's default branch."""
    branch: str = Field(default="flipwatch/baselines", pattern=BRANCH_NAME)
    """The branch of the rolling pull request."""
    pull_request: bool = True
    """Propose changed baselines in a rolling pull request."""
    webhook: Webhook | None = None
    """Where to announce a new flip."""
    allow_forks: bool = False
    """Run a fork's code on a self-hosted runner, under bubblewrap."""
    max_comment_trials: int = Field(default=20, ge=1)
    """The cap on `--trials` in a comment command."""
    bisect_minutes: float = Field(default=10, ge=0)
    """How long the bot may bisect flipped probes. 0 turns it off."""
