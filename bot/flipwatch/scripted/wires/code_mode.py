"""Code mode: one tool runs JavaScript, and its description declares what that code can call."""

import json
import re
from collections.abc import Iterator

from flipwatch.scripted.exchange import Call, Tool

_DECLARATION = re.compile(r"declare const tools: \{ (\w+)\(\w+: (.*?)\): Promise<", re.DOTALL)
_FIELD = re.compile(r"(\w+)(\??): (\w*)")


def nested_tools(runner: Tool) -> Iterator[Tool]:
    for name, shape in _DECLARATION.findall(runner.description):
        if shape == "string":
            yield Tool(name, form="text", through=runner)
            continue
        fields = _FIELD.findall(re.sub(r"//.*", "", shape))
        parameters = {
            "type": "object",
            "properties": {field: {"type": kind.lower() or "string"} for field, _, kind in fields},
            "required": [field for field, optional, _ in fields if not optional],
        }
        yield Tool(name, parameters, through=runner)


def as_code(call: Call) -> str:
    return f"text(await tools.{call.tool.name}({json.dumps(call.arguments)}))"
