"""Rates, intervals and tests. Every interval is 95 %, and every test is two-sided.

A rate carries the reasons for what it leaves out, so that no view can drop them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from galahad.records.words import LEFT_OUT, NO_TEST, words_of

Reason = str
"""A key of `WORDS`."""
LeftOut = tuple[tuple[Reason, int], ...]
"""How many were left out for each reason that applies, in the order of `WORDS`."""
NOT_SWAPPED: dict[Reason, str] = words_of(NO_TEST)
WORDS: dict[Reason, str] = words_of(LEFT_OUT)
Z = NormalDist().inv_cdf(0.975)
Z_POWER = NormalDist().inv_cdf(0.8)
LEVEL = 0.05
Interval = tuple[float, float]


def count_reasons(reasons: Iterable[Reason]) -> LeftOut:
    counts = Counter(reasons)
    return tuple((reason, counts[reason]) for reason in WORDS if counts[reason])


def in_words(left_out: LeftOut) -> str:
    """Such as "2 did not run, 1 ended before the switch"."""
    return ", ".join(f"{count} {WORDS[reason]}" for reason, count in left_out)


@dataclass(frozen=True)
class Rate:
    """k of n, with an interval. With n = 0 there is no rate, and the interval is 0 to 1."""

    k: int
    n: int
    low: float
    high: float
    left_out: LeftOut = ()
    """What was tried too, and is not among the n. Whatever shows a rate shows these."""
    is_sequential: bool = False
    """Whether n was not fixed beforehand, so that the interval is one that allows for that."""

    @property
    def value(self) -> float | None:
        return self.k / self.n if self.n else None

    @property
    def unclustered(self) -> "Rate | None":
        """With Wilson's interval, which takes episodes as independent. Show it only so named."""
        if self.is_sequential:
            return None
        return Rate(self.k, self.n, *wilson(self.k, self.n), self.left_out)

    @property
    def n_left_out(self) -> int:
        return sum(count for _, count in self.left_out)

    @property
    def if_all_failed(self) -> float | None:
        """The rate if none of those left out had the outcome. None where there is no rate."""
        return self.k / (self.n + self.n_left_out) if self.n else None


@dataclass(frozen=True)
class Difference:
    """One rate less another, from -1 to 1, with an interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class SeedMean:
    """A rate's mean over training seeds, from 0 to 1, with their sample standard deviation."""

    value: float
    spread: float | None
    seeds: int | None
    """None for a cited figure."""


@dataclass(frozen=True)
class SeedTest:
    """One method's rate less another's. A single seed or scene gives no interval and no p."""

    value: float
    scenes: int
    half_width: float | None = None
    p: float | None = None

    @property
    def difference(self) -> Difference:
        half = 2 if self.half_width is None else self.half_width
        return Difference(self.value, max(self.value - half, -1.0), min(self.value + half, 1.0))


def wilson(k: float, n: float) -> Interval:
    """Wilson's score interval. Unlike SciPy's, it takes an effective n that is not whole."""
    if n == 0:
        return 0.0, 1.0
    centre = (k + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(max(k * (n - k), 0) / n + Z**2 / 4) / (n + Z**2)
    return (0.0 if k == 0 else centre - half), (1.0 if k == n else centre + half)


def rate(k: int, n: int) -> Rate:
    """k of n with Wilson's interval, which takes the n to be independent."""
    return Rate(k, n, *wilson(k, n))


def effective_size(clusters: Iterable[Hashable]) -> float:
    """What outcomes are worth if those of one cluster all repeat each other.

    Takes each outcome's cluster. It is Kish's effective number of clusters: their count where they
    are of one size, and less where some outweigh the rest.
    """
    sizes = Counter(clusters).values()
    return sum(sizes) ** 2 / sum(size**2 for size in sizes) if sizes else 0.0


def clustered_rate(outcomes: Iterable[tuple[Hashable, bool]]) -> Rate:
    """The rate of (cluster, outcome) pairs, with Wilson's interval on their effective size.

    An estimated design effect would give narrower intervals, but it is undefined at 0 % and 100 %
    and unsteady with few clusters, which is where most robot results lie.
    """
    pairs = list(outcomes)
    k, n = sum(outcome for _, outcome in pairs), len(pairs)
    size = effective_size(cluster for cluster, _ in pairs)
    return Rate(k, n, *wilson(k / n * size if n else 0, size))


def rate_over(tried: Iterable[tuple[Hashable, bool] | Reason], *, clustered: bool) -> Rate:
    """The rate of all that was tried: each is (cluster, outcome), or the reason it has none."""
    tried = list(tried)
    outcomes = [each for each in tried if isinstance(each, tuple)]
    k = sum(outcome for _, outcome in outcomes)
    found = clustered_rate(outcomes) if clustered else rate(k, len(outcomes))
    return replace(found, left_out=count_reasons(each for each in tried if isinstance(each, str)))


def stratified_interval(outcomes: Iterable[tuple[Hashable, Hashable, bool]]) -> Interval:
    """For the rate of (stratum, cluster, outcome), where strata are fixed and clusters are drawn.

    It is Wilson's interval on an effective size, which comes from how much the clusters of one
    stratum differ, with Student's t for few clusters (Korn and Graubard's way). That size is never
    more than the number of outcomes, nor less than the one of `clustered_rate`.
    """
    from scipy.special import stdtrit

    triples = list(outcomes)
    k, n = sum(outcome for _, _, outcome in triples), len(triples)
    least = effective_size((stratum, cluster) for stratum, cluster, _ in triples)
    share = k / n if n else 0.0
    residuals: dict[Hashable, dict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
    for stratum, cluster, outcome in triples:
        residuals[stratum][cluster] += (outcome - share) / n
    strata = [list(clusters.values()) for clusters in residuals.values()]
    if any(len(clusters) == 1 for clusters in strata):  # One cluster shows no spread.
        strata = [[each for clusters in strata for each in clusters]]
    size, freedom = least, sum(len(clusters) - 1 for clusters in strata)
    if freedom and 0 < k < n:
        spread = sum(len(clusters) * float(np.var(clusters, ddof=1)) for clusters in strata)
        # Near 0 or 1, the rare cluster that goes the other way may not have been drawn.
        spread += ((1 - 2 * share) / least) ** 2
        worth = share * (1 - share) / spread if spread else n
        size = max(least, min(worth, n) * (Z / float(stdtrit(freedom, 0.975))) ** 2)
    return wilson(size if k == n else share * size, size)


def clustered_difference(pairs: Iterable[tuple[Hashable, bool, bool]]) -> Difference | None:
    """First less second over (cluster, first, second), with Bonett and Price's paired interval."""
    triples = list(pairs)
    if not triples:
        return None
    size = effective_size(cluster for cluster, _, _ in triples)
    only_first = sum(first and not second for _, first, second in triples) / len(triples)
    only_second = sum(second and not first for _, first, second in triples) / len(triples)
    gain, loss = ((share * size + 1) / (size + 2) for share in (only_first, only_second))
    half = Z * math.sqrt((gain + loss - (gain - loss) ** 2) / (size + 2))
    centre = gain - loss
    return Difference(only_first - only_second, max(centre - half, -1.0), min(centre + half, 1.0))


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact p of two discordant counts."""
    from scipy.special import bdtr  # Slow to import, and the end of most runs needs no test.

    discordant = only_first + only_second
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), discordant, 0.5)))


def cluster_sign_test(pairs: Iterable[tuple[Hashable, bool, bool]]) -> float:
    """McNemar's p where each cluster counts once, for the side that won more of its pairs."""
    lead: Counter[Hashable] = Counter()
    for cluster, first, second in pairs:
        lead[cluster] += first - second
    return mcnemar(sum(each > 0 for each in lead.values()), sum(each < 0 for each in lead.values()))


def seed_test(
    first: Sequence[NDArray[np.float64]],
    second: Sequence[NDArray[np.float64]],
    linked: tuple[bool, bool] = (True, True),
) -> SeedTest:
    """A t test of the mean over suites, in which both training seeds and scenes are drawn.

    Each side has, for each suite, rates of shape (seeds, scenes), on the same scenes. A side is
    `linked` if each row is the same checkpoint on every suite. The degrees of freedom are those of
    the smallest sample (Hsu's): Welch's err too often with two or three seeds.
    """
    from scipy.special import stdtr, stdtrit

    gaps = [a.mean(axis=0) - b.mean(axis=0) for a, b in zip(first, second, strict=True)]
    value, scenes = float(np.mean([gap.mean() for gap in gaps])), sum(map(len, gaps))
    value = round(value, 12)  # So that a tie is one.
    freedom = min(scenes, *map(len, (*first, *second))) - 1
    if not freedom:
        return SeedTest(value, scenes)
    # One more scene won by each side, as Bonett and Price add, so that few scenes never look sure.
    variance = sum(np.var([*gap, 1, -1], ddof=1) / len(gap) for gap in gaps) / len(gaps) ** 2
    for side, is_linked in zip((first, second), linked, strict=True):
        rates = [suite.mean(axis=1) for suite in side]
        if is_linked and len(set(map(len, rates))) == 1:
            rates = [np.mean(rates, axis=0)]
        # The mean of the suites' errors bounds that of their mean, however they are correlated.
        variance += np.mean([each.std(ddof=1) / math.sqrt(len(each)) for each in rates]) ** 2
    error = math.sqrt(variance)
    p = 2 * float(stdtr(freedom, -abs(value) / error))
    return SeedTest(value, scenes, float(stdtrit(freedom, 1 - LEVEL / 2)) * error, p)


def holm(ps: Sequence[float]) -> list[float]:
    """Each p, corrected for the others by Holm's method."""
    corrected, highest = list(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        highest = corrected[index] = max(highest, min(1.0, (len(ps) - rank) * ps[index]))
    return corrected


def fisher(k1: int, n1: int, k2: int, n2: int) -> float:
    """The exact p of k1 of n1 against k2 of n2."""
    from scipy.stats import fisher_exact

    return float(fisher_exact([[k1, n1 - k1], [k2, n2 - k2]]).pvalue)


def detectable_difference(base: float, size: float) -> float | None:
    """The least move from `base` towards the far end that two groups of this size would detect.

    That is with 80 % power at the 5 % level, unpaired, by the normal approximation with a
    continuity correction. None if no difference is large enough.
    """
    near = min(base, 1 - base)
    for thousandths in range(1, int((1 - near) * 1000) + 1):
        gap = thousandths / 1000
        far, mean = min(near + gap, 1.0), near + gap / 2
        null_spread = math.sqrt(2 * mean * (1 - mean) / size)
        true_spread = math.sqrt((near * (1 - near) + far * (1 - far)) / size)
        if gap - 1 / size >= Z * null_spread + Z_POWER * true_spread:
            return gap
    return None
