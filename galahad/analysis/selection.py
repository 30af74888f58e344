"""Choose the best of several checkpoints in stages, and drop those that fall behind.

A round is one scene of every task. The rule spends episodes, and is no test: it establishes no
difference. benchmarks/selection.py measures how often it chooses well.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from galahad.analysis.episodes import Scene, completed, why_left_out
from galahad.analysis.results import GroupedResults

FEWEST_ROUNDS = 5
"""A fifth of the rounds are kept from the choice, to measure the winner on."""
STAGE_ENDS = (3, 6, 12, 20, 30, 40)
"""Of every 40 rounds that the choice may use. They are few, since each loads every contender."""
FIRST_MARGIN = 2.1
"""Standard errors behind the leader at which a checkpoint is dropped. It falls evenly to 0."""


@dataclass(frozen=True)
class Dropped:
    """A checkpoint that was `behind` the `leader`, in its rate over the first `rounds`."""

    name: str
    rounds: int
    leader: str
    behind: float


@dataclass(frozen=True)
class Choice:
    """The `best` was chosen on the first `rounds`. The others are in the order that they left."""

    best: str
    rounds: int
    dropped: list[Dropped]


class Undecided(Exception):
    """The episodes that ended in an error could change which checkpoint is the best."""


def stages(rounds: int) -> list[int]:
    """How many of a plan's `rounds` have been played at the end of each stage."""
    most = rounds * 4 // 5
    return sorted({math.ceil(most * end / STAGE_ENDS[-1]) for end in STAGE_ENDS})


def choose(
    names: Sequence[str], rounds: int, play: Callable[[str, int], Sequence[float]]
) -> Choice:
    """`play(name, n)` gives that checkpoint's rate on each scene of the first n rounds.

    All must give the scenes in one order. A tie goes to the earlier name. NaN is an error: a
    checkpoint is dropped only if it would be with its errors as successes, and the leader's as
    failures. A scene on which all have one is left out.
    """
    contenders, dropped, ends = list(names), [], stages(rounds)
    for end in ends:
        rates = {name: np.asarray(play(name, end), float) for name in contenders}
        unplayed = np.isnan(list(rates.values())).all(axis=0)
        least = {name: np.nan_to_num(own, nan=0) for name, own in rates.items()}
        leader = max(contenders, key=lambda name: round(least[name].sum(), 6))
        margin = FIRST_MARGIN * (1 - end / ends[-1])
        for name in (each for each in rates if each != leader):
            gaps = (least[leader] - np.nan_to_num(rates[name], nan=1))[~unplayed]
            if end == ends[-1] and (unplayed.all() or round(gaps.sum(), 6) < 0):
                raise Undecided
            # The 2 keeps a few scenes that all go one way from counting as certain.
            if end == ends[-1] or gaps.sum() > margin * math.sqrt(gaps @ gaps + 2):
                contenders.remove(name)
                dropped.append(Dropped(name, end, leader, max(0.0, float(gaps.mean()))))
        if len(contenders) == 1:
            break
    return Choice(leader, end, dropped)


def scene_rates(results: GroupedResults, trials: Sequence[int]) -> list[float]:
    """For each scene of these trials, the share of its episodes that reached their goal.

    Controls are left out. A scene with an error is NaN, and any other episode that has no score
    counts as a failure.
    """
    reached: dict[Scene, list[float]] = defaultdict(list)
    for group in (each for each in results.groups if not each.is_control):
        for entry in (each for each in group.entries if each.plan.trial in trials):
            row = None if why_left_out(entry.row) else entry.row
            is_success = row is not None and completed(row)
            reached[entry.plan.scene].append(math.nan if entry.status == "error" else is_success)
    return [fmean(reached[scene]) for scene in sorted(reached)]
