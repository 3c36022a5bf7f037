"""What goes wrong between the bot and GitHub."""


class GitHubError(Exception):
    """GitHub's API or its git server refused, or could not be reached."""

    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait
        """For a rate limit, the seconds until it may be over."""

    @property
    def forbidden(self) -> bool:
        """GitHub answers 404 for what a token may not see."""
        return self.status in (403, 404) and self.wait is None

    @property
    def unclear(self) -> bool:
        """The request may have been carried out all the same."""
        return self.status is None or self.status >= 500
