"""How a live verifier observes the rollout loop."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from galahad.policies.base import Belief, Refutation
from galahad.sim.world import Snapshot, World
from galahad.tasks.goals import Goal


@dataclass(frozen=True)
class StepView:
    """The moment after the policy has chosen action `step`, and before it is taken.

    The action, the belief and the snapshot are copies, so changing them alters no record.
    """

    step: int
    instruction: str
    goal: Goal
    """That of the instruction under which the action was chosen."""
    action: np.ndarray | None
    """(7,) as the simulator would get it; None when the policy is about to finish."""
    belief: Belief | None
    snapshot: Snapshot
    world: World
    """To read and render, never to step."""


class Verifier(Protocol):
    """The `verifier` config group. Like a policy, it may have `end_episode` and `close`.

    One whose answers don't follow from the episode alone has `reproducible = False`.
    """

    def reset(self) -> None: ...

    def observe(self, view: StepView) -> Refutation | None:
        """Called once a step. After a refutation, the policy is told and chooses the step again."""


@runtime_checkable
class MayVary(Protocol):
    reproducible: bool


class NoVerifier:
    """`verifier=none`."""

    def reset(self) -> None:
        pass

    def observe(self, view: StepView) -> Refutation | None:
        return None
