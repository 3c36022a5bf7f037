"""The Gemini API."""

import json

from flipwatch.model.script import FaultName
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


def complaint(name: FaultName, model: str, wait: float) -> Complaint:
    too_long = "The input token count (1196265) exceeds the maximum number of tokens allowed."
    return {
        "rate_limit": _over_quota("Minute", model, wait),
        "overloaded": Complaint(503, "The model is overloaded. Please try again later."),
        "bad_key": Complaint(400, "API key not valid. Please pass a valid API key."),
        "no_model": Complaint(404, f"models/{model} is not found for API version v1beta."),
        "no_credit": Complaint(429, "Your prepayment credits are depleted."),
        "usage_limit": _over_quota("Day", model, wait),
        "too_long": Complaint(400, too_long),
        "refusal": Complaint(400, "finishReason: SAFETY"),
    }[name]


def _over_quota(period: str, model: str, wait: float) -> Complaint:
    """A day's quota has the words of a minute's, and as short a wait. Only its id differs."""
    metric = "generativelanguage.googleapis.com/generate_content_free_tier_requests"
    message = (
        "You exceeded your current quota, please check your plan and billing details. "
        "For more information, head to: https://ai.google.dev/gemini-api/docs/rate-limits.\n"
        f"* Quota exceeded for metric: {metric}, limit: 20, model: {model}\n"
        f"Please retry in {wait}s."
    )
    quota = {"quotaMetric": metric, "quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [quota]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{wait}s"},
    ]
    return Complaint(429, message, {"details": details})


def complain(asked: Asked, name: FaultName, complaint: Complaint) -> Response:
    if name == "refusal":
        answer = {
            "candidates": [{"index": 0, "finishReason": "SAFETY"}],
            "modelVersion": asked.model,
        }
        return as_events([answer]) if asked.stream else as_json(answer)
    error = fault(complaint.status, complaint.message)["error"] | complaint.fields
    return as_json({"error": error}, complaint.status)
