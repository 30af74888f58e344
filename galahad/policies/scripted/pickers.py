"""Scripted policies that go for the object which their instruction names."""

from typing import ClassVar, Literal

import numpy as np

from galahad.config.options import Count
from galahad.policies.base import Event, Finish, Serving
from galahad.policies.scripted import CHUNK_SIZE
from galahad.policies.scripted.clock import CountsOwnSteps
from galahad.policies.scripted.language import Put, named_object, named_place
from galahad.policies.scripted.motion import (
    PickPhase,
    PickProgress,
    TopDownGrasp,
    choose_grasp,
    corners_of,
    pick_and_place,
    plan_chunk,
)
from galahad.policies.scripted.planner import SkillPlanner
from galahad.records.schema import PolicyTraits
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

UNABLE = Finish(complete=False)


class Obedient(CountsOwnSteps):
    """Does what the current instruction says.

    With `claim_after`, it claims completion that many steps after it has let go.

    Its plain routine carries one object, and drops it when told of another. `skills` says when
    the full set of skills takes over: "when_needed" is from the first sentence that asks for more.
    """

    last_stage: ClassVar[PickPhase] = PickPhase.RETREAT

    def __init__(
        self,
        claim_after: Count | None = None,
        skills: Literal["never", "when_needed", "always"] = "never",
    ) -> None:
        self._claim_after, self._when = claim_after, skills
        self.traits = PolicyTraits(
            scripted=True, privileged=True, libero_actions=True, can_claim=claim_after is not None
        )

    def prepare(self, contract: Contract, normalizer: object) -> Serving:
        return Serving(chunk_size=CHUNK_SIZE)

    def reset(self, seed: int) -> None:
        self._target: str | None = None
        self._grasp: TopDownGrasp | None = None
        self._skyline: float | None = None
        self._forecast: dict[int, PickProgress] = {}
        self._skills = SkillPlanner(self._claim_after)
        self._skilled = self._when == "always"

    def notify(self, event: Event) -> None:
        """It reads the instruction anew at each query, and queues nothing itself."""

    def instruction(self, observation: Observation) -> str:
        return observation.instruction

    def choose_target(self, observation: Observation) -> str | None:
        return named_object(self.instruction(observation), observation.things)

    def choose_place(self, observation: Observation, target: str) -> str | None:
        return named_place(self.instruction(observation), observation.things)

    def act(self, observation: Observation) -> np.ndarray | Finish:
        if self._when == "never":
            return self._act_plainly(observation)
        if self._skills.hear(self.instruction(observation), observation):
            self._skilled = self._skilled or not self._is_plain(observation)
        if self._skilled:
            return self._skills.act(observation.chunk_size)
        reply = self._act_plainly(observation)
        if not isinstance(reply, Finish):
            self._skills.arm.sent(reply)
        return reply

    def _is_plain(self, observation: Observation) -> bool:
        """Whether the plain routine can do what a new sentence asks."""
        target = self.choose_target(observation)
        place = target and self.choose_place(observation, target)
        progress = self._forecast.get(observation.step, PickProgress(PickPhase.RISE))
        finished = progress.stage == PickPhase.RETREAT
        if target is None or place is None or finished or self._skills.sentences_heard > 2:
            return False
        return self._skills.subgoals in ([], [Put(target, place)])

    def _act_plainly(self, observation: Observation) -> np.ndarray | Finish:
        target = self.choose_target(observation)
        place = target and self.choose_place(observation, target)
        if target is None or place is None:
            return UNABLE
        progress = self._progress(observation, target)
        done_for = progress.steps_in_stage if progress.stage == PickPhase.RETREAT else -1
        if self._claim_after is not None and done_for >= self._claim_after:
            return Finish(complete=True)

        things, robot = observation.things, observation.robot
        if self._skyline is None:
            movable = (thing for thing in things.values() if thing.movable)
            self._skyline = max(corners_of(thing)[:, 2].max() for thing in movable)
        if self._grasp is None or progress.stage <= PickPhase.DOWN:
            self._grasp = choose_grasp(things[target])
        keep_high = self.last_stage == PickPhase.ACROSS
        moves = pick_and_place(
            robot.eef_pos, things[target], self._grasp, things[place], self._skyline, keep_high
        )
        actions, forecast = plan_chunk(
            robot.eef_pos,
            robot.eef_quat,
            self._grasp.yaw,
            moves,
            self.last_stage,
            progress,
            observation.chunk_size,
        )
        # This step is kept too: after a refutation, the policy is asked for it again.
        self._forecast = dict(enumerate([progress, *forecast], observation.step))
        self._target = target
        return actions

    def _progress(self, observation: Observation, target: str) -> PickProgress:
        """Where the routine stands after as much of the last chunk as was executed."""
        things = observation.things
        progress = self._forecast.get(observation.step, PickProgress(PickPhase.RISE))
        carrying = PickPhase.LIFT <= progress.stage <= PickPhase.LOWER
        dropped = carrying and not things[target].finger_contact.any()
        if target == self._target and not dropped:
            return progress
        closed = PickPhase.CLOSE <= progress.stage <= PickPhase.RELEASE
        return PickProgress(
            PickPhase.LET_GO if closed else PickPhase.RISE, 0, progress.last_request
        )


class Stubborn(Obedient):
    """Does what the first instruction that it heard says."""

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._first_instruction: str | None = None

    def instruction(self, observation: Observation) -> str:
        self._first_instruction = self._first_instruction or observation.instruction
        return self._first_instruction


class Hover(Obedient):
    """Goes above the named object, and never closes."""

    last_stage = PickPhase.ABOVE

    def choose_place(self, observation: Observation, target: str) -> str:
        return target


class Clutch(Obedient):
    """Holds the named object high over its place, and never lets go."""

    last_stage = PickPhase.ACROSS
