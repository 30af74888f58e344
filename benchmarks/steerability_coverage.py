"""Simulate how far a sampled steerability score is off, and how often its interval covers.

Outcomes are made up, with effects of the scene, the pair of tasks and the step. The sampler and the
interval are the real ones. docs/measurements.md has the figures.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from galahad import terminal
from galahad.analysis.stats import stratified_interval
from galahad.experiment.sampling import sampled

Shape = tuple[int, int, int, int]
"""Source tasks, targets of each, steps, scenes of each."""
SAMPLES, POLICIES_A_SAMPLE = 100, 10


@dataclass(frozen=True)
class Kind:
    """Of made-up policies. All are log odds; `scene` and `pair` are standard deviations."""

    mean: float
    scene: float
    pair: float = 1.5
    fall: float = 4.0
    """From the first step to the last."""


KINDS = {
    "middling": Kind(-1.0, scene=0.5),
    "scenes matter much": Kind(-1.0, scene=2.5),
    "nearly always follows": Kind(5.5, scene=2.0),
    "nearly never follows": Kind(-6.5, scene=1.0),
}


@dataclass(frozen=True)
class Figures:
    score: float
    bias: float
    bias_error: float
    """The standard error of `bias`. Policies that share a sample are off together."""
    covers_plan: float
    covers_all_scenes: float
    half_width: float


def simulate(shape: Shape, samples: Sequence[list[int]], kind: Kind, each: int) -> Figures:
    """`each` policies of this kind are scored on each of the samples."""
    draw = np.random.default_rng(0)
    trials = [_trial(shape, sample, kind, draw) for sample in samples for _ in range(each)]
    estimate, low, high, plan, all_scenes = np.array(trials).T
    by_sample = (estimate - plan).reshape(len(samples), each).mean(axis=1)
    return Figures(
        plan.mean(),
        (estimate - plan).mean(),
        by_sample.std(ddof=1) / np.sqrt(len(samples)),
        ((low <= plan) & (plan <= high)).mean(),
        ((low <= all_scenes) & (all_scenes <= high)).mean(),
        (high - low).mean() / 2,
    )


def _trial(shape: Shape, sample: list[int], kind: Kind, draw: np.random.Generator) -> list[float]:
    sources, targets, steps, scenes = shape
    by_step = kind.fall * np.linspace(0.5, -0.5, steps)[:, None]
    fixed = kind.mean + draw.normal(0, kind.pair, (sources, targets, 1, 1)) + by_step
    odds = fixed + draw.normal(0, kind.scene, (sources, 1, 1, scenes))
    outcomes = draw.random(shape) < expit(odds)
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    over_all_scenes = (expit(fixed + kind.scene * nodes) @ weights).mean() / weights.sum()
    source, _, _, scene = np.unravel_index(sample, shape)
    seen = outcomes.ravel()[sample]
    interval = stratified_interval(zip(source.tolist(), scene.tolist(), seen.tolist(), strict=True))
    return [seen.mean(), *interval, outcomes.mean(), over_all_scenes]


def samples_of(shape: Shape, size: int, seeds: int) -> list[list[int]]:
    places = list(itertools.product(*map(range, shape)))
    if size == len(places):
        return [list(range(size))] * seeds
    return [sampled(places, size, seed) for seed in range(seeds)]


def _rows() -> Iterator[list[str]]:
    for scenes, size in ((10, 2000), (10, 300), (2, 300), (1, 300), (10, 18000)):
        shape = (10, 9, 20, scenes)
        samples = samples_of(shape, size, SAMPLES)
        for name, kind in KINDS.items():
            found = simulate(shape, samples, kind, POLICIES_A_SAMPLE)
            bias = f"{100 * found.bias:+.2f} ± {100 * found.bias_error:.2f}"
            shares = (found.covers_plan, found.covers_all_scenes, found.half_width)
            described = [str(scenes), str(size), name, f"{found.score:.1%}", bias]
            yield [*described, *(f"{share:.1%}" for share in shares)]


if __name__ == "__main__":
    table = terminal.table(
        *("scenes a task", "sample", "policy", "score", "bias (points)"),
        *("covers the full run", "covers all scenes", "half width"),
    )
    for row in _rows():
        table.add_row(*row)
    terminal.stdout.print(table)
