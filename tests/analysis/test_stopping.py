"""The statistics of a run that is looked at after every round."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.sequential import draw, paired, until_differs
from galahad.analysis import power, sequential, stats
from galahad.records.schema import Attempt


def pairs_of(wins, losses, ties=0):
    both = [(True, False)] * wins + [(False, True)] * losses + [(True, True)] * ties
    return [(scene, *each) for scene, each in enumerate(both)]


@pytest.mark.parametrize("seed", range(20))
def test_the_interval_the_p_and_the_decision_agree(seed):
    generator = np.random.default_rng(seed)
    scenes = generator.integers(0, 60, 120).tolist()  # Of unequal sizes.
    first, second = (generator.random((2, 120)) < generator.random((2, 1))).tolist()
    pairs = list(zip(scenes, first, second, strict=True))
    gap, is_significant = sequential.anytime_difference(pairs), sequential.anytime_p(pairs) < 0.05
    assert gap.low <= gap.value <= gap.high
    assert gap.value == pytest.approx(np.mean(first) - np.mean(second))
    assert (not gap.low <= 0 <= gap.high) == is_significant
    assert bool(sequential.reason_to_stop([], None, pairs)) == is_significant


def test_the_repeats_of_a_scene_count_once():
    pairs = pairs_of(9, 1, 5)
    assert sequential.anytime_p(pairs * 7) == pytest.approx(sequential.anytime_p(pairs))
    outcomes = [each[:2] for each in pairs]
    for interval in (sequential.anytime_interval, sequential.width_interval):
        assert interval(outcomes * 7) == pytest.approx(interval(outcomes))
        assert interval([]) == (0, 1)


def test_left_out_episodes_go_against_the_leader():
    unknown = [(-scene, None, True) for scene in range(1, 9)]
    assert sequential.reason_to_stop([], None, pairs_of(14, 0))
    assert not sequential.reason_to_stop([], None, pairs_of(14, 0) + unknown)
    many = [(-scene, None, None) for scene in range(1, 200)]
    assert not sequential.reason_to_stop([], None, pairs_of(14, 0) + many)


def test_a_tie_is_established_under_one_time_in_twenty_however_long_the_run():
    """Exactly, over every order of up to 600 wins and losses, with a look after each."""
    chances, stopped = np.ones(1), 0.0
    for count in range(1, 601):
        chances, wins = np.convolve(chances, [0.5, 0.5]), np.arange(count + 1)
        is_settled = sequential.anytime_p_of_counts(wins, count - wins) < 0.05
        stopped += chances[is_settled].sum()
        chances[is_settled] = 0
    assert 0.03 < stopped < 0.05
    for wins, losses in ((0, 0), (12, 0), (30, 55), (400, 100)):
        (p,) = sequential.anytime_p_of_counts(np.array([wins]), np.array([losses]))
        assert p == pytest.approx(sequential.anytime_p(pairs_of(wins, losses, 3)))


@pytest.mark.parametrize(("width", "size"), [(0.2, 10), (0.3, 1), (0.5, 2)])
def test_the_interval_at_a_width_covers_every_rate(width, size):
    """Exactly. `going[k]` is the share of the orders of k successes that have not yet stopped."""
    rates, going, missed, n = np.linspace(0.002, 0.5, 250), np.ones(1), 0, 0
    while going.any():
        n += 1
        ks = np.arange(n + 1)
        going = (np.append(going, 0) * (n - ks) + np.append(0, going) * ks) / n
        for k in () if n % size else np.flatnonzero(going):
            outcomes = [(scene, scene < k) for scene in range(n)]
            if sequential.reason_to_stop(outcomes, width, None):
                low, high = sequential.width_interval(outcomes)
                missed += going[k] * binom.pmf(k, n, rates) * ((rates < low) | (rates > high))
                going[k] = 0
    assert 0.01 < missed.max() < 0.05


def test_a_plan_foretells_the_tests_that_are_used():
    generator, size = np.random.default_rng(0), power.fixed_scenes(0.7, 0.5, 10)
    runs = [paired(draw(generator, 0.7, 0), draw(generator, 0.5, 0)) for _ in range(300)]
    found = [stats.cluster_sign_test(pairs[:size]) < 0.05 for pairs in runs]
    assert power.fixed_power(size - 10, 0.7, 0.5) < 0.8 <= power.fixed_power(size, 0.7, 0.5)
    assert np.mean(found) == pytest.approx(power.fixed_power(size, 0.7, 0.5), abs=0.06)
    foretold = power.stopping_scenes(0.7, 0.5, 10).mean()
    assert np.mean([until_differs(pairs)[1] for pairs in runs]) == pytest.approx(foretold, abs=12)
    assert foretold < 125


def test_a_speed_counts_workers_and_no_pause():
    ends = [f"2026-01-0{day}T00:00:{s:02}+00:00" for day in (1, 2) for s in (10, 20, 30, 40)] * 2
    attempts = [
        Attempt(episode_id="e", result="ok", cause=None, ended=end, seconds=10.0) for end in ends
    ]
    assert power.seconds_per_episode(attempts) == 5
