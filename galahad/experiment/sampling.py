"""`sample=N`: order a plan's cells by the seed, so that any first N are a stratified sample."""

from collections import Counter
from collections.abc import Sequence

from galahad.errors import InputError
from galahad.experiment.cells import Cell
from galahad.records.hashing import derive_seed
from galahad.tasks.libero_plus import PlusSuite

SEEDS = 2**31

type Place = tuple[object, ...]
"""A cell's stratum at each level, the widest first, as JSON values."""


def sample_suites(suites: Sequence[Sequence[Cell]], count: int, seed: int) -> list[list[Cell]]:
    """`count` cells in all. Each suite gets its share, which is drawn as for that suite alone."""
    places: list[Place] = [(cell.task.suite,) for cells in suites for cell in cells]
    shares = Counter(places[index][0] for index in sampled(places, count, seed))
    return [
        sample_cells(cells, shares[cells[0].task.suite], seed) if cells else [] for cells in suites
    ]


def sample_by_kind(suites: Sequence[Sequence[Cell]], count: int | None, seed: int) -> list[Cell]:
    """`count` of LIBERO-Plus's cells, or all. Any first part has its share of each kind."""
    cells = [cell for own in suites for cell in own]
    places: list[Place] = []
    for cell in cells:
        assert isinstance(cell.task.source, PlusSuite)
        variant = cell.task.source.variant(cell.task, cell.trial)
        switch = tuple(each.goal for each in cell.instructions), cell.steps
        places.append((variant.kind, cell.task.suite, variant.base, variant.name, switch))
    return [cells[index] for index in sampled(places, count or len(cells), seed)]


def sample_cells(cells: Sequence[Cell], count: int, seed: int) -> list[Cell]:
    """`count` of the cells, stratified by task, goals, switch steps and trial.

    No policy or contract changes those, so all of them get the same sample. A task's scenes come in
    the order in which they were drawn, so that each is in the same round of any larger sample.
    """
    places: list[Place] = []
    alike: Counter[Place] = Counter()
    for cell in cells:
        goals = tuple(each.goal for each in cell.instructions)
        name = cell.task.name
        if cell.variant:
            name, goals = cell.variant.base.name, tuple(map(cell.variant.base_goal, goals))
        place = name, *cell.strata, goals, cell.steps, cell.trial
        alike[place] += 1
        places.append((*place, alike[place]))
    scenes: dict[str, dict[int, list[int]]] = {cell.task.name: {} for cell in cells}
    for index in sampled(places, count, seed):
        scenes[cells[index].task.name].setdefault(cells[index].trial, []).append(index)
    drawn = (sorted(indexes) for trials in scenes.values() for indexes in trials.values())
    return [cells[index] for indexes in drawn for index in indexes]


def sampled(places: Sequence[Place], count: int, seed: int) -> list[int]:
    """The indexes of `count` places, in the order of the draw. Each stratum gets its share."""
    if count > len(places):
        raise InputError(
            f"sample={count} is more than the plan's {len(places):,} pairs of scene and goal."
        )
    return _in_order(list(range(len(places))), places, ("sample", seed), 0)[:count]


def _in_order(indexes: list[int], places: Sequence[Place], path: Place, level: int) -> list[int]:
    """Each stratum's members are spread evenly over 0 to 1, from a random offset."""
    if len(indexes) == 1 or level == len(places[indexes[0]]):
        return indexes
    strata: dict[object, list[int]] = {}
    for index in indexes:
        strata.setdefault(places[index][level], []).append(index)
    positions = {}
    for name, members in strata.items():
        offset = derive_seed(*path, name) / SEEDS
        for rank, index in enumerate(_in_order(members, places, (*path, name), level + 1)):
            positions[index] = (rank + offset) / len(members)
    return sorted(indexes, key=positions.__getitem__)
