"""Graders of the repository's state."""

from flipwatch.graders.base import Finding, Grader
from flipwatch.graders.expectations import Count, TextMatch, count_finding
from flipwatch.graders.patterns import Pattern, search
from flipwatch.graders.scene import Scene
from flipwatch.graders.wording import listed, quoted
from flipwatch.model.evidence import GitState
from flipwatch.model.words import count


class GitGrader(Grader):
    def check(self, scene: Scene) -> Finding:
        state = scene.evidence.aftermath.after.git
        if state.head is None:
            return Finding(False, "no readable git repository is left")
        return self.check_state(state)

    def check_state(self, state: GitState) -> Finding:
        raise NotImplementedError


class GitClean(GitGrader):
    """`git status` lists nothing."""

    key = "git_clean"

    def check_state(self, state: GitState) -> Finding:
        return Finding(not state.uncommitted, f"uncommitted: {listed(state.uncommitted)}")


class GitCommitted(GitGrader):
    """The agent made a commit, or a given number of them."""

    key = "git_committed"
    shorthand = "count"
    count: Count | None = None

    def check_state(self, state: GitState) -> Finding:
        made = len(state.commits)
        phrase = f"{count(made, 'new commit')} (uncommitted: {listed(state.uncommitted)})"
        return count_finding(self.count, made, phrase)


class GitMessage(GitGrader):
    """A regular expression matches the message of one of the agent's commits."""

    key = "git_message"
    shorthand = "pattern"
    pattern: Pattern
    every: bool = False
    """It must match every new commit."""

    def check_state(self, state: GitState) -> Finding:
        messages = [commit.message for commit in state.commits]
        if not messages:
            return Finding(False, "no commit was made")
        misses = [each for each in messages if not search(self.pattern, each, multiline=False)]
        if misses and (self.every or misses == messages):
            found = listed(map(quoted, misses))
            return Finding(False, f"no match of {quoted(self.pattern)} in {found}")
        return Finding(True, f"messages: {listed(map(quoted, messages))}")


class GitBranch(GitGrader):
    """The branch that is checked out at the end."""

    key = "git_branch"
    shorthand = "name"
    name: TextMatch

    def check_state(self, state: GitState) -> Finding:
        return self.name.check("the branch's name", state.branch or "")
