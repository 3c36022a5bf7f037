"""From a provider's status code, or a CLI's complaint, to a typed error."""

import re

from flipwatch.model.errors import ErrorKind, TrialError

MESSAGE_LIMIT = 500
_STATUS = re.compile(
    r"(?:status(?:code)?|http|code|api error)\W{1,5}([45]\d\d)\b|\(([45]\d\d)\)", re.IGNORECASE
)
# Some providers answer a bad key or an empty account with 400 or 429, so these outrank the status.
_ACCOUNT = (
    r"api[ _-]?key (is )?(not valid|invalid|missing|expired)|(invalid|incorrect|missing|no)[ _]"
    r"(x-)?api[ _-]?key|credit balance|insufficient_quota"
)
_WORDS = {
    ErrorKind.AUTH: r"authenticat|unauthori[sz]ed|not (logged|signed) in|/login|billing_error"
    r"|missing environment variable|auth ?(method|error)|must specify the \w+_API_KEY",
    ErrorKind.RATE_LIMIT: r"rate[ _-]?limit|too many requests|quota|usage limit|resource.exhausted",
    ErrorKind.MODEL_MISSING: r"model\w*[ _]?not[ _]?found|(unknown|invalid) model"
    r"|model\b.{0,80}(does not exist|not found|not supported)",
    ErrorKind.PROVIDER_DOWN: r"econn(refused|reset)|enotfound|eai_again|etimedout|fetch failed"
    r"|connection (refused|failed|error|reset|closed)|(unable to|cannot|failed to) connect"
    r"|error sending request|stream disconnected|reconnecting|request timed out|overloaded"
    r"|high demand|server_error|service unavailable",
}


def kind_of_status(status: int | None) -> ErrorKind | None:
    if status in (401, 402, 403):
        return ErrorKind.AUTH
    if status == 404:
        return ErrorKind.MODEL_MISSING
    if status == 429:
        return ErrorKind.RATE_LIMIT
    if status and (status == 408 or 500 <= status < 600):
        return ErrorKind.PROVIDER_DOWN
    return None


def provider_error(message: str, status: int | None = None) -> TrialError | None:
    """The provider's fault that a message tells of, if it tells of one."""
    if status is None and (found := _STATUS.search(message)):
        status = int(found[1] or found[2])
    kind = ErrorKind.AUTH if re.search(_ACCOUNT, message, re.IGNORECASE) else kind_of_status(status)
    kind = kind or next((k for k, w in _WORDS.items() if re.search(w, message, re.I)), None)
    return TrialError(kind=kind, message=one_line(message)) if kind else None


def one_line(message: str) -> str:
    return " ".join(message[: MESSAGE_LIMIT * 4].split())[:MESSAGE_LIMIT]
