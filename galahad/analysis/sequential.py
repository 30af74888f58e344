"""Tests and intervals that hold although a run is looked at after every round, and may stop.

Each takes the episodes of some whole rounds. With `by_suite`, a scene is a tuple that begins with
its suite, and the figure is of the Average, in which every suite weighs the same.

The evidence against a mean `m` is a mixture over fixed bets of the product of `1 + bet * (x - m)`.
Within a round every scene gets the same bet, so by the inequality of arithmetic and geometric means
the product's expectation is at most 1 if the tasks' means average `m`, however they differ. By
Ville's inequality, it then ever reaches `1 / a` with a chance of at most `a`. So no last round need
be fixed beforehand, and a run may be cut short or grown.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from galahad.analysis.stats import (
    LEVEL,
    Difference,
    Interval,
    Rate,
    Reason,
    rate_over,
)

TAIL = 0.025
BETS = np.array([0.06, 0.24, 0.45, 0.9])
"""As shares of the largest bet that can't lose all. Any fixed bets are valid."""
WEIGHTS = np.array([0.02, 0.7, 0.26, 0.02])
"""Most is on the bets that suit differences of 10 to 20 points, within 500 scenes."""
WIDTH_TAIL = 0.015
"""Stopping at a width favours extreme rates. With this tail, coverage is still over 95 %."""


Outcomes = Sequence[tuple[Hashable, bool]]
"""The scene and the outcome of each scored episode."""
Pairs = Sequence[tuple[Hashable, bool, bool]]
PairsWithGaps = Sequence[tuple[Hashable, bool | None, bool | None]]
"""The scene and both outcomes of each matched pair, with None for an episode that is left out."""


def _log_evidence(values: np.ndarray, sizes: np.ndarray, mean: float, least: float) -> float:
    """That the values, none of which can be below `least`, have a mean above `mean`."""
    returns = (values - mean) / (mean - least) * sizes / sizes.max()
    logs = np.log1p(np.outer(BETS, returns)).sum(axis=1)
    return float(np.logaddexp.reduce(logs + np.log(WEIGHTS)))


def _lower_bound(values: np.ndarray, sizes: np.ndarray, least: float) -> float:
    from scipy.optimize import brentq

    def excess(mean: float) -> float:
        return _log_evidence(values, sizes, mean, least) + math.log(TAIL)

    lowest, mean = least + 1e-9, np.average(values, weights=sizes)
    return float(brentq(excess, lowest, mean) if excess(lowest) > 0 else least)


def _by_scene(values: Iterable[tuple[Any, float]], by_suite: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each scene's mean, and its weight: its episodes, or their share of its suite's."""
    scenes: dict[Any, list[float]] = defaultdict(list)
    for scene, value in values:
        scenes[scene].append(value)
    sizes = np.array([len(each) for each in scenes.values()])
    means = np.array([sum(each) for each in scenes.values()]) / sizes
    if by_suite:
        totals = Counter(scene[0] for scene, each in scenes.items() for _ in each)
        sizes = sizes * np.array([max(totals.values()) / totals[scene[0]] for scene in scenes])
    return means, sizes


def _lead(pairs: Pairs, by_suite: bool) -> float:
    gaps, sizes = _by_scene(((scene, a - b) for scene, a, b in pairs), by_suite)
    return round(float(np.average(gaps, weights=sizes)), 12)  # So that a tie is one.


def anytime_interval(outcomes: Outcomes, by_suite: bool = False) -> Interval:
    """A 95 % confidence sequence for a rate."""
    if not outcomes:
        return 0.0, 1.0
    rates, sizes = _by_scene(outcomes, by_suite)
    return _lower_bound(rates, sizes, 0), -_lower_bound(-rates, sizes, -1)


def anytime_difference(
    pairs: Iterable[tuple[Hashable, bool, bool]], by_suite: bool = False
) -> Difference | None:
    """The first's rate less the second's. It excludes 0 when `anytime_p` is below 0.05."""
    pairs = list(pairs)
    if not pairs:
        return None
    gaps, sizes = _by_scene(((scene, a - b) for scene, a, b in pairs), by_suite)
    value = _lead(pairs, by_suite)
    return Difference(value, _lower_bound(gaps, sizes, -1), -_lower_bound(-gaps, sizes, -1))


def anytime_p(pairs: Pairs, by_suite: bool = False) -> float:
    """The two-sided p of no difference on average over the tasks."""
    if not pairs:
        return 1.0
    gaps, sizes = _by_scene(((scene, a - b) for scene, a, b in pairs), by_suite)
    evidence = max(_log_evidence(side * gaps, sizes, 0, -1) for side in (1, -1))
    return 2 * math.exp(-max(evidence, math.log(2)))


def anytime_p_of_counts(wins: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """`anytime_p` of many runs at once, where each scene has one pair. All shapes are (runs,)."""
    lead, trail = np.maximum(wins, losses), np.minimum(wins, losses)
    logs = np.outer(lead, np.log1p(BETS)) + np.outer(trail, np.log1p(-BETS)) + np.log(WEIGHTS)
    p: np.ndarray = 2 * np.exp(-np.maximum(np.logaddexp.reduce(logs, axis=1), math.log(2)))
    return p


def width_interval(outcomes: Outcomes, by_suite: bool = False) -> Interval:
    """A 95 % interval for a rate, in a run that stops only once this interval is narrow enough.

    It is Clopper and Pearson's on the effective number of scenes, and needs far fewer than
    `anytime_interval` would.
    """
    from scipy.special import betaincinv

    if not outcomes:
        return 0.0, 1.0
    rates, sizes = _by_scene(outcomes, by_suite)
    n = sizes.sum() ** 2 / (sizes**2).sum()
    k = n * np.average(rates, weights=sizes)
    low = float(betaincinv(k, n - k + 1, WIDTH_TAIL)) if k > 0 else 0.0
    high = float(betaincinv(k + 1, n - k, 1 - WIDTH_TAIL)) if k < n else 1.0
    return low, high


def rate_at_stop(tried: Sequence[tuple[Hashable, bool] | Reason], by_width: bool = False) -> Rate:
    """As `stats.rate_over`, with `width_interval` if `by_width`, and else `anytime_interval`."""
    outcomes = [each for each in tried if isinstance(each, tuple)]
    low, high = (width_interval if by_width else anytime_interval)(outcomes)
    return replace(rate_over(tried, clustered=True), low=low, high=high, is_sequential=True)


def worst_case[Scene](
    pairs: Sequence[tuple[Scene, bool | None, bool | None]], first_leads: bool
) -> list[tuple[Scene, bool, bool]]:
    """The pairs, with each episode that is left out going against the leader."""
    return [
        (scene, not first_leads if a is None else a, first_leads if b is None else b)
        for scene, a, b in pairs
    ]


def worst_p(pairs: PairsWithGaps, by_suite: bool = False) -> float:
    """`anytime_p` of the scored pairs or of their `worst_case`, whichever is larger."""
    scored = [(scene, a, b) for scene, a, b in pairs if a is not None and b is not None]
    if not scored:
        return 1.0
    first_leads = _lead(scored, by_suite) > 0
    worst = worst_case(pairs, first_leads)
    if (_lead(worst, by_suite) > 0) != first_leads:
        return 1.0
    return max(anytime_p(scored, by_suite), anytime_p(worst, by_suite))


def reason_to_stop(
    outcomes: Outcomes, width: float | None, pairs: PairsWithGaps | None, by_suite: bool = False
) -> Literal["differs_from", "width"] | None:
    """The rule of `until` that some whole rounds meet. None for `width` or `pairs` is no rule."""
    if pairs is not None and worst_p(pairs, by_suite) < LEVEL:
        return "differs_from"
    if width is None:
        return None
    low, high = (width_interval if pairs is None else anytime_interval)(outcomes, by_suite)
    return "width" if high - low <= width else None
