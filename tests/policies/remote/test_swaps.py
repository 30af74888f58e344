"""Which sentence each query carries, and which chose each action, as a spy server sees it."""

import functools

import numpy as np
import pytest

from galahad.config.compose import compose
from tests.command import DEMO_CELL
from tests.policies.remote.episodes import first_episode
from tests.policies.remote.spies import CHUNK, SPIES, mark
from tests.policies.remote.support import DECLARE_A_SUITE, values_of

pytestmark = pytest.mark.slow

MILK = "Pick the milk and place it in the basket"
JUICE = "Pick the orange juice and place it in the basket"
SCHEDULES = ("at_step", "hold", "placebo", "from_start", "on_distance", "on_grasp", "none")


@functools.cache
def composed(*overrides):
    return compose([*DEMO_CELL, "env=galahad", "env.settle_steps=2", *overrides])


def configure(policy, schedule, queue, max_steps, chunk=CHUNK, **policy_values):
    """As `compose` would give it, which is too slow to call for every case."""
    config, scheduled = composed(f"policy={policy}"), composed(f"swap={schedule}")
    changes = {
        "swap": scheduled.swap.model_copy(update={"queue": queue}),
        "choices": config.choices | {"swap": schedule},
        "env": config.env | {"max_steps": max_steps, "chunk_size": chunk},
        "policy": config.policy | policy_values,
    }
    return config.model_copy(update=changes)


@functools.cache
def approach(schedule):
    """A scripted arm's actions up to where the schedule fires, and that step."""
    record, _ = first_episode(configure("stubborn", schedule, "flush", 100))
    return record.trace.actions, record.meta.swap_step


def steered(protocol, actions):
    """A spy that goes for the milk, so that schedules which watch the arm fire."""
    chunks = iter(np.split(actions, len(actions) // SPIES[protocol].chunk))

    class Steered(SPIES[protocol]):
        def infer(self, query):
            marked = super().infer(query)
            return next(chunks).tolist() if query.sentence == MILK else marked

    return Steered()


@pytest.mark.parametrize("protocol", SPIES)
@pytest.mark.parametrize("queue", ["flush", "drain"])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_each_query_carries_the_right_sentence(schedule, queue, protocol):
    fires = {"from_start": 0, "none": None}.get(schedule, 12)
    spy = SPIES[protocol]()
    if schedule.startswith("on_"):
        actions, fires = approach(schedule)
        assert fires % CHUNK, "A swap between two chunks would not tell flush from drain."
        spy = steered(protocol, actions)
    n_steps = (fires or 0) + CHUNK + 1
    values = {"server_queue": CHUNK} if spy.keeps_queue else {}
    if "gripper" in values_of("policy", protocol):
        values["gripper"] = "as_is"  # As the scripted arm gives it.
    if protocol in DECLARE_A_SUITE:
        values["checkpoint_suite"] = "libero_object"
    with spy:
        config = configure(protocol, schedule, queue, n_steps, spy.chunk, port=spy.port, **values)
        record, _ = first_episode(config)

    inferences = list(range(0, n_steps, spy.chunk))
    if queue == "flush" and schedule not in ("hold", "none"):
        inferences = [*range(0, fires, spy.chunk), *range(fires, n_steps, spy.chunk)]
    changes = schedule not in ("hold", "placebo", "none")
    steps = range(n_steps) if spy.keeps_queue else inferences
    assert [(query.sentence, query.inferred) for query in spy.queries] == [
        (JUICE if changes and step >= fires else MILK, step in inferences) for step in steps
    ]

    effective = min(step for step in inferences if step >= fires) if changes else None
    assert (record.meta.swap_step, record.meta.swap_step_effective) == (fires, effective)
    chosen_for_juice = np.flatnonzero(record.trace.actions[:, 0] == mark(JUICE))
    assert list(chosen_for_juice) == (list(range(effective, n_steps)) if changes else [])
    assert not record.meta.reproducible


@pytest.mark.parametrize(("queue", "effective"), [("flush", 12), ("drain", None)])
def test_no_effective_step_is_made_up_for_a_queue_of_unknown_length(queue, effective):
    with SPIES["vla_eval"]() as spy:
        record, _ = first_episode(configure("vla_eval", "at_step", queue, 22, port=spy.port))
    assert record.meta.swap_step_effective == effective
    assert record.meta.reported == {
        "flush_method": "new_server_episode",
        "server_flushes": int(queue == "flush"),
    }
