"""Masks a log. Unlike a trial's evidence, nobody has told flipwatch which secrets it holds."""

import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from flipwatch.model.transcript import Transcript
from flipwatch.sandbox.secrets import SHORTEST_SECRET, is_plain_word, secrets_in_urls

CREDENTIAL = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----|\bAKIA(?!\w{9}EXAMPLE)[0-9A-Z]{16}\b"
    r"|\bgh[pousr]_[A-Za-z0-9]{36}|\bsk-(ant|proj)-[\w-]{32}|\bxox[bp]-\d{10}"
)
_NAME = r"(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)|CREDENTIALS?)(?:_[A-Z]{1,20})?"
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END|\Z)")
_SHAPES = re.compile(
    rf"(?:{CREDENTIAL}|\bsk[-_](?=[\w-]{{20}})|\bxai-\w{{20}}|\bAIza[\w-]{{30}}|\bgithub_pat_"
    r"|\bglpat-|\bnpm_\w{30}|\bhf_\w{30}|\beyJ[\w-]{10,2000}\.eyJ)[\w.-]*"
)
_LABELLED = re.compile(
    rf"""{_NAME}=["']?([^\s"'$][^\s"']*)"""
    # In code such a name is mostly followed by more code, which has no quotes and no digit.
    rf"""|(?i:{_NAME})["']? ?[:=] ?(?:["']([^\s"']+)["']|(?=[\w+/-]{{0,200}}\d)([\w+/=-]{{8,}}))"""
    r"|(?i:pass(?:word|wd)[:=]? ?)(\w+(?:-\w+)+)|\b(?:Bearer|Basic) ([\w.~+/=-]{16,})"
)


def secrets_in(transcript: Transcript) -> list[str]:
    """With the user's own variables. Longest first, since one may hold another."""
    named = (value for name, value in os.environ.items() if re.search(f"{_NAME}$", name))
    values = {value for value in named if not is_plain_word(value)}

    def learn(text: str) -> str:
        values.update(secrets_in_urls(text), (found[0] for found in _SHAPES.finditer(text)))
        for found in _LABELLED.finditer(text):
            value = found[found.lastindex or 0]
            # A common word is masked only beside its label.
            values.add(found[0] if is_plain_word(value) or len(value) < SHORTEST_SECRET else value)
        return text

    _each_text(transcript, learn)
    for call in transcript.tool_calls:
        learn(json.dumps(call.arguments))  # An argument's name is a label too.
    kept = (it for it in values if len(it) >= SHORTEST_SECRET and not it.startswith("-----BEGIN"))
    return sorted(kept, key=len, reverse=True)


def masked(transcript: Transcript, values: Sequence[str]) -> Transcript:
    """A copy without these as they are written, which is quick enough for a long session."""

    def mask(text: str) -> str:
        text = _PRIVATE_KEY.sub("***", text)
        for value in values:
            text = text.replace(value, "***")
        return text

    return _each_text(transcript, mask)


def _each_text(transcript: Transcript, change: Callable[[str], str]) -> Transcript:
    copy = transcript.model_copy(deep=True)
    copy.prompt, copy.final_text = change(copy.prompt), change(copy.final_text)
    for turn in copy.turns:
        turn.text = change(turn.text)
    for call in copy.tool_calls:
        call.target, call.result = change(call.target), _changed(call.result, change)
        call.arguments = _changed(call.arguments, change)
    return copy


def _changed(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {key: _changed(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_changed(each, change) for each in data]
    return change(data) if isinstance(data, str) else data
