"""Draw init states for a task that has none, as LIBERO's own reset lays its scene out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from galahad.errors import InputError
from galahad.records.hashing import derive_seed
from galahad.sim.world import Simulator, Snapshot, World
from galahad.tasks.catalog import Task
from galahad.tasks.goals import Goal

MAX_DRAWN = 1000
USUAL_TRIALS = 50
"""Layouts of one task: at most, and as many as each of LIBERO's tasks has."""
MAX_ATTEMPTS = 20
"""For one layout."""
SETTLE_STEPS = 50
"""The longest that one of our contracts waits. A layout is the same under all of them."""
LAST_STEPS = 10
MAX_SLIDE = 0.03
MAX_FALL = 0.25
MAX_LAST_MOTION = 0.002
"""Metres: sideways and down while it settles, and in any direction over the last steps."""
MAX_TURN_DEGREES = 20
MAX_REACH = 0.75
MAX_DEPTH = 0.5
"""Metres from where the hand starts: sideways, and down. LIBERO's tables lie within both."""
SOLVED = "the goal already holds"


@runtime_checkable
class DrawsLayouts(World, Protocol):
    def draw(self, seed: int) -> np.ndarray:
        """The state in which LIBERO's reset leaves the scene."""

    def start_from(self, state: np.ndarray, env_seed: int) -> None:
        """As `start`, from this state and with no settling."""


@dataclass(frozen=True)
class Layouts:
    states: np.ndarray
    rejected: int


class LayoutDrawer:
    """Hosted by a worker."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator

    def draw(self, job: tuple[Task, Sequence[int]]) -> Layouts:
        task, env_seeds = job
        with closing(self._simulator.open(task)) as world:
            return draw_layouts(world, env_seeds)


def env_seed(seed: int, task: Task, trial: int, fixed: int | None = None) -> int:
    """What places a scene's fixtures, in a run with this `seed`, and `fixed` as its `env.seed`."""
    return derive_seed("env", seed, task.suite, task.name, trial) if fixed is None else fixed


def draw_layouts(world: World, env_seeds: Sequence[int]) -> Layouts:
    """One for each seed, which depends on no other, and is tried among that seed's fixtures."""
    if not isinstance(world, DrawsLayouts):
        raise InputError(f"{world.task.name} has no initial states, and this `sim` can't draw any.")
    states, rejected = [], 0
    for seed in env_seeds:
        faults: Counter[str] = Counter()
        for attempt in range(MAX_ATTEMPTS):
            state = world.draw(derive_seed("layout", seed, attempt) if attempt else seed)
            world.start_from(state, seed)
            if (fault := settling_fault(world, world.task.goal)) is None:
                break
            faults[fault] += 1
        else:
            causes = "; ".join(f"in {count}, {fault}" for fault, count in faults.most_common())
            raise InputError(
                f"{world.task.bddl_path} has no initial states, and none of {MAX_ATTEMPTS} drawn "
                f"ones can be used: {causes}."
            )
        states.append(state)
        rejected += faults.total()
    return Layouts(np.array(states), rejected)


def out_of_reach(world: World, names: Iterable[str]) -> list[str]:
    """Those that are off the table. Objects that overlap in an init state throw each other."""
    now = world.snapshot()
    offsets = dict(zip(world.body_names, now.body_pos - now.robot.eef_pos, strict=True))
    return [
        name
        for name in names
        if name in world.task.problem.objects
        and (np.linalg.norm(offsets[name][:2]) > MAX_REACH or -offsets[name][2] > MAX_DEPTH)
    ]


def settling_fault(world: World, goal: Goal) -> str | None:
    """Let a scene that has just been set come to rest. Why it is no fair start, if it isn't."""
    first = late = world.snapshot()
    for step in range(1, SETTLE_STEPS + 1):
        world.step(np.zeros(7))
        if step % LAST_STEPS == 0 and world.holds(goal):
            return SOLVED
        if step == SETTLE_STEPS - LAST_STEPS:
            late = world.snapshot()
    return _instability(world.body_names, first, late, world.snapshot())


def _instability(
    names: Sequence[str], first: Snapshot, late: Snapshot, last: Snapshot
) -> str | None:
    from scipy.spatial.transform import Rotation  # Planning has no use for its slow import.

    moved = last.body_pos - first.body_pos
    turned = Rotation.from_quat(last.body_quat) * Rotation.from_quat(first.body_quat).inv()
    tilt = np.degrees(np.arccos(turned.as_matrix()[:, 2, 2].clip(-1, 1)))
    for fault, happened in {
        "falls": -moved[:, 2] > MAX_FALL,
        "tips over": tilt > MAX_TURN_DEGREES,
        "slides": np.linalg.norm(moved[:, :2], axis=1) > MAX_SLIDE,
        "keeps moving": np.linalg.norm(last.body_pos - late.body_pos, axis=1) > MAX_LAST_MOTION,
    }.items():
        if happened.any():
            return f"{names[happened.argmax()]} {fault}"
    return None
