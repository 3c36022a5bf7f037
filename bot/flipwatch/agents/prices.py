"""What tokens cost."""

import re
from collections.abc import Mapping

from flipwatch.model.transcript import Price, Transcript, Usage

_MILLION = 1_000_000


class Prices:
    def __init__(self, overrides: Mapping[str, Price] | None = None) -> None:
        self._overrides = overrides or {}

    def cost(self, model: str | None, usage: Usage | None) -> float | None:
        """The dollars for one request, or None when the model's price is unknown."""
        if usage is None or not model:
            return None
        names = _spellings(model)
        for name in names:
            if name in self._overrides:
                return _at_price(self._overrides[name], usage)
        return next((c for name in names if (c := _listed(name, usage)) is not None), None)

    def bill(self, transcript: Transcript) -> None:
        """Set a transcript's dollars, which are the CLI's own if any of its tokens has no price."""
        if transcript.usage is None or transcript.dollars is not None:
            return
        costs = []
        for model, usage in (transcript.usage_by_model or {"": transcript.usage}).items():
            # A long prompt may be billed at a higher tier, so each request is priced alone.
            parts = [turn.usage for turn in transcript.turns if turn.model == model and turn.usage]
            counted = sum(parts, Usage())
            parts = [usage] if (counted - usage).total else [*parts, usage - counted]
            costs += [self.cost(model, part) for part in parts if part.total]
        known = [cost for cost in costs if cost is not None]
        if costs and len(known) == len(costs):
            transcript.dollars = round(sum(known), 8)
        elif transcript.stated_dollars:  # A CLI says zero for a model that it does not know.
            transcript.dollars = round(transcript.stated_dollars, 8)


def _spellings(model: str) -> list[str]:
    """The name, then without a provider in front, then without a date or `[1m]` behind."""
    bare = model.rpartition("/")[2]
    return list(dict.fromkeys([model, bare, re.sub(r"(-\d{4}-?\d\d-?\d\d)?(\[\w+])?$", "", bare)]))


def _at_price(price: Price, usage: Usage) -> float:
    rates = {
        "input": price.input,
        "cache_read": price.input,
        "cache_write": price.input,
        "reasoning": price.output,
    } | price.model_dump(exclude_none=True)
    return sum(int(count) * float(rates[name]) for name, count in usage) / _MILLION


def _listed(model: str, usage: Usage) -> float | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output + usage.reasoning,
    )
    try:
        # The library gives zero for a model that it knows by name but has no rates for.
        return float(genai_prices.calc_price(counts, model).total_price) or None
    except (LookupError, ValueError):
        return None
