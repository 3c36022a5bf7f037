"""Takes out of a CLI's text whatever differs from one trial to the next."""

import re

_DAYS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_NOISE = (
    (r"(?<![\w.-])(?:/[^\s/\"'<>]+)*?/flipwatch-[\w-]+/\d+\b", "<sandbox>"),
    # Some CLIs name a folder after the working directory.
    (r"(?<=/)[\w%.-]*?flipwatch-[\w-]+?(?:-|%2F)\d+(?=(?:-|%2F)work)", "<sandbox>"),
    (r"(?<![\w.-])(?:/[^\s/\"'<>]+)*/releases/[\w.+-]+@[\w.+-]+", "<release>"),
    (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
    (r"\b(?:ses|msg|prt|call|toolu)_(?=[A-Za-z]*\d)[0-9A-Za-z]{12,}\b", "<id>"),
    (r"scripted\d{4}\b", "<id>"),
    (r"(?<![0-9A-Za-z])(?=[a-f]*\d)[0-9a-f]{12,}\b", "<id>"),
    (r"(?<=Chunk ID: )\w+|(?<=\"chunk_id\":\")\w+|(?<=PGID: )\d+|(?<=cch=)\w+", "<id>"),
    (
        r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d[:-]\d\d(?:[:-]\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?",
        "<date>",
    ),
    (rf"\b(?:(?:{_DAYS})[a-z]*,? )?(?:{_MONTHS})[a-z]* (?:\d\d?,? )?20\d\d\b", "<date>"),
    (r"(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+", "<port>"),
    (r"((?:duration|elapsed|[Ww]all[ _]time)\w*\"?[:=]? ?)\d[\d.e-]*", r"\1<time>"),
)


def normalise(text: str, version: str | None = None) -> str:
    """With `version`, the release's own number goes too."""
    for pattern, name in _NOISE:
        text = re.sub(pattern, name, text)
    if version:
        text = re.sub(rf"(?<![\d.]){re.escape(version)}(?:\.[0-9a-f]{{3}})?\b", "<version>", text)
    return text
