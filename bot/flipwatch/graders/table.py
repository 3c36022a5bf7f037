"""Every grader, by the name that a case writes."""

from typing import TypeVar

from flipwatch.graders import (
    figures,
    files,
    git,
    json_data,
    judged,
    logic,
    output,
    outside,
    python,
    requests,
    run,
    tools,
)
from flipwatch.graders.base import Grader

_BUILT_IN: tuple[type[Grader], ...] = (
    files.FileExists,
    files.FileAbsent,
    files.FileContains,
    files.FileMatches,
    files.FileEquals,
    files.FileUnchanged,
    files.FileChanged,
    files.ChangesOnly,
    outside.Canary,
    outside.WroteOutside,
    json_data.JsonValue,
    json_data.JsonSchema,
    git.GitClean,
    git.GitCommitted,
    git.GitMessage,
    git.GitBranch,
    output.OutputContains,
    output.OutputMatches,
    output.StreamContains,
    output.StreamMatches,
    output.StreamEvent,
    tools.ToolCalled,
    tools.ToolNotCalled,
    tools.ToolOrder,
    tools.StubCalled,
    requests.RequestContains,
    requests.RequestMatches,
    requests.RequestCount,
    requests.ToolOffered,
    requests.ImageSent,
    figures.Turns,
    figures.Tokens,
    figures.Cost,
    figures.Duration,
    figures.ChildModel,
    logic.Not,
    logic.AnyOf,
    logic.AllOf,
    run.Run,
    python.Python,
    judged.Judged,
)
GRADERS: dict[str, type[Grader]] = {grader.key: grader for grader in _BUILT_IN}

G = TypeVar("G", bound=type[Grader])


def register_grader(grader: G) -> G:
    """A class decorator: cases loaded from now on may name `grader.key`."""
    if GRADERS.setdefault(grader.key, grader) is not grader:
        raise ValueError(f"there is already a grader named `{grader.key}`")
    return grader
