"""OpenAI Chat Completions."""

import json
import time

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
    count_blocks,
    text_of,
)

ROUTES: tuple[str, ...] = ("/chat/completions",)
COUNTS: dict[str, str] = {}
_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def read(path: str, body: Json) -> Asked:
    choice = body.get("tool_choice")
    shape = (body.get("response_format") or {}).get("json_schema") or {}
    asked = Asked(
        model=body.get("model"),
        stream=bool(body.get("stream")),
        tools=[_tool(entry) for entry in body.get("tools") or []],
        forced_tool=choice.get("function", {}).get("name") if isinstance(choice, dict) else None,
        reply_schema=shape.get("schema"),
    )
    for message in body["messages"]:
        asked.images += count_blocks(message.get("content"), "image_url")
        asked.messages.append(Message.by(message["role"], text_of(message.get("content"))))
        for call in message.get("tool_calls") or []:
            said = call["custom"]["input"] if "custom" in call else call["function"]["arguments"]
            asked.messages.append(Message("model", said))
    return asked


def _tool(entry: Json) -> Tool:
    if custom := entry.get("custom"):
        return Tool(custom["name"], {}, custom.get("description") or "", form="text")
    if not (function := entry.get("function")):
        return Tool(entry["type"], form="hosted")
    return Tool(
        function["name"], function.get("parameters") or {}, function.get("description") or ""
    )


def _call(call: Call) -> Json:
    if call.tool.form == "text":
        return {"type": "custom", "custom": {"name": call.tool.name, "input": call.arguments}}
    function = {"name": call.tool.name, "arguments": json.dumps(call.arguments)}
    return {"type": "function", "function": function}


def reportable(usage: Usage) -> Usage:
    return usage.model_copy(update={"input": usage.input + usage.cache_write, "cache_write": 0})


def write(asked: Asked, reply: Reply, finish: str = "stop") -> Response:
    message: Json = {"role": "assistant", "content": reply.action}
    if reply.calls:
        calls = [
            {"index": index, "id": f"call_{key}", **_call(call)}
            for index, (key, call) in enumerate(reply.calls.items())
        ]
        message |= {"content": None, "tool_calls": calls}
        finish = "tool_calls"
    usage = {
        "prompt_tokens": reply.usage.input + reply.usage.cache_read,
        "prompt_tokens_details": {"cached_tokens": reply.usage.cache_read},
        "completion_tokens": reply.usage.output + reply.usage.reasoning,
        "completion_tokens_details": {"reasoning_tokens": reply.usage.reasoning},
        "total_tokens": reply.usage.total,
    }
    head: Json = {"id": f"chatcmpl-{reply.id}", "created": 1, "model": asked.model}
    if not asked.stream:
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return as_json(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    head["object"] = "chat.completion.chunk"
    chunks = [
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        head | {"choices": [], "usage": usage},
    ]
    return as_events(chunks, end="data: [DONE]\n\n")


def fault(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = _CODES.get(status, kind)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def complaint(name: FaultName, model: str, wait: float) -> Complaint:
    limit = f"Rate limit reached for {model} on tokens per min (TPM). Please try again in {wait}s."
    quota = "You exceeded your current quota, please check your plan and billing details."
    too_long = "Your input exceeds the context window of this model."
    flagged = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
    days = 3 * 24 * 3600
    reset = {"resets_at": int(time.time()) + days, "resets_in_seconds": days}
    return {
        "rate_limit": Complaint(429, limit, {"type": "tokens"}),
        "overloaded": Complaint(
            503, "Our servers are currently overloaded.", {"code": "server_is_overloaded"}
        ),
        "bad_key": Complaint(401, "Incorrect API key provided."),
        "no_model": Complaint(404, f"The model `{model}` does not exist."),
        "no_credit": Complaint(429, quota, dict.fromkeys(("type", "code"), "insufficient_quota")),
        "usage_limit": Complaint(
            429,
            "The usage limit has been reached",
            {"type": "usage_limit_reached", "code": None, "plan_type": "plus", **reset},
        ),
        "too_long": Complaint(400, too_long, {"code": "context_length_exceeded"}),
        "refusal": Complaint(400, flagged, {"code": "invalid_prompt"}),
    }[name]


def error_of(complaint: Complaint) -> Json:
    return dict(fault(complaint.status, complaint.message)["error"], **complaint.fields)


def complain(asked: Asked, name: FaultName, complaint: Complaint) -> Response:
    if name == "refusal":
        return write(asked, Reply("", id="refused"), "content_filter")
    return as_json({"error": error_of(complaint)}, complaint.status)
