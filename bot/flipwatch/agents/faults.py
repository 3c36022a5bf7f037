"""What a provider's error means: wait and retry, stop this agent, or a fault of the request."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum

from flipwatch.agents.events import one_line
from flipwatch.model.errors import ErrorKind, TrialError

LONGEST_WAIT = 3600
"""Seconds. A limit that lasts this long is a quota, which no run waits out."""
_MOST_READ = 8_000


class Cause(Enum):
    """Its kind, and a name where that says too little. Of several that fit, the first is meant."""

    TOO_LONG = ErrorKind.REQUEST, "the prompt is too long"
    REFUSED = ErrorKind.REQUEST, "the provider refused the request"
    NO_CREDIT = ErrorKind.QUOTA, "the account has no credit left"
    DAILY_QUOTA = ErrorKind.QUOTA, "the day's quota is spent"
    USAGE_LIMIT = ErrorKind.QUOTA, ""
    BAD_KEY = ErrorKind.AUTH, ""
    NO_MODEL = ErrorKind.MODEL_MISSING, ""
    THROTTLED = ErrorKind.RATE_LIMIT, ""
    DOWN = ErrorKind.PROVIDER_DOWN, ""

    def __init__(self, kind: ErrorKind, label: str) -> None:
        self.kind, self.label = kind, label


Faults = Mapping[Cause, tuple[str, ...]]
"""The codes and words that tell each cause, as regular expressions."""

# These outrank the status: an empty account is a 400, a 403 or a 429, by provider. All are tried,
# since a gateway passes on the errors of any.
PROVIDERS: dict[str, Faults] = {
    "Anthropic": {
        Cause.TOO_LONG: ("prompt is too long", "request_too_large", "exceed context limit"),
        Cause.REFUSED: (r"stop_reason\W+refusal",),
        Cause.NO_CREDIT: ("credit balance", "billing_error"),
        Cause.USAGE_LIMIT: (r"reached your specified [\w ]*usage limit", "spend_limit_reached"),
        Cause.BAD_KEY: ("invalid x-api-key", "organization has been disabled"),
        Cause.THROTTLED: (r"would exceed [\w ']*rate limit",),
        Cause.DOWN: ("overloaded_error",),
    },
    "OpenAI": {
        Cause.TOO_LONG: (
            "context_length_exceeded",
            "exceeds the context window",
            "maximum context length",
            "request too large",  # A 429, for more tokens than a minute allows.
        ),
        Cause.REFUSED: ("content[_ ]filter", "(content|cyber)_policy", "prompt was flagged"),
        Cause.NO_CREDIT: (
            "insufficient_quota",
            "billing_(hard_limit_reached|not_active)",
            # Google opens a minute's limit with the same words.
            "exceeded your current quota(?!.*(google|retry in))",
        ),
        Cause.DAILY_QUOTA: (r"per day \([RT]PD\)",),
        Cause.USAGE_LIMIT: ("usage_limit_reached", "usage limit has been reached"),
        Cause.BAD_KEY: ("(incorrect|invalid)[ _]api[ _]key",),
        Cause.NO_MODEL: ("model_not_found", "does not have access to model"),
        Cause.THROTTLED: ("rate limit reached",),
        Cause.DOWN: ("server_is_overloaded", "slow_down"),
    },
    "Google": {
        Cause.TOO_LONG: ("input token count.{0,40}exceeds",),
        Cause.REFUSED: ("PROHIBITED_CONTENT", "blockReason", r"finishReason\W+SAFETY"),
        Cause.NO_CREDIT: ("credits are depleted", "spend(ing)? cap", r"metric: \S+ limit: 0\b"),
        Cause.DAILY_QUOTA: (r"(Requests|Tokens)\w*PerDay", "(requests|model)[ _]per[ _]day"),
        Cause.USAGE_LIMIT: ("exhausted your capacity",),
        Cause.BAD_KEY: ("API_KEY_INVALID", "API key (not valid|expired)"),
        Cause.NO_MODEL: ("is not found for API version",),
        Cause.THROTTLED: ("quota exceeded for", "resource has been exhausted"),
        Cause.DOWN: ("MODEL_CAPACITY_EXHAUSTED", "no capacity available", "model is overloaded"),
    },
    "xAI": {
        Cause.TOO_LONG: ("maximum prompt length",),
        Cause.REFUSED: ("violates usage guidelines",),
        Cause.NO_CREDIT: ("used all available credits", "run out of credits", "have any credits"),
        Cause.NO_MODEL: ("model not found",),
    },
    "Azure": {
        Cause.REFUSED: ("content management policy", "ResponsibleAIPolicyViolation"),
        Cause.BAD_KEY: ("invalid subscription key",),
        Cause.NO_MODEL: ("DeploymentNotFound", "deployment for this resource does not exist"),
        Cause.THROTTLED: (r"exceeded [\w ]{0,20}rate limit",),
    },
    "Bedrock": {
        Cause.TOO_LONG: ("input is too long",),
        Cause.DAILY_QUOTA: ("too many tokens per day",),
        Cause.BAD_KEY: ("security token included in the request is", "could not load credentials"),
        Cause.NO_MODEL: ("model identifier is invalid", "don't have access to the model"),
        Cause.THROTTLED: ("ThrottlingException", "too many tokens, please wait"),
        Cause.DOWN: ("(ServiceUnavailable|ModelNotReady|ModelTimeout)Exception",),
    },
    "OpenRouter, LiteLLM and local servers": {
        Cause.TOO_LONG: ("ContextWindowExceeded", "exceeds the available context size"),
        Cause.REFUSED: ("ContentPolicyViolation", "requires moderation"),
        Cause.NO_CREDIT: ("(insufficient|requires more) credits", "budget has been exceeded"),
        Cause.DAILY_QUOTA: ("models-per-day",),
        Cause.USAGE_LIMIT: ("key limit exceeded",),
        Cause.BAD_KEY: (
            "api[ _-]?key (is )?(not valid|invalid|missing|expired)",
            r"\b(missing|no)[ _](x-)?api[ _-]?key",
        ),
        Cause.NO_MODEL: ("not a valid model", "invalid model name"),
    },
}
_STATUSES = {
    **dict.fromkeys((401, 403), Cause.BAD_KEY),
    402: Cause.NO_CREDIT,
    404: Cause.NO_MODEL,
    413: Cause.TOO_LONG,
    429: Cause.THROTTLED,
    **dict.fromkeys((408, *range(500, 600)), Cause.DOWN),
}
# Anyone may use these, and in advice too, so they count only where the status does not tell.
_PLAIN_WORDS: Faults = {
    Cause.USAGE_LIMIT: ("(hit|reached) your usage limit", "usage limit reached"),
    Cause.BAD_KEY: ("authenticat", "unauthori[sz]ed", "not (logged|signed) in", "auth ?error"),
    Cause.NO_MODEL: (
        r"model\w*[ _]?not[ _]?found",
        "(unknown|invalid) model",
        r"model\b.{0,80}(does not exist|not found|not supported)",
    ),
    Cause.THROTTLED: ("rate[ _-]?limit", "too many requests", "quota", "resource.exhausted"),
    Cause.DOWN: (
        "econn(refused|reset)|enotfound|eai_again|etimedout",
        "fetch failed|error sending request|request timed out",
        "stream disconnected|reconnecting",
        "connection (refused|failed|error|reset|closed)",
        "(unable to|cannot|failed to) connect",
        "overloaded|high demand|server_error|service unavailable",
    ),
}

_STATUS = re.compile(
    r"(?:status(?:code)?|http|code|api error)\W{1,5}([45]\d\d)\b|\(([45]\d\d)\)", re.IGNORECASE
)
_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_SPAN = rf"({_NUMBER}) ?(ms|mil|s|m|h|d)(?:liseconds?|ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?)?"
_WAIT = re.compile(
    rf"(?:(?:try(?:ing)?(?: again)?|resets?) (?:in|after)|retryDelay)\W{{1,6}}"
    rf"((?:{_SPAN}(?![a-z])(?:,? (?:and )?)?){{1,4}})",
    re.IGNORECASE | re.ASCII,
)
_RESET = re.compile(rf"resets_in_seconds\W{{1,4}}({_NUMBER})")


def provider_error(
    message: str,
    status: int | None = None,
    own: Faults | None = None,
    *,
    details: str = "",
    retry_after: float | None = None,
) -> TrialError | None:
    """The provider's fault that a message tells of, if it tells of one.

    `own` is the table of the CLI that passed it on, and comes first. `details` are not shown.
    """
    text = f"{message[:_MOST_READ]} {details[:_MOST_READ]}"
    if status is None and (found := _STATUS.search(text)):
        status = int(found[1] or found[2])
    cause = _cause(text, own or {}) or _cause(text, *PROVIDERS.values())
    if not (cause := cause or _STATUSES.get(status or 0) or _cause(text, _PLAIN_WORDS)):
        return None
    waits = (each for each in (retry_after, wait_in_words(text)) if each is not None)
    kind, wait = cause.kind, max(waits, default=None)
    if wait is not None and cause in (Cause.THROTTLED, Cause.USAGE_LIMIT):
        kind = ErrorKind.QUOTA if wait >= LONGEST_WAIT else ErrorKind.RATE_LIMIT
    elif wait is not None and not kind.transient and wait < LONGEST_WAIT:
        wait = None  # Google asks for a few seconds even when the day's quota is spent.
    shown = one_line(f"{cause.label}: {message}" if cause.label else message)
    return TrialError(kind=kind, message=shown, retry_after=wait)


def _cause(text: str, *tables: Faults) -> Cause | None:
    for cause in Cause:
        signs = (sign for table in tables for sign in table.get(cause, ()))
        if any(re.search(sign, text, re.IGNORECASE | re.DOTALL) for sign in signs):
            return cause
    return None


def wait_in_words(text: str) -> float | None:
    """The seconds in "try again in 1m30s", "retry after 2 days 3 hours" and the like."""
    if found := _RESET.search(text):
        return float(found[1])
    if not (found := _WAIT.search(text)):
        return None
    spans = re.findall(_SPAN, found[1].lower())
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in spans)


def wait_in_headers(headers: Mapping[str, str]) -> float | None:
    """The seconds in `retry-after-ms` or `retry-after`, which may also be a date."""
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(_NUMBER, value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(value):
            # The server's own clock, since this machine's may be off.
            sent = parsedate_tz(headers.get("date", ""))
            return max(0.0, mktime_tz(until) - (mktime_tz(sent) if sent else time.time()))
    return None
