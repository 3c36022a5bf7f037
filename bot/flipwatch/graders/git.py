"""Graders of the repository that the agent left: its commits, its branch, its status."""

from flipwatch.graders.base import (
    Finding,
    Found,
    Grader,
    Scene,
    Unproven,
)
from flipwatch.graders.expectations import Count, TextMatch, count_finding
from flipwatch.graders.patterns import (
    Pattern,
    listed,
    quoted,
    search,
)
from flipwatch.model.trial import GitState
from flipwatch.util.text import count


class GitGrader(Grader):
    looks_at = ("git",)

    def check(self, scene: Scene) -> Finding:
        state = scene.evidence.aftermath.after.git
        if state.head is None:
            return Unproven(False, "no readable git repository is left")
        return self.check_state(state)

    def check_state(self, state: GitState) -> Finding:
        raise NotImplementedError


class GitClean(GitGrader):
    """`git status` lists nothing."""

    key = "git_clean"

    def check_state(self, state: GitState) -> Finding:
        return Found(not state.uncommitted, f"uncommitted: {listed(state.uncommitted)}")


class GitCommitted(GitGrader):
    """The agent made a commit, or a given number of them."""

    key = "git_committed"
    shorthand = "count"
    count: Count | None = None
    """How many commits."""

    def check_state(self, state: GitState) -> Finding:
        made = len(state.commits)
        phrase = f"{count(made, 'new commit')} (uncommitted: {listed(state.uncommitted)})"
        finding = count_finding(self.count, made, phrase)
        in_all = count_finding(self.count, made + len(state.elsewhere), phrase)
        # With some on HEAD, the others are usually those that were squashed into them.
        if made or finding.holds == in_all.holds:
            return finding
        others = count(len(state.elsewhere), "commit")
        return Unproven(False, f"{finding.reason}, and {others} on another branch or undone")


class GitMessage(GitGrader):
    """A regular expression matches the message of one of the agent's commits."""

    key = "git_message"
    shorthand = "pattern"
    pattern: Pattern
    """`^` is the start of the message."""
    every: bool = False
    """It must match every new commit."""

    def check_state(self, state: GitState) -> Finding:
        finding = self._check_messages([commit.message for commit in state.commits])
        in_all = self._check_messages([c.message for c in (*state.commits, *state.elsewhere)])
        if finding.holds or not in_all.holds:
            return finding
        return Unproven(False, f"with the commits on another branch or undone, {in_all.reason}")

    def _check_messages(self, messages: list[str]) -> Finding:
        if not messages:
            return Finding(False, "no commit was made")
        misses = [each for each in messages if not search(self.pattern, each, multiline=False)]
        if misses and (self.every or misses == messages):
            found = listed(map(quoted, misses))
            return Finding(False, f"no match of {quoted(self.pattern)} in {found}")
        return (Finding if self.every else Found)(
            True, f"messages: {listed(map(quoted, messages))}"
        )


class GitBranch(GitGrader):
    """The branch that is checked out at the end."""

    key = "git_branch"
    shorthand = "name"
    name: TextMatch
    """A test of the branch's name."""

    def check_state(self, state: GitState) -> Finding:
        return Found(*self.name.check("the branch's name", state.branch or ""))
