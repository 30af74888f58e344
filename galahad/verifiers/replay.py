"""Run the gates over a recorded episode, and replay it to see what the model should be shown."""

from collections.abc import Iterator, Sequence

import numpy as np

from galahad.errors import GalahadError
from galahad.policies.base import Belief
from galahad.records.episode import Trace
from galahad.records.schema import ENDED_BY_THE_LOOP, Meta, turn_heard_at
from galahad.sim.world import World, start_episode
from galahad.tasks.catalog import Task, load_task
from galahad.verifiers.checks import Check, Crop, Gates
from galahad.verifiers.gates import Firing, Gatekeeper, Step
from galahad.verifiers.views import examine

MAX_DRIFT = 0.005
"""Metres. Past this, a replay no longer shows the scene in which the policy acted."""


def recorded_steps(meta: Meta, trace: Trace) -> list[Step]:
    """What a live verifier's gates would have seen: each action, then a finish if there was one."""
    actions = [*trace.actions, *([] if meta.end_reason in ENDED_BY_THE_LOOP else [None])]
    return [
        Step(
            index,
            action,
            _belief(trace, index),
            turn.goal if (turn := turn_heard_at(meta, index)) else meta.old_goal,
            trace.eef[index],
            trace.body_pos[index],
            trace.finger_contact[index],
        )
        for index, action in enumerate(actions)
    ]


def firings_of(
    meta: Meta, trace: Trace, gates: Gates, task: Task | None = None
) -> tuple[list[Firing], int]:
    """Where the gates fire, and how many steps they watched. `task` defaults to LIBERO's."""
    problem = (task or load_task(meta.suite, meta.task)).problem
    gatekeeper = Gatekeeper(gates, problem, trace.body_names.tolist())
    steps = recorded_steps(meta, trace)
    return [firing for step in steps if (firing := gatekeeper.watch(step))], len(steps)


def replay(
    world: World, meta: Meta, trace: Trace, firings: Sequence[Firing], crop: Crop
) -> Iterator[tuple[Check, bytes | None]]:
    """Step as far as the last firing, and examine each on the way."""
    start_episode(world, meta)
    taken = 0
    for firing in firings:
        for action in trace.actions[taken : firing.step]:
            world.step(action)
        taken = firing.step
        now = world.snapshot()
        offsets = [now.robot.eef_pos - trace.eef[taken], *(now.body_pos - trace.body_pos[taken])]
        if (drift := np.linalg.norm(offsets, axis=1).max()) > MAX_DRIFT:
            raise GalahadError(
                f"Its replay is {drift:.3f} m from the record at step {taken}. See `galahad audit`."
            )
        yield examine(world, firing, crop)


def _belief(trace: Trace, index: int) -> Belief | None:
    if not trace.belief_phrase[index]:
        return None
    return Belief(
        str(trace.belief_phrase[index]),
        trace.belief_position[index],
        bool(trace.belief_measured[index]),
        bool(trace.belief_overruled[index]),
    )
