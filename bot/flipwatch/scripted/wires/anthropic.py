"""Anthropic Messages."""

import json
from collections.abc import Iterator

from flipwatch.model.script import FaultName
from flipwatch.model.transcript import Usage
from flipwatch.scripted.exchange import (
    Asked,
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

ROUTES: tuple[str, ...] = ("/messages",)
COUNTS = {"/messages/count_tokens": "input_tokens"}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def read(path: str, body: Json) -> Asked:
    asked = Asked(
        model=body.get("model"),
        stream=bool(body.get("stream")),
        messages=[Message("system", text_of(body.get("system")))],
        tools=[_tool(entry) for entry in body.get("tools") or []],
        forced_tool=(body.get("tool_choice") or {}).get("name"),
        reply_schema=((body.get("output_config") or {}).get("format") or {}).get("schema"),
    )
    for message in body["messages"]:
        role = message["role"]
        asked.images += count_blocks(message["content"], "image")
        for block in blocks_of(message["content"]):
            if block["type"] == "tool_result":
                asked.images += count_blocks(block.get("content"), "image")
                asked.messages.append(Message("result", text_of(block.get("content"))))
            elif block["type"] == "tool_use":
                asked.messages.append(Message("model", json.dumps(block["input"])))
            elif block["type"] == "text":
                asked.messages.append(Message.by(role, block["text"]))
    return asked


def _tool(entry: Json) -> Tool:
    if "input_schema" not in entry:
        return Tool(entry.get("name") or entry["type"], form="hosted")
    return Tool(entry["name"], entry["input_schema"], entry.get("description") or "")


def reportable(usage: Usage) -> Usage:
    return usage.model_copy(update={"output": usage.output + usage.reasoning, "reasoning": 0})


def write(asked: Asked, reply: Reply, stop_reason: str = "end_turn") -> Response:
    calls: list[Json] = [
        {"type": "tool_use", "id": f"toolu_{key}", "name": call.tool.name, "input": call.arguments}
        for key, call in reply.calls.items()
    ]
    message = {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": asked.model,
        "content": calls or [{"type": "text", "text": reply.action}],
        "stop_reason": "tool_use" if calls else stop_reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.usage.input,
            "cache_read_input_tokens": reply.usage.cache_read,
            "cache_creation_input_tokens": reply.usage.cache_write,
            "output_tokens": reply.usage.output,
        },
    }
    return as_events(_events(message), named=True) if asked.stream else as_json(message)


def _events(message: Json) -> Iterator[Json]:
    usage = message["usage"]
    # Like the real API, the stream opens before the output has been counted.
    opening = usage | {"output_tokens": min(1, usage["output_tokens"])}
    yield {
        "type": "message_start",
        "message": message | {"content": [], "stop_reason": None, "usage": opening},
    }
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def fault(status: int, message: str) -> Json:
    usual = "api_error" if status >= 500 else "invalid_request_error"
    return {"type": "error", "error": {"type": _ERRORS.get(status, usual), "message": message}}


def complaint(name: FaultName, model: str, wait: float) -> Complaint:
    limit = "This request would exceed your organization's rate limit of 50 requests per minute."
    return {
        "rate_limit": Complaint(429, limit),
        "overloaded": Complaint(529, "Overloaded"),
        "bad_key": Complaint(401, "invalid x-api-key"),
        "no_model": Complaint(404, f"model: {model}"),
        "no_credit": Complaint(400, "Your credit balance is too low to access the Anthropic API."),
        "usage_limit": Complaint(400, "You have reached your specified API usage limits."),
        "too_long": Complaint(400, "prompt is too long: 1213462 tokens > 1000000 maximum"),
        "refusal": Complaint(400, "stop_reason: refusal"),
    }[name]


def complain(asked: Asked, name: FaultName, complaint: Complaint) -> Response:
    if name == "refusal":
        return write(asked, Reply("", id="refused"), "refusal")
    return as_json(fault(complaint.status, complaint.message), complaint.status)
