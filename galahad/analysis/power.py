"""How many scenes a comparison needs, by the tests that reports use, and how long they take.

A scene counts as one episode of each policy, and their outcomes as independent. Policies that fail
on the same scenes need fewer.
"""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np

from galahad.analysis.sequential import anytime_p_of_counts
from galahad.analysis.stats import LEVEL
from galahad.records.schema import Attempt

POWER = 0.8
SIMULATED_RUNS = 4000
LEAST_DIFFERENCE = 0.01


def fixed_power(scenes: int, better: float, worse: float) -> float:
    """The exact chance that the sign test over so many scenes finds the better rate better."""
    from scipy.stats import binom

    win, loss = better * (1 - worse), worse * (1 - better)
    discordant = np.arange(scenes + 1)
    most_losses = binom.ppf(LEVEL / 2, discordant, 0.5) - 1
    found = binom.cdf(most_losses, discordant, loss / (win + loss))
    return float(binom.pmf(discordant, scenes, win + loss) @ found)


def fixed_scenes(better: float, worse: float, round_size: int) -> int:
    """The scenes, in whole rounds, with which that chance reaches POWER."""
    # Well over the normal approximation's, which is at most 4 over the difference squared.
    sizes = range(round_size, int(10 / (better - worse) ** 2) + 2 * round_size, round_size)
    return sizes[bisect_left(sizes, POWER, key=lambda size: fixed_power(size, better, worse))]


def stopping_scenes(better: float, worse: float, round_size: int) -> np.ndarray:
    """(SIMULATED_RUNS,) the scenes after which `until.differs_from` stops, with no limit."""
    generator = np.random.default_rng(0)
    win, loss = better * (1 - worse), worse * (1 - better)
    counts, stops, scenes = np.zeros((SIMULATED_RUNS, 3), int), [], 0
    while len(counts):
        step = round_size * (1 + scenes // (200 * round_size))  # Late rounds are taken together.
        scenes += step
        counts += generator.multinomial(step, [win, loss, max(1 - win - loss, 0)], len(counts))
        is_settled = anytime_p_of_counts(counts[:, 0], counts[:, 1]) < LEVEL
        stops += [scenes] * int(is_settled.sum())
        counts = counts[~is_settled]
    return np.array(stops)


def seconds_per_episode(attempts: Sequence[Attempt]) -> float:
    """Of wall time, with that run's workers. A pause before a resume is left out."""
    ends = sorted(datetime.fromisoformat(each.ended).timestamp() for each in attempts)
    longest = max(each.seconds for each in attempts)
    # An attempt has a share of its group's seconds, and its end is cut to the second.
    gaps = [later - earlier for earlier, later in pairwise(ends)]
    busy = sum(gap if gap <= 3 * longest + 1 else longest for gap in gaps) + attempts[0].seconds
    return busy / len(attempts)
