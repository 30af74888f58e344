import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from galahad.analysis import stats

scene_outcomes = st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1, max_size=30)
scene_pairs = st.lists(
    st.tuples(st.integers(0, 6), st.booleans(), st.booleans()), min_size=1, max_size=30
)


@pytest.mark.parametrize(
    ("k", "n", "low", "high"),
    [
        (2, 52, 0.0106, 0.1298),
        (23, 85, 0.1876, 0.3734),
        (1, 19, 0.0094, 0.2464),
        (0, 56, 0, 0.0642),
    ],
)
def test_wilson_figures(k, n, low, high):
    assert stats.wilson(k, n) == pytest.approx((low, high), abs=5e-5)


def test_mcnemar_and_fisher_figures():
    assert stats.mcnemar(2, 5) == stats.mcnemar(5, 2) == pytest.approx(0.453125, abs=1e-12)
    assert stats.mcnemar(0, 0) == stats.mcnemar(3, 3) == 1
    assert stats.fisher(5, 10, 0, 10) == pytest.approx(0.032508, abs=5e-7)


@given(st.integers(0, 300), st.integers(1, 300))
def test_wilson_and_mcnemar_equal_scipys(k, rest):
    reference = binomtest(k, k + rest)
    assert stats.wilson(k, k + rest) == pytest.approx(reference.proportion_ci(method="wilson"))
    assert stats.mcnemar(k, rest) == pytest.approx(reference.pvalue)


def test_one_episode_a_scene_is_wilson():
    clustered = stats.clustered_rate((scene, scene < 23) for scene in range(85))
    assert (clustered.low, clustered.high) == pytest.approx(stats.wilson(23, 85))


@given(scene_outcomes, st.integers(2, 5))
def test_repeats_never_narrow_a_clustered_interval(outcomes, repeats):
    once, often = stats.clustered_rate(outcomes), stats.clustered_rate(outcomes * repeats)
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
    plain = stats.rate(once.k, once.n)
    assert 0 <= once.low <= plain.low + 1e-12 <= once.value + 1e-12
    assert 1 >= once.high >= plain.high - 1e-12 >= once.value - 1e-12


@given(scene_pairs)
def test_a_difference_is_antisymmetric_and_ignores_repeats(pairs):
    forward = stats.clustered_difference(pairs)
    backward = stats.clustered_difference([(scene, b, a) for scene, a, b in pairs] * 3)
    assert -1 <= forward.low <= forward.value <= forward.high <= 1
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))
    assert stats.cluster_sign_test(pairs) == stats.cluster_sign_test(pairs * 3)


def test_clustered_interval_covers_where_wilson_fails():
    random = np.random.default_rng(0)
    covered = np.zeros(2)
    for _ in range(300):
        chances = random.beta(0.3, 0.7, size=15)  # Scenes are mostly easy or hard; the mean is 0.3.
        outcomes = [(s, random.random() < p) for s, p in enumerate(chances) for _ in range(8)]
        clustered = stats.clustered_rate(outcomes)
        plain = stats.rate(clustered.k, clustered.n)
        covered += [each.low <= 0.3 <= each.high for each in (clustered, plain)]
    assert covered[0] / 300 >= 0.95
    assert covered[1] / 300 < 0.8


@pytest.mark.parametrize(("base", "n"), [(0.0, 30), (0.3, 20)])
def test_fisher_finds_the_detectable_difference_four_times_in_five(base, n):
    other = base + stats.detectable_difference(base, n)
    chances = np.outer(binom.pmf(range(n + 1), n, base), binom.pmf(range(n + 1), n, other))
    likely = np.argwhere(chances > 1e-4)
    power = sum(chances[a, b] for a, b in likely if stats.fisher(a, n, b, n) < 0.05)
    assert 0.75 < power < 0.88


def test_a_handful_of_scenes_detects_nothing():
    assert stats.detectable_difference(0.5, 3) is None
    assert stats.detectable_difference(1.0, 30) == stats.detectable_difference(0.0, 30)
