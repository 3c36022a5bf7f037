import subprocess
import sys

import pytest

from flipwatch.agents.prices import Prices
from flipwatch.model.transcript import Price, Transcript, Turn, Usage

# Millions of 1, 10, 100... so that each digit of a cost shows one class's rate.
USAGE = Usage(input=10**6, cache_read=10**7, cache_write=10**8, output=10**9, reasoning=10**10)


def billed(turns, by_model, stated=None):
    transcript = Transcript(
        turns=turns,
        usage_by_model=by_model,
        usage=Usage.sum(by_model.values()),
        stated_dollars=stated,
    )
    Prices().bill(transcript)
    return transcript.dollars


def test_each_class_has_its_own_rate():
    full = Price(input=1, cache_read=2, cache_write=3, output=4, reasoning=5)
    assert Prices({"m": full}).cost("m", USAGE) == 54321
    assert Prices({"m": Price(input=1, output=4)}).cost("vendor/m-20260101", USAGE) == 44111


def test_the_library_bills_each_class_and_an_override_outranks_it():
    usage = Usage(input=1000, cache_read=10_000, cache_write=2000, output=100, reasoning=200)
    by_hand = (1000 * 3 + 10_000 * 0.3 + 2000 * 3.75 + 300 * 15) / 1e6
    assert Prices().cost("anthropic/claude-sonnet-4-6", usage) == pytest.approx(by_hand)
    free = Prices({"claude-sonnet-4-6": Price(input=0, output=0)})
    assert free.cost("claude-sonnet-4-6", usage) == 0


def test_an_unknown_price_is_unknown_and_so_is_any_sum_that_holds_it():
    some = Usage(input=10)
    assert Prices().cost("my-own-model", some) is None
    assert billed([], {"claude-sonnet-4-6": some, "my-own-model": some}) is None
    assert billed([], {}) is None


def test_a_clis_own_figure_stands_in_for_a_missing_price_unless_it_is_zero():
    some = Usage(input=1000)
    assert billed([], {"my-own-model": some}, stated=0.02) == 0.02
    assert billed([], {"my-own-model": some}, stated=0) is None
    assert billed([], {"claude-sonnet-4-6": some}, stated=0.02) == 0.003


def test_many_short_requests_are_not_billed_as_one_long_one():
    each = Usage(input=100_000)
    turns = [Turn(model="gpt-5.5", usage=each)] * 10
    one, as_if_one = (Prices().cost("gpt-5.5", usage) for usage in (each, Usage(input=10**6)))
    assert billed(turns, {"gpt-5.5": Usage(input=10**6)}) == pytest.approx(10 * one)
    assert 10 * one < as_if_one


def test_heavy_libraries_stay_unloaded_until_there_is_usage():
    code = """
import sys
from flipwatch.agents import prepare
from flipwatch.agents.prices import Prices, Transcript
Prices().bill(Transcript())
print([name for name in ("genai_prices", "httpx", "sqlite3") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
