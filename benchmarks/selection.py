"""Simulate `galahad select` on ten checkpoints, ten tasks and 50 trials.

Outcomes are made up, and the rule is the real one. docs/measurements.md has the figures.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from galahad import terminal
from galahad.analysis.selection import choose

RATES = (0.30, 0.45, 0.55, 0.62, 0.68, 0.72, 0.75, 0.76, 0.78, 0.80)
TASKS, TRIALS, SELECTIONS = 10, 50, 20_000


def task_rates(rate: float, spread: float) -> np.ndarray:
    """(TASKS,) rates that average `rate`, evenly spaced over ±`spread` in log odds."""
    offsets = np.linspace(-spread, spread, TASKS)
    return np.asarray(expit(offsets + brentq(lambda c: expit(offsets + c).mean() - rate, -20, 20)))


def one_selection(chances: np.ndarray, generator: np.random.Generator) -> dict[str, float]:
    """`chances` is (checkpoints, TASKS). Biases are of the winner's rate, in points."""
    chances = generator.permutation(chances)  # A tie goes to the earlier checkpoint.
    outcomes = generator.random((len(chances), TRIALS, TASKS)) < chances[:, None]
    loads = []

    def play(name: str, rounds: int) -> list[float]:
        loads.append(name)
        return list(outcomes[int(name), :rounds].ravel())

    choice = choose([str(each) for each in range(len(chances))], TRIALS, play)
    own, rate = outcomes[int(choice.best)], chances[int(choice.best)].mean()
    return {
        "% within 2 points": 100 * (rate > chances.mean(axis=1).max() - 0.0201),
        "episodes": TASKS * (TRIALS + sum(each.rounds for each in choice.dropped)),
        "of them to measure": own[choice.rounds :].size,
        "loads": len(loads) + 1,
        "bias": 100 * (own[choice.rounds :].mean() - rate),
        "bias on the choice's scenes": 100 * (own[: choice.rounds].mean() - rate),
    }


def simulate(rates: Sequence[float], spread: float, selections: int) -> dict[str, float]:
    """The mean of each figure."""
    generator = np.random.default_rng(0)
    chances = np.array([task_rates(rate, spread) for rate in rates])
    runs = [one_selection(chances, generator) for _ in range(selections)]
    return {key: fmean(each[key] for each in runs) for key in runs[0]}


def main() -> None:
    found = {
        "30 to 80 %, equal tasks": simulate(RATES, 0, SELECTIONS),
        "30 to 80 %, unequal tasks": simulate(RATES, 1.5, SELECTIONS),
        "all 70 %": simulate([0.7] * len(RATES), 0, SELECTIONS),
    }
    table = terminal.table("checkpoints", *found["all 70 %"])
    for name, figures in found.items():
        table.add_row(name, *(f"{each:,.1f}" for each in figures.values()))
    terminal.stdout.print(table, soft_wrap=False)


if __name__ == "__main__":
    main()
