"""One request to an OpenAI-compatible or Anthropic endpoint, for the `chat` agent and the judge."""

import json
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flipwatch.agents.events import Event, anthropic_usage, one_line
from flipwatch.agents.faults import Cause, provider_error, wait_in_headers
from flipwatch.model.agent import Endpoint
from flipwatch.model.errors import ErrorKind, NotJudged, TrialError
from flipwatch.model.transcript import Usage
from flipwatch.sandbox.secrets import Secrets

if TYPE_CHECKING:
    import ssl

    import httpx

_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_ANTHROPIC_MAX_TOKENS = 4096
_AZURE = re.compile(r"^https://[^/?]+\.azure(-api)?\.(com|net|us|cn)[:/]|[?&]api-version=", re.I)


@dataclass(frozen=True)
class Completion:
    text: str
    model: str | None
    usage: Usage | None
    cut_short: bool
    """The model stopped at `max_tokens`."""


class Unusable(NotJudged):
    """The reply was held back, or broke off. Its tokens are billed all the same."""

    def __init__(self, reply: Completion, error: TrialError) -> None:
        super().__init__(error.kind, error.message)
        self.reply, self.error = reply, error


def _refusal(reply: Completion, reason: str) -> Unusable:
    message = one_line(f"{Cause.REFUSED.label}: {reason}")
    return Unusable(reply, TrialError(kind=Cause.REFUSED.kind, message=message))


def key_variable(endpoint: Endpoint) -> str | None:
    """The variable that holds the key. A provider's own key never goes to another URL unasked."""
    return endpoint.key_env or (None if endpoint.url else _KEYS[endpoint.api])


def api_key(endpoint: Endpoint) -> str:
    return os.environ.get(key_variable(endpoint) or "", "").strip()


def guard_endpoint(endpoint: Endpoint, secrets: Secrets) -> None:
    secrets.add(api_key(endpoint))
    secrets.add_urls(endpoint.url)


def missing_key(endpoint: Endpoint) -> str | None:
    variable = key_variable(endpoint)
    return f"no key: set `{variable}`" if variable and not api_key(endpoint) else None


def complete(
    endpoint: Endpoint,
    model: str | None,
    system: str,
    conversation: str | list[str],
    *,
    timeout: float,
) -> Completion:
    """Ask once. A list holds the user's and the model's messages by turns. Raises NotJudged."""
    if problem := missing_key(endpoint):
        raise NotJudged(ErrorKind.AUTH, problem)
    texts = [conversation] if isinstance(conversation, str) else conversation
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    body = {"model": model, "temperature": endpoint.temperature}
    ask = _ask_anthropic if endpoint.api == "anthropic" else _ask_openai
    return ask(endpoint, body, system, messages, timeout)


def _ask_openai(
    endpoint: Endpoint, body: dict[str, Any], system: str, messages: list[Any], timeout: float
) -> Completion:
    opening = [{"role": "system", "content": system}] if system else []
    # OpenAI's reasoning models refuse `max_tokens`, and most other servers know nothing else.
    limit = "max_tokens" if endpoint.url else "max_completion_tokens"
    body |= {"messages": opening + messages, limit: endpoint.max_tokens}
    answer = _post(endpoint, "/chat/completions", _openai_key(endpoint), body, timeout)
    choice = next(iter(answer.each("choices")), Event())
    message, finish = choice["message"], choice.text("finish_reason")
    usage = _openai_usage(answer["usage"]) if answer["usage"] else None
    text, model = message.content("content"), answer.text("model") or None
    reply = Completion(text, model, usage, cut_short=finish == "length")
    # Google adds its reason to the word.
    if reason := finish if finish.startswith("content_filter") else message.text("refusal"):
        raise _refusal(reply, reason)
    if not message or choice["error"]:
        fault = _unreadable(choice if choice["error"] else answer)
        raise Unusable(reply, fault.error) if usage and usage.total else fault
    return reply


def _openai_key(endpoint: Endpoint) -> dict[str, str]:
    key = api_key(endpoint)
    # Azure takes only an Entra token, which is a JWT, as a bearer.
    if key and _AZURE.search(endpoint.url or "") and not key.startswith("eyJ"):
        return {"api-key": key}
    return {"authorization": f"Bearer {key}"} if key else {}


def _openai_usage(counts: Event) -> Usage:
    prompt, completion = counts.count("prompt_tokens"), counts.count("completion_tokens")
    # xAI and Google leave the reasoning out of the completion. The total shows it.
    apart = max(0, counts.count("total_tokens") - prompt - completion) if prompt else 0
    return Usage.from_totals(
        cached_in_input=True,
        input=prompt,
        cache_read=counts["prompt_tokens_details"].count("cached_tokens"),
        output=completion + apart,
        reasoning=apart or counts["completion_tokens_details"].count("reasoning_tokens"),
    )


def _ask_anthropic(
    endpoint: Endpoint, body: dict[str, Any], system: str, messages: list[Any], timeout: float
) -> Completion:
    limit = endpoint.max_tokens or _ANTHROPIC_MAX_TOKENS
    body |= {"system": system or None, "messages": messages, "max_tokens": limit}
    headers = {"anthropic-version": "2023-06-01"}
    headers |= {"x-api-key": key} if (key := api_key(endpoint)) else {}
    answer = _post(endpoint, "/v1/messages", headers, body, timeout)
    if not isinstance(answer.data.get("content"), list):
        raise _unreadable(answer)
    usage = anthropic_usage(answer["usage"]) if answer["usage"] else None
    stop = answer.text("stop_reason")
    cut_short = stop in ("max_tokens", "model_context_window_exceeded")
    reply = Completion(answer.content("content"), answer.text("model") or None, usage, cut_short)
    if stop == "refusal":
        raise _refusal(reply, answer["stop_details"].text("explanation") or "stop_reason: refusal")
    return reply


def _post(
    endpoint: Endpoint, route: str, headers: dict[str, str], body: dict[str, Any], timeout: float
) -> Event:
    import httpx

    base, mark, query = (endpoint.url or _URLS[endpoint.api]).partition("?")
    base = base.rstrip("/").removesuffix(route)
    base = base.removesuffix("/v1") if route.startswith("/v1/") else base
    url = base + route + mark + query
    # Messages are masked before they are cut to length, which could leave half of a secret.
    secrets = Secrets()
    guard_endpoint(endpoint, secrets)
    shown = secrets.mask(base + route)  # A query may hold a key.
    payload = {name: value for name, value in body.items() if value is not None}
    try:
        with http_client() as client:
            response = client.post(url, headers=headers, json=payload, timeout=timeout)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        # It is not repeated, since there is no telling which part of it is a password.
        raise NotJudged(ErrorKind.SETUP, "the endpoint's `url` is not an http(s) URL") from None
    except (httpx.LocalProtocolError, UnicodeEncodeError):
        message = f"`{key_variable(endpoint)}` holds characters that no key has"
        raise NotJudged(ErrorKind.AUTH, message) from None
    except httpx.TimeoutException:
        message = f"no reply from {shown} in {timeout:g} s"
        raise NotJudged(ErrorKind.PROVIDER_DOWN, message) from None
    except httpx.HTTPError as error:
        raise _unreached(shown, secrets.mask(str(error)), error) from None
    text = secrets.mask(response.text)
    # Google wraps an error in a list.
    answer = Event.parse(text) or Event.parse(text.strip().removeprefix("[").removesuffix("]"))
    if response.is_success and answer:
        return answer
    message = f"{shown} answered {response.status_code}: {_complaint(answer) or text}"
    if response.is_success:
        raise NotJudged(ErrorKind.UNREADABLE, one_line(message))
    wait = wait_in_headers(response.headers)
    fault = provider_error(
        message, response.status_code, details=_details(answer), retry_after=wait
    )
    raise NotJudged.of(fault) if fault else NotJudged(ErrorKind.SETUP, one_line(message))


def http_client() -> "httpx.Client":
    """It trusts the system's certificates, and goes through the environment's proxy."""
    import httpx

    try:
        return httpx.Client(verify=_certificates())
    except OSError as error:
        raise NotJudged(ErrorKind.SETUP, f"cannot use `SSL_CERT_FILE`: {error}") from None
    except (httpx.InvalidURL, ValueError, ImportError):
        # Its message could hold the proxy's password.
        cause = "`HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` or `NO_PROXY` cannot be used"
        raise NotJudged(ErrorKind.SETUP, cause, "a proxy must be an http(s) URL") from None


def _certificates() -> "ssl.SSLContext":
    import ssl

    import certifi
    import truststore

    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if file or folder:
        return ssl.create_default_context(cafile=file or None, capath=folder or None)
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())  # A slim image has no store.
    return context


def _unreached(url: str, reason: str, error: Exception) -> NotJudged:
    """No wait mends a certificate, or a proxy that says no."""
    import httpx

    if "certificate" in reason.lower():
        fix = "add its authority to the system's store, or name it in `SSL_CERT_FILE`"
        return NotJudged(ErrorKind.SETUP, f"cannot trust {url}: {reason}", fix)
    if isinstance(error, httpx.ProxyError) and reason.startswith(("403", "407")):
        return NotJudged(ErrorKind.SETUP, f"the proxy refused {url}: {reason}")
    return NotJudged(ErrorKind.PROVIDER_DOWN, f"cannot reach {url}: {reason}")


def _complaint(answer: Event) -> str:
    told = (answer.text(key) for key in ("error", "detail", "message"))
    return answer["error"].text("message") or next(filter(None, told), "")


def _details(answer: Event) -> str:
    """An error's codes often tell more than its message."""
    return json.dumps(answer["error"].data)


def _unreadable(answer: Event) -> NotJudged:
    """Some gateways report a provider's fault with status 200."""
    status = answer["error"].count("code") or None
    if fault := provider_error(_complaint(answer), status, details=_details(answer)):
        return NotJudged.of(fault)
    return NotJudged(ErrorKind.UNREADABLE, one_line(f"the reply holds no message: {answer.data}"))
