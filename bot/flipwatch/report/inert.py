"""Makes an agent's text harmless wherever it is shown.

Agents can print anything: mentions, "fixes #1", HTML, fences, the bot's own markers, terminal
escapes and runner commands. Each function here returns text that only displays.
"""

import re

# Invisible, and enough to stop GitHub and its runner from recognising a token.
BREAK = "\u200b"
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-9:;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_RUNNER_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_CLOSING_KEYWORD = re.compile(
    r"(clo|fi|resol)(?=(?:se[sd]?|x|xe[sd]|ve[sd]?):?\s+\S*(?:#|GH-|/issues/)\d)", re.IGNORECASE
)
_LINKING = re.compile(r"@(?=\w)|#(?=\d)|GH-(?=\d)|:(?=//)|www(?=\.)", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_ONLY_WORDS = re.compile(r"(?ai)(?!.*(?:www|GH-))[a-z0-9]+(?:(?:[ .-]|[,.;] )[a-z0-9]+)*\.?")
"""Most text is like this, and needs none of the rest."""
_CODE_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")


def plain(value: object) -> str:
    """Without a terminal's colours, and with no control characters."""
    return _CONTROL.sub("\ufffd", _ESCAPE_SEQUENCE.sub("", str(value)).replace("\r\n", "\n"))


def for_log(value: object) -> str:
    """For a terminal or a CI log: no control characters, and no runner commands."""
    return _RUNNER_COMMAND.sub(r"\1: ", plain(value)).replace("##[", "## [")


def one_line(value: object) -> str:
    return " ".join(for_log(value).split())


def _literal(text: str) -> str:
    """What must not appear even inside code: markers are searched for in the raw body."""
    return _CLOSING_KEYWORD.sub(rf"\1{BREAK}", text).replace("<!--", f"<{BREAK}!--")


def _prose(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", _LINKING.sub(rf"\g<0>{BREAK}", text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def text(value: object) -> str:
    """One line of Markdown that reads as the value does. It may stand in a table.

    `Code spans` are kept, since flipwatch's own messages use them for names.
    """
    if _ONLY_WORDS.fullmatch(words := str(value)):
        return words
    parts = _CODE_SPAN.split(_literal(one_line(value)))
    return "".join(code(part) if index % 2 else _prose(part) for index, part in enumerate(parts))


def code(value: object) -> str:
    """One line as a Markdown code span. It may stand in a table."""
    line = _literal(one_line(value)).replace("|", "\u2223")
    if not line:
        return ""
    ticks = "`" * (_longest_run(line) + 1)
    pad = " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def fence(value: object, language: str = "text") -> str:
    """A Markdown code block that its content cannot close. It must start at the margin."""
    body = _literal(for_log(value)).strip("\n")
    ticks = "`" * max(3, _longest_run(body) + 1)
    return f"{ticks}{language}\n{body}\n{ticks}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
