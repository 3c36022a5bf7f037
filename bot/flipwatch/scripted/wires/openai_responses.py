"""OpenAI Responses, with namespaces, deferred tools and tools that are called from code."""

import json
import re
from collections.abc import Iterator

from flipwatch.model.script import FaultName
from flipwatch.model.transcript import Usage
from flipwatch.scripted.exchange import (
    Asked,
    Call,
    Complaint,
    Json,
    Message,
    Reply,
    Response,
    Tool,
    as_events,
    as_json,
    blocks_of,
    count_blocks,
    text_of,
)
from flipwatch.scripted.wires import openai_chat

_DECLARATION = re.compile(r"declare const tools: \{ (\w+)\(\w+: (.*?)\): Promise<", re.DOTALL)
_FIELD = re.compile(r"(\w+)(\??): (\w*)")

ROUTES: tuple[str, ...] = ("/responses",)
COUNTS = {"/responses/input_tokens": "input_tokens"}
fault = openai_chat.fault
complaint = openai_chat.complaint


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


def read(path: str, body: Json) -> Asked:
    choice = body.get("tool_choice")
    asked = Asked(
        model=body.get("model"),
        stream=bool(body.get("stream")),
        messages=[Message("system", body.get("instructions") or "")],
        tools=list(_tools(body.get("tools") or [])),
        forced_tool=choice.get("name") if isinstance(choice, dict) else None,
        reply_schema=((body.get("text") or {}).get("format") or {}).get("schema"),
    )
    given = body["input"]
    items: list[Json] = [{"content": given}] if isinstance(given, str) else given
    for item in items:
        kind = item.get("type", "message")
        content = item.get("content") or item.get("output")
        asked.tools += _tools(item.get("tools") or [])
        if kind.endswith("_call"):
            arguments = item.get("arguments") or item.get("input") or ""
            asked.messages.append(Message("model", str(arguments)))
        elif kind.endswith("_output"):
            asked.messages.append(Message("result", text_of(content)))
        elif kind.endswith("message"):
            # One agent's message to another is marked as encrypted, and holds what we sent.
            sealed = [block.get("encrypted_content") or "" for block in blocks_of(content)]
            text = text_of(content) + "".join(sealed)
            asked.messages.append(Message.by(item.get("role", "user"), text))
        asked.images += count_blocks(content, "input_image")
    return asked


def _tools(entries: list[Json], namespace: str | None = None) -> Iterator[Tool]:
    for entry in entries:
        kind, name = entry["type"], entry.get("name") or entry["type"]
        about, parameters = entry.get("description") or "", entry.get("parameters") or {}
        if kind == "namespace":
            yield from _tools(entry["tools"], name)
        elif kind == "function":
            yield Tool(name, parameters, about, namespace)
        elif kind == "custom":
            yield (tool := Tool(name, {}, about, namespace, "text"))
            yield from nested_tools(tool)
        else:
            yield Tool(
                name, parameters, about, form="search" if kind == "tool_search" else "hosted"
            )


def reportable(usage: Usage) -> Usage:
    return usage


def write(asked: Asked, reply: Reply) -> Response:
    usage = reply.usage
    response = {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": 1,
        "model": asked.model,
        "status": "completed",
        "output": [item | {"status": "completed"} for item in _items(reply)],
        "usage": {
            "input_tokens": usage.input + usage.cache_read + usage.cache_write,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens": usage.output + usage.reasoning,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.total,
        },
    }
    if not asked.stream:
        return as_json(response)
    events = (event | {"sequence_number": n} for n, event in enumerate(_events(response)))
    return as_events(events, named=True)


def _items(reply: Reply) -> list[Json]:
    if reply.calls:
        return [_item(key, call) for key, call in reply.calls.items()]
    part: Json = {"type": "output_text", "text": reply.action, "annotations": []}
    return [{"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": [part]}]


def _item(key: str, call: Call) -> Json:
    if call.tool.through:
        call = Call(call.tool.through, as_code(call))
    item: Json = {"call_id": f"call_{key}"}
    if call.tool.form == "search":
        search = {"type": "tool_search_call", "id": f"tsc_{key}", "execution": "client"}
        return item | search | {"arguments": call.arguments}
    item["name"] = call.tool.name
    if call.tool.namespace:
        item["namespace"] = call.tool.namespace
    if call.tool.form == "text":
        return item | {"type": "custom_tool_call", "id": f"ctc_{key}", "input": call.arguments}
    arguments = json.dumps(call.arguments)
    return item | {"type": "function_call", "id": f"fc_{key}", "arguments": arguments}


def _events(response: Json) -> Iterator[Json]:
    opening: Json = response | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(response["output"]):
        yield from _item_events(index, item)
    yield {"type": "response.completed", "response": response}


def _item_events(index: int, item: Json) -> Iterator[Json]:
    place = {"item_id": item["id"], "output_index": index}
    begun = item | {"status": "in_progress"}
    deltas: list[Json] = []
    if item["type"] == "message":
        part, begun["content"] = item["content"][0], []
        place["content_index"] = 0
        deltas = [
            {"type": "response.content_part.added", "part": part | {"text": ""}},
            {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []},
            {"type": "response.output_text.done", "text": part["text"], "logprobs": []},
            {"type": "response.content_part.done", "part": part},
        ]
    elif item["type"] == "function_call":
        begun["arguments"] = ""
        deltas = [
            {"type": "response.function_call_arguments.delta", "delta": item["arguments"]},
            {"type": "response.function_call_arguments.done", "arguments": item["arguments"]},
        ]
    yield {"type": "response.output_item.added", "output_index": index, "item": begun}
    yield from (delta | place for delta in deltas)
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def complain(asked: Asked, name: FaultName, complaint: Complaint) -> Response:
    error = openai_chat.error_of(complaint)
    if not (asked.stream and name in ("rate_limit", "too_long", "refusal")):
        return as_json({"error": error}, complaint.status)
    # These are found only once the stream is open.
    response: Json = {"id": "resp_failed", "object": "response", "created_at": 1, "output": []}
    response["model"] = asked.model
    events: list[Json] = [
        {"type": "response.created", "response": response | {"status": "in_progress"}},
        {"type": "error", "error": error},
        {"type": "response.failed", "response": response | {"status": "failed", "error": error}},
    ]
    return as_events((each | {"sequence_number": n} for n, each in enumerate(events)), named=True)
