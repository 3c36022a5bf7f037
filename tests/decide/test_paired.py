"""Watching the verdict of a treatment against its control."""

from math import log

import pytest

from flipwatch.decide.paired import Effect, EffectResult, Pairs, follow, follow_probe

WIN, LOSS, NEITHER = Pairs(wins=1), Pairs(losses=1), Pairs(neither=1)
HELPS = Pairs(wins=10)


def test_a_pair_that_speaks_against_the_verdict_brings_another():
    assert follow(Effect("helps", [NEITHER], HELPS)) == EffectResult("suspect", "helps", True)


@pytest.mark.parametrize(("short_by", "restart"), [(-0.001, 0), (0.001, None)])
def test_a_change_is_scored_on_both_arms_each_at_even_odds(short_by, restart):
    # Afresh, a failure has a chance of a half. After ten trials, the Beta(0.3, 0.3) prior gives:
    control, treatment = 0.5 / (10.3 / 10.6), 0.5 / (0.3 / 10.6)
    score = log((1 + control) / 2) + log((1 + treatment) / 2)
    assert follow(Effect("helps", [NEITHER], HELPS, alarm=score + short_by)).restart == restart


ALL = Pairs(wins=200)
SOME = Pairs(wins=60, neither=140)
NONE = Pairs(neither=200)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    ("verdict", "before", "after", "afresh"),
    [
        pytest.param("helps", SOME, ALL, False, id="an effect grows"),
        pytest.param("helps", ALL, Pairs(wins=100, both=100), False, id="half of it is left"),
        pytest.param("helps", ALL, Pairs(wins=90, both=110), True, id="less than half is left"),
        pytest.param("helps", SOME, Pairs(wins=44, both=156), False, id="it clears the margin"),
        pytest.param("helps", SOME, Pairs(wins=36, both=164), True, id="it is inside the margin"),
        pytest.param("no-effect", NONE, Pairs(both=200), False, id="both arms get better"),
        pytest.param("no-effect", NONE, Pairs(wins=36, both=164), False, id="a small gap opens"),
        pytest.param("no-effect", NONE, Pairs(wins=40, both=160), True, id="a gap of the margin"),
    ],
)
def test_pairs_are_pooled_afresh_only_after_a_change_that_threatens_the_verdict(
    verdict, before, after, afresh, mirrored
):
    if mirrored:
        verdict, before, after = verdict.replace("helps", "hurts"), before.swapped, after.swapped
    assert follow(Effect(verdict, [after], before)).restart == (0 if afresh else None)


def test_a_recorded_verdict_is_the_one_watched_though_later_pairs_have_widened_its_interval():
    mixed = Pairs(wins=4, losses=4)
    result = follow(Effect("helps", [mixed, Pairs(wins=30)], Pairs(wins=12, losses=8), alarm=3))
    assert result == EffectResult("same", "helps")


def test_without_a_baseline_the_verdict_of_all_the_earlier_runs_is_the_one_watched():
    nights = [NEITHER, Pairs(wins=20, neither=40), Pairs(wins=40)]
    assert follow(Effect(None, nights)) == EffectResult("new", "helps")


def test_before_any_verdict_is_known_any_change_starts_the_pooling_again():
    nights = [Pairs(neither=5), Pairs(neither=5), Pairs(wins=20)]
    assert follow(Effect(None, nights)) == EffectResult("new", "helps", restart=2)


@pytest.mark.parametrize("quiet_runs", [0, 1, 2])
def test_a_change_is_dated_by_its_first_run_though_tonights_pair_fits_the_verdict(quiet_runs):
    nights = [*[WIN] * quiet_runs, Pairs(losses=20), WIN]
    result = follow(Effect("helps", nights, HELPS))
    assert (result.status, result.verdict, result.restart) == ("flipped", "hurts", quiet_runs)


@pytest.mark.parametrize(("pairs_since", "status"), [(39, "suspect"), (40, "same")])
def test_only_a_change_within_the_last_forty_pairs_is_looked_into(pairs_since, status):
    nights = [Pairs(losses=12), Pairs(wins=pairs_since)]
    assert follow(Effect("helps", nights, Pairs(wins=100), margin=0.6, alarm=50)).status == status


def test_a_small_effect_that_more_pairs_place_inside_the_margin_is_no_flip():
    recorded = Pairs(wins=14, both=86)
    result = follow(Effect("helps", [Pairs(wins=5, both=75)], recorded))
    assert result == EffectResult("same", "no-effect")


def test_the_baselines_pairs_count_towards_the_verdict():
    # Alone, the later pairs would show no effect.
    recorded = Pairs(wins=25, both=75)
    result = follow(Effect("helps", [Pairs(wins=5, both=75)], recorded, alarm=50))
    assert (result.verdict, result.restart) == ("helps", None)


@pytest.mark.parametrize(
    ("changed", "pairs", "status"),
    [(True, 58, "suspect"), (True, 60, "flipped"), (False, 60, "suspect")],
)
def test_an_unknown_verdict_flips_only_after_a_change_and_max_trials_pairs(changed, pairs, status):
    undecided = Pairs(wins=pairs // 2, losses=pairs // 2)
    result = follow(Effect("helps", [undecided], changed=changed, patience=60))
    assert (result.status, result.verdict) == (status, None)


def test_treatments_that_share_the_chance_of_a_wrong_verdict_need_more_pairs():
    # A win at most doubles the stake, so 8 of them cannot multiply it by 2 / 0.005.
    assert follow(Effect(None, [Pairs(wins=8)], alpha=0.05)).verdict == "helps"
    assert follow(Effect(None, [Pairs(wins=8)], alpha=0.005)).verdict is None


@pytest.mark.parametrize(
    ("pairs", "verdict"),
    [
        (Pairs(wins=2), "helps"),
        (Pairs(losses=2), "hurts"),
        (Pairs(both=2), "no-effect"),
        (Pairs(neither=2), "no-effect"),
        (Pairs(both=1, neither=1), None),
    ],
)
def test_two_pairs_that_agree_settle_a_probe(pairs, verdict):
    assert follow_probe(Effect(None, [pairs])).verdict == verdict


@pytest.mark.parametrize(
    ("nights", "repeated", "first"), [([LOSS, LOSS, WIN], True, 2), ([LOSS, WIN, WIN], False, 1)]
)
def test_a_new_probe_pools_only_the_latest_runs_that_agree(nights, repeated, first):
    assert follow_probe(Effect(None, nights)) == EffectResult("new", "helps", repeated, first)


@pytest.mark.parametrize(("recorded", "first"), [(Pairs(wins=2), None), (None, 1)])
def test_a_probe_that_agrees_keeps_its_recorded_pairs_or_else_gathers_its_own(recorded, first):
    result = follow_probe(Effect("helps", [LOSS, WIN, WIN], recorded))
    assert result == EffectResult("same", "helps", restart=first)


@pytest.mark.parametrize(
    ("last_night", "tonight", "standing", "status", "repeated", "first"),
    [
        pytest.param(WIN, LOSS, False, "suspect", True, 1, id="a surprise"),
        pytest.param(LOSS, LOSS, False, "suspect", True, 0, id="last night's is no repeat"),
        pytest.param(WIN, Pairs(losses=2), False, "flipped", False, 1, id="repeated"),
        pytest.param(WIN, WIN.plus(LOSS), False, "suspect", False, 1, id="not repeated"),
        pytest.param(LOSS, LOSS, True, "flipped", False, 0, id="a flip stands"),
        pytest.param(LOSS, NEITHER, True, "flipped", True, 1, id="a flip moves on"),
    ],
)
def test_a_probes_surprise_is_repeated_once_in_the_same_run(
    last_night, tonight, standing, status, repeated, first
):
    result = follow_probe(Effect("helps", [last_night, tonight], standing=standing))
    assert (result.status, result.wants_more, result.restart) == (status, repeated, first)
