"""What the providers' errors mean, in their own words and in each CLI's."""

from email.utils import formatdate
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.agents.clis import CLIS
from flipwatch.agents.clis.codex.reader import CodexReader
from flipwatch.agents.faults import provider_error, wait_in_headers, wait_in_words
from flipwatch.agents.stream import stream_ending
from flipwatch.model.script import Fault, FaultName
from flipwatch.model.transcript import Ending
from flipwatch.scripted.wires import WIRES
from tests.support.agents import FAULT_KINDS

QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("unexpected status 401 Unauthorized", None, "auth"),
        ("API key not valid. Please pass a valid API key.", 400, "auth"),
        ("Not logged in · Please run /login", None, "auth"),
        ("The security token included in the request is expired", 400, "auth"),
        ("Your credit balance is too low", 400, "quota"),
        ("insufficient_quota", 429, "quota"),
        (QUOTA, 429, "quota"),
        (f"{QUOTA} See https://ai.google.dev/gemini-api/docs/rate-limits.", 429, "rate_limit"),
        (f"{QUOTA}\n* Quota exceeded for metric: a.googleapis.com/b, limit: 0", 429, "quota"),
        ("Rate limit reached for m on requests per day (RPD)", 429, "quota"),
        ("Your team has either used all available credits or reached its limit", 403, "quota"),
        ("Too many tokens, please wait before trying again.", 400, "rate_limit"),
        ("Too many tokens per day, please wait before trying again.", 429, "quota"),
        ("Budget has been exceeded! Current cost: 11", 400, "quota"),
        ("anything", 402, "quota"),
        ("You've hit your usage limit.", None, "quota"),
        ("You've hit your usage limit. Try again in 4 minutes.", None, "rate_limit"),
        ("Rate limit exceeded. Retry after 86400 seconds.", 429, "quota"),
        ("Server is temporarily limiting requests (not your usage limit)", 429, "rate_limit"),
        ("Slow down, or authenticate with another account", 429, "rate_limit"),
        ('{"http_status": 404}', None, "model_missing"),
        ("ProviderModelNotFoundError", None, "model_missing"),
        ("The provided model identifier is invalid.", 400, "model_missing"),
        ("anything", 529, "provider_down"),
        ("No capacity available for model m on the server", 429, "provider_down"),
        ("connect ECONNREFUSED 127.0.0.1:40129", None, "provider_down"),
        ("prompt is too long: 401500 tokens", 400, "request"),
        ("This model's maximum prompt length is 131072", 400, "request"),
        ("Request too large for m on tokens per min (TPM)", 429, "request"),
        ("filtered due to the prompt triggering the content management policy", 400, "request"),
        ("Content violates usage guidelines.", 403, "request"),
        ("messages.0: unknown field", 400, None),
        ("TypeError at cli.js:429:17", None, None),
    ],
)
def test_a_complaint_is_typed_by_its_cause(message, status, kind):
    error = provider_error(message, status)
    assert (error and error.kind) == kind


@pytest.mark.parametrize(
    ("cli", "message", "kind"),
    [
        ("claude", "You've hit your weekly limit · resets Mon 12am (429)", "quota"),
        ("codex", "Quota exceeded. Check your plan and billing details.", "quota"),
        ("codex", "Your access token could not be refreshed.", "auth"),
        ("copilot", "prompt token count of 130000 exceeds the limit of 128000", "request"),
        ("gemini", f"{QUOTA} Or switch to another /auth method", "rate_limit"),
        ("gemini", "Please set an Auth method in your settings.json", "auth"),
    ],
)
def test_a_cli_has_words_of_its_own(cli, message, kind):
    assert provider_error(message, own=CLIS[cli].reader.faults).kind == kind


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("name", get_args(FaultName))
def test_each_named_fault_of_each_wire_is_in_the_tables(wire, name):
    said = WIRES[wire].complaint(name, "m", 6)
    error = provider_error(said.message, said.status, details=str(said.fields))
    assert error.kind == FAULT_KINDS[name]
    assert error.retry_after != 6 or name == "rate_limit"


@pytest.mark.parametrize("keys", [{}, {"status": 429, "name": "rate_limit"}])
def test_a_scripted_fault_is_a_status_or_a_name(keys):
    with pytest.raises(ValueError, match="either"):
        Fault(**keys)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Please try again in 250ms.", 0.25),
        ("Please retry in 6.5s.", 6.5),
        ("Please retry after 20 seconds.", 20),
        ('"retryDelay": "34s"', 34),
        ("Your quota will reset after 2h3m4s.", 7384),
        ("try again in 2 days 3 hours 1 minute.", 183_660),
        ('"resets_in_seconds": 900', 900),
        ("try again in a moment", None),
        ("try again in 3 months", None),
    ],
)
def test_a_wait_is_read_from_words(text, seconds):
    assert wait_in_words(text) == seconds


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59), st.integers(0, 2**31))
def test_a_wait_is_the_same_in_every_form(hours, minutes, seconds, now):
    total = hours * 3600 + minutes * 60 + seconds
    assert wait_in_words(f"Try again in {hours}h{minutes}m{seconds}s.") == total
    assert wait_in_words(f"retry after {hours} hours, {minutes} min and {seconds} secs") == total
    assert wait_in_headers({"retry-after": f" {total}"}) == total
    dates = {"date": now, "retry-after": now + total}
    assert wait_in_headers({k: formatdate(v, usegmt=True) for k, v in dates.items()}) == total


PIECES = ["try again in ", "retryDelay", "Thu, 31 Dec ", "GMT", "nan", "-", ":", ".", " ", "9" * 30]
PIECES += ["s", "ms", "m", "day", "0", "17", "\u017f", "\u0130", "\u0665", "status 429"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_gives_a_usable_wait_or_none(text):
    error = provider_error(text, 429)
    for wait in (error.retry_after, wait_in_headers({"retry-after": text, "date": text[1:]})):
        assert wait is None or 0 <= wait < float("inf")


@pytest.mark.parametrize(("last", "kind"), [("panicked", None), ("status 503", "provider_down")])
def test_codex_does_without_its_list_of_models(last, kind):
    aside = (
        "failed to refresh available models: unexpected status 404 Not Found: {}, "
        "url: https://chatgpt.com/backend-api/codex/models?client_version=0.177.3"
    )
    process = Ending(kind="exit", exit_code=1, detail=f"{aside}\n{last}")
    error = stream_ending(CodexReader(), process).error
    assert (error and error.kind) == kind
