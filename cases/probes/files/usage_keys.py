"""Compares the usage in Grok Build's two output formats."""

import json
from pathlib import Path


def same_keys(evidence, stream):
    events = [json.loads(line) for line in stream.splitlines()]
    streamed = sorted([event["usage"] for event in events if "usage" in event][-1])
    plain = sorted(json.loads(Path("plain.json").read_text())["usage"])
    return streamed == plain, f"the stream has {streamed}; the plain output has {plain}"
