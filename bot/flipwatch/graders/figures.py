"""Graders of what a trial took. A figure that is not known is an error, never a pass."""

from typing import ClassVar, Literal

from flipwatch.graders.base import Finding, Grader, Scene, cannot_tell
from flipwatch.graders.expectations import Bounds, TextMatch, count_finding
from flipwatch.graders.output import PromptIndex
from flipwatch.graders.patterns import listed
from flipwatch.model.transcript import Part, Transcript


class FigureGrader(Grader, Bounds):
    shorthand = "max"
    looks_at: ClassVar[tuple[Part, ...]] = ("events", "children")
    unit: ClassVar[str]
    unknown: ClassVar[str] = "this agent does not report it"
    prompt_index: PromptIndex = None
    role: str | None = None
    """Only this role of a team."""

    @property
    def subject(self) -> str:
        return self.wanted

    def figure(self, transcript: Transcript) -> float | None:
        raise NotImplementedError

    def check(self, scene: Scene) -> Finding:
        figures = [self.figure(each) for each in scene.transcripts(self.prompt_index, self.role)]
        known = [figure for figure in figures if figure is not None]
        if len(known) < len(figures):
            raise cannot_tell(f"`{self.key}` is unknown: {self.unknown}")
        total = round(sum(known), 9)
        return count_finding(self, total, f"took {total:,.10g} {self.unit}")


class Turns(FigureGrader):
    """Replies of the main agent's model."""

    key = "turns"
    looks_at = ("events",)
    unit = "turns"

    def figure(self, transcript: Transcript) -> float | None:
        return transcript.figures.turns if transcript.has_events else None


class Tokens(FigureGrader):
    """Tokens, subagents included."""

    key = "tokens"
    unit = "tokens"
    of: Literal["total", "input", "cache_read", "cache_write", "output", "reasoning"] = "total"
    """The class of tokens to count."""

    @property
    def subject(self) -> str:
        return self.wanted if self.of == "total" else f"{self.of} {self.wanted}"

    def figure(self, transcript: Transcript) -> float | None:
        return getattr(transcript.usage, self.of) if transcript.usage else None


class Cost(FigureGrader):
    """Dollars."""

    key = "cost"
    unit = "dollars"
    unknown = "the agent reports no tokens, or its model needs an entry under `prices`"

    def figure(self, transcript: Transcript) -> float | None:
        return transcript.dollars


class Duration(FigureGrader):
    """Seconds that the agent ran."""

    key = "duration"
    looks_at = ()
    unit = "seconds"

    def figure(self, transcript: Transcript) -> float | None:
        return transcript.figures.seconds


class ChildModel(Grader):
    """A subagent ran, and every subagent used the given model."""

    key = "child_model"
    looks_at = ("events",)
    shorthand = "model"
    model: TextMatch
    """A test of the model's name."""

    @property
    def subject(self) -> str:
        return self.model.contains or self.model.equals or self.model.matches or ""

    def check(self, scene: Scene) -> Finding:
        models = _children_models(scene)
        if not models:
            return Finding(False, "no subagent ran")
        known = [model for model in models if model]
        if len(known) < len(models):
            raise cannot_tell("the CLI did not report which model a subagent used")
        holds, phrase = all(map(self.model.holds, known)), f"subagents used {listed(known)}"
        return Finding(holds, phrase if holds else f"{phrase}; expected a model {self.model}")


def _children_models(scene: Scene) -> list[str | None]:
    """A probe saw the requests themselves, which beats the CLI's word."""
    if scene.evidence.requests:
        return [each.model for each in scene.evidence.requests if each.sender == "child"]
    transcripts = scene.eventful(None)
    models = [child.model for transcript in transcripts for child in transcript.subagents]
    spawned = any(call.kind == "spawn" and not call.failed for call in scene.evidence.tool_calls)
    return models or ([None] if spawned else [])
