"""Graders of what a CLI sent to the scripted model."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field

from flipwatch.graders.base import Finding, Grader, NothingSent, Scene, cannot_tell, doubted
from flipwatch.graders.expectations import Bounds, Count, TextMatch, TextTest, count_finding
from flipwatch.graders.json_data import ValueTest
from flipwatch.graders.output import PromptIndex
from flipwatch.graders.patterns import TellingPattern, Text, listed, misspelt
from flipwatch.graders.tool_names import PORTABLE_TOOLS, is_known_tool
from flipwatch.model.trial import ModelRequest
from flipwatch.util.text import count

Sender = Literal["main", "child", "side", "any"]


def strings_in(value: Any) -> Iterator[str]:
    """Every key and value as the model reads it, not as JSON escapes it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield str(key)
            yield from strings_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)
    elif isinstance(value, str):
        yield value
        # Some protocols carry a tool's arguments and result as JSON inside a string.
        if value.startswith(("{", "[")) and "\\" in value:
            with suppress(ValueError, RecursionError):
                yield from strings_in(json.loads(value))
    else:
        yield json.dumps(value)


class RequestGrader(Grader):
    reads_requests = True
    looks_at = ()  # the scripted model keeps every request whole
    by: Sender = "any"
    """Who sent the request. `side` is the CLI's housekeeping, such as asking for a title."""
    prompt_index: PromptIndex = None

    @property
    def scope(self) -> str:
        sender = {"main": " by the main agent", "child": " by a child", "side": " on the side"}
        prompt = "" if self.prompt_index is None else f" for prompt {self.prompt_index}"
        return sender.get(self.by, "") + prompt

    def chosen(self, scene: Scene) -> list[ModelRequest]:
        if scene.evidence.requests is None:
            raise cannot_tell(f"`{self.key}` needs a probe: a live trial's requests cannot be seen")
        return [
            request
            for request in scene.evidence.requests
            if self.by in ("any", request.sender)
            and self.prompt_index in (None, request.prompt_index)
        ]

    def requests(self, scene: Scene) -> list[ModelRequest]:
        """At least one: "no request holds it" would be true of a CLI that sent nothing."""
        if chosen := self.chosen(scene):
            return chosen
        if self.by == "side":  # nothing in a case calls for one
            raise cannot_tell(f"no request was sent{self.scope}, so `{self.label}` cannot tell")
        raise NothingSent(f"no request was sent{self.scope}")


class RequestSearch(RequestGrader):
    part: Literal["body", "system", "tools"] = Field(default="body", alias="in")
    """Where to look. `body` is all the request's text, decoded."""
    ignore_case: bool = False
    """Letter case does not count."""

    def apply(self, test: TextTest, scene: Scene) -> Finding:
        requests = self.requests(scene)
        where = "" if self.part == "body" else f" (in its {self.part})"
        for number, request in enumerate(requests, 1):
            if test.holds(text := self._text(request)):
                return test.check(f"request {number}{self.scope}{where}", text)
        reason = f"found no text {test} in {count(len(requests), 'request')}{self.scope}{where}"
        for other in scene.evidence.requests or []:
            if test.holds("\n".join(strings_in(other.body))):
                place = f"a {other.sender} request for prompt {other.prompt_index}"
                return Finding(False, f"{reason}; it is in the body of {place}")
        for request in requests:
            scene.require_unmasked(test.holds, self._text(request))
        return Finding(False, reason)

    def _text(self, request: ModelRequest) -> str:
        if self.part == "system":
            return request.system
        tools = self.part == "tools"
        return "\n".join(
            strings_in([t.model_dump() for t in request.tools] if tools else request.body)
        )


class RequestContains(RequestSearch):
    """A text reached the model."""

    key = "request_contains"
    shorthand = "text"
    text: Text
    """The text to look for."""

    def check(self, scene: Scene) -> Finding:
        return self.apply(TextTest(contains=self.text, ignore_case=self.ignore_case), scene)


class RequestMatches(RequestSearch):
    """A regular expression matches text that reached the model."""

    key = "request_matches"
    shorthand = "pattern"
    pattern: TellingPattern
    """The pattern to look for."""

    def check(self, scene: Scene) -> Finding:
        return self.apply(TextTest(matches=self.pattern, ignore_case=self.ignore_case), scene)


class ToolOffered(RequestGrader):
    """The CLI offered the model a tool."""

    key = "tool_offered"
    shorthand = "tool"
    tool: Text
    """The CLI's own name, or one of shell, write, read, skill and spawn."""
    by: Sender = "main"
    """Who sent the request."""

    def check(self, scene: Scene) -> Finding:
        offered = [tool for request in self.requests(scene) for tool in request.tools]
        if found := [tool.name for tool in offered if self.tool in (tool.name, tool.kind)]:
            return Finding(True, f"a request{self.scope} offers {listed(found)}")
        names = listed((tool.name for tool in offered), 30)
        finding = Finding(False, f"no request{self.scope} offers `{self.tool}`; offered: {names}")
        meant = misspelt(self.tool, [*(tool.name for tool in offered), *PORTABLE_TOOLS])
        is_other_tool = meant in PORTABLE_TOOLS and is_known_tool(self.tool)
        return doubted(finding, None if is_other_tool else meant and f"did you mean `{meant}`?")


class ImageSent(RequestGrader):
    """An image reached the model."""

    key = "image_sent"
    shorthand = "count"
    count: Count | None = None
    """Images in the request that has most."""

    def check(self, scene: Scene) -> Finding:
        most = max(request.images for request in self.requests(scene))
        phrase = f"{count(most, 'image')} reached the model{self.scope}"
        return count_finding(self.count, most, phrase)


class RequestCount(RequestGrader):
    """How many requests the CLI sent."""

    key = "request_count"
    shorthand = "count"
    count: Count | None = None
    """How many requests."""
    by: Sender = "main"
    """Who sent the request."""
    model: TextMatch | None = None
    """Only requests for this model."""

    def check(self, scene: Scene) -> Finding:
        chosen = self.chosen(scene)
        found = sum(not self.model or self.model.holds(each.model or "") for each in chosen)
        phrase = count(found, "request") + self.scope
        if self.model:
            models = listed(each.model or "unknown" for each in chosen)
            phrase += f" with a model {self.model} (models: {models})"
        return count_finding(self.count, found, phrase)


class OneRequest(RequestGrader):
    by: Sender = "main"
    """Who sent the request."""
    number: int = 0
    """Which of the requests, from 0. -1 is the last."""

    def request(self, scene: Scene) -> ModelRequest:
        requests = self.requests(scene)
        if not -len(requests) <= self.number < len(requests):
            raise NothingSent(f"only {count(len(requests), 'request')} came{self.scope}")
        return requests[self.number]


class RequestValue(OneRequest, ValueTest):
    """A place in a request's body exists, and perhaps has a given value."""

    key = "request_value"
    shorthand = "at"

    def check(self, scene: Scene) -> Finding:
        return self.check_value(f"request {self.number}{self.scope}", self.request(scene).body)


class RequestSize(OneRequest, Bounds):
    """How many characters a request's body has, as JSON."""

    key = "request_size"
    shorthand = "max"

    def check(self, scene: Scene) -> Finding:
        size = len(json.dumps(self.request(scene).body, ensure_ascii=False))
        return count_finding(
            self, size, f"request {self.number}{self.scope} has {size:,} characters"
        )
