"""One request to an OpenAI-compatible or Anthropic endpoint, for the `chat` agent and the judge."""

import os
from dataclasses import dataclass
from typing import Any

from flipwatch.agents.events import Event, anthropic_usage, one_line, provider_error
from flipwatch.model.agent import Endpoint
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import Usage
from flipwatch.sandbox.secrets import Secrets

_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_ANTHROPIC_MAX_TOKENS = 4096


@dataclass(frozen=True)
class Completion:
    text: str
    model: str | None
    usage: Usage | None
    cut_short: bool
    """The model stopped at `max_tokens`."""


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
    headers = {"authorization": f"Bearer {key}"} if (key := api_key(endpoint)) else {}
    answer = _post(endpoint, "/chat/completions", headers, body, timeout)
    choice = next(iter(answer.each("choices")), Event())
    if not choice["message"]:
        raise _unreadable(answer)
    counts = answer["usage"]
    usage = Usage.from_totals(
        cached_in_input=True,
        input=counts.count("prompt_tokens"),
        cache_read=counts["prompt_tokens_details"].count("cached_tokens"),
        output=counts.count("completion_tokens"),
        reasoning=counts["completion_tokens_details"].count("reasoning_tokens"),
    )
    text = choice["message"].content("content") or choice["message"].text("refusal")
    cut_short = choice.text("finish_reason") == "length"
    return Completion(text, answer.text("model") or None, usage if counts else None, cut_short)


def _ask_anthropic(
    endpoint: Endpoint, body: dict[str, Any], system: str, messages: list[Any], timeout: float
) -> Completion:
    limit = endpoint.max_tokens or _ANTHROPIC_MAX_TOKENS
    body |= {"system": system or None, "messages": messages, "max_tokens": limit}
    headers = {"anthropic-version": "2023-06-01"}
    headers |= {"x-api-key": key} if (key := api_key(endpoint)) else {}
    route = "/messages" if (endpoint.url or "").rstrip("/").endswith("/v1") else "/v1/messages"
    answer = _post(endpoint, route, headers, body, timeout)
    if not isinstance(answer.data.get("content"), list):
        raise _unreadable(answer)
    usage = anthropic_usage(answer["usage"]) if answer["usage"] else None
    cut_short = answer.text("stop_reason") == "max_tokens"
    return Completion(answer.content("content"), answer.text("model") or None, usage, cut_short)


def _post(
    endpoint: Endpoint, route: str, headers: dict[str, str], body: dict[str, Any], timeout: float
) -> Event:
    import httpx

    url = (endpoint.url or _URLS[endpoint.api]).rstrip("/").removesuffix(route) + route
    # Messages are masked before they are cut to length, which could leave half of a secret.
    secrets = Secrets()
    guard_endpoint(endpoint, secrets)
    shown = secrets.mask(url)
    payload = {name: value for name, value in body.items() if value is not None}
    try:
        response = httpx.post(url, headers=headers, json=payload, timeout=timeout)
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
        message = secrets.mask(f"cannot reach {url}: {error}")
        raise NotJudged(ErrorKind.PROVIDER_DOWN, message) from None
    text = secrets.mask(response.text)
    answer = Event.parse(text)
    if response.is_success and answer:
        return answer
    message = one_line(f"{shown} answered {response.status_code}: {_complaint(answer) or text}")
    if response.is_success:
        raise NotJudged(ErrorKind.UNREADABLE, message)
    fault = provider_error(message, response.status_code)
    raise NotJudged(fault.kind if fault else ErrorKind.SETUP, message)


def _complaint(answer: Event) -> str:
    return answer["error"].text("message") or answer.text("error") or answer.text("detail")


def _unreadable(answer: Event) -> NotJudged:
    """Some gateways report a provider's fault with status 200."""
    if fault := provider_error(_complaint(answer), answer["error"].count("code") or None):
        return NotJudged(fault.kind, fault.message)
    return NotJudged(ErrorKind.UNREADABLE, one_line(f"the reply holds no message: {answer.data}"))
