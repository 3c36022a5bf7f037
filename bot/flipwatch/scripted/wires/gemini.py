"""The Gemini API."""

import json

from flipwatch.scripted.exchange import (
    Asked,
    Json,
    Message,
    Reply,
    Response,
    Tool,
    as_events,
    as_json,
    text_of,
)
from flipwatch.scripted.wires import openai_chat

ROUTES: tuple[str, ...] = (":streamGenerateContent", ":generateContent")
COUNTS = {":countTokens": "totalTokens"}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
# Neither protocol counts cache writes apart from the input.
reportable = openai_chat.reportable


def read(path: str, body: Json) -> Asked:
    model, _, method = path.rpartition("/")[2].rpartition(":")
    settings = body.get("generationConfig") or {}
    calling = (body.get("toolConfig") or {}).get("functionCallingConfig") or {}
    allowed = calling.get("allowedFunctionNames") or []
    asked = Asked(
        model=model,
        stream=method == "streamGenerateContent",
        messages=[Message("system", text_of((body.get("systemInstruction") or {}).get("parts")))],
        tools=[tool for entry in body.get("tools") or [] for tool in _tools(entry)],
        forced_tool=allowed[0] if len(allowed) == 1 and calling.get("mode") == "ANY" else None,
        reply_schema=settings.get("responseJsonSchema") or settings.get("responseSchema"),
    )
    for content in body["contents"]:
        for part in content.get("parts") or []:
            asked.images += _images(part)
            if result := part.get("functionResponse"):
                asked.images += sum(map(_images, result.get("parts") or []))
                values = (result.get("response") or {}).values()
                asked.messages.append(Message("result", "\n".join(map(str, values))))
            elif call := part.get("functionCall"):
                asked.messages.append(Message("model", json.dumps(call.get("args"))))
            elif "text" in part:
                asked.messages.append(Message.by(content.get("role", "user"), part["text"]))
    return asked


def _images(part: Json) -> int:
    return int((part.get("inlineData") or {}).get("mimeType", "").startswith("image/"))


def _tools(entry: Json) -> list[Tool]:
    if "functionDeclarations" not in entry:
        return [Tool(name, form="hosted") for name in entry]
    return [
        Tool(
            function["name"],
            function.get("parametersJsonSchema") or function.get("parameters") or {},
            function.get("description") or "",
        )
        for function in entry["functionDeclarations"] or []
    ]


def write(asked: Asked, reply: Reply) -> Response:
    calls: list[Json] = [
        {"functionCall": {"id": key, "name": call.tool.name, "args": call.arguments}}
        for key, call in reply.calls.items()
    ]
    content = {"role": "model", "parts": calls or [{"text": reply.action}]}
    answer = {
        "responseId": reply.id,
        "modelVersion": asked.model,
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.usage.input + reply.usage.cache_read,
            "cachedContentTokenCount": reply.usage.cache_read,
            "candidatesTokenCount": reply.usage.output,
            "thoughtsTokenCount": reply.usage.reasoning,
            "totalTokenCount": reply.usage.total,
        },
    }
    return as_events([answer]) if asked.stream else as_json(answer)


def fault(status: int, message: str) -> Json:
    usual = "INTERNAL" if status >= 500 else "INVALID_ARGUMENT"
    return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, usual)}}
