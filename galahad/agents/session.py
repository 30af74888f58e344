"""One episode as an agent meets it: requests are checked, carried out and journalled here."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationError
from scipy.spatial.transform import Rotation

from galahad.agents import verbs
from galahad.agents.arm import CLOSE, GRIPPER_DOWN, OPEN, Arm, Steps
from galahad.agents.failures import BudgetSpent, Failure
from galahad.agents.inbox import Inbox
from galahad.agents.journal import Journal
from galahad.agents.senses import Senses
from galahad.errors import explain, unknown
from galahad.policies.backoff import CLOCK
from galahad.policies.base import Belief, Finish
from galahad.sim.observation import Observation

EMPTY_WIDTH = 0.003  # Fingers that have closed on nothing are nearer than this.
OPEN_WIDTH = 0.078


@dataclass(frozen=True)
class Rules:
    tier: verbs.Tier
    allowed: tuple[str, ...]
    image_size: int
    legible: bool
    max_seconds: float
    depth_noise: float = 0.0


ImageSize = Annotated[int, Field(ge=64, le=1024, strict=True)]


class Session:
    def __init__(self, rules: Rules, seed: int, inbox: Inbox, observation: Observation) -> None:
        self.rules, self.seed, self.inbox, self.observation = rules, seed, inbox, observation
        self.journal = Journal()
        self.belief: Belief | None = None
        self.swap_on_its_way = False
        """The row will say that it was heard, so the clock waits until it has been handed over."""
        self._arm = Arm(lambda: self.observation, inbox)
        self._senses = Senses(lambda: self.observation, rules.image_size, rules.depth_noise, seed)
        self._deadline = CLOCK.now() + rules.max_seconds

    @property
    def out_of_time(self) -> bool:
        return CLOCK.now() > self._deadline

    def check_clock(self) -> None:
        if self.out_of_time and not self.swap_on_its_way:
            raise BudgetSpent("time_budget")

    def note(self, event: str, **details: Any) -> None:
        self.journal.write(self.observation.step, event, **details)

    def state(self) -> dict[str, Any]:
        observation = self.observation
        return {
            "instruction": observation.instruction,
            "step": observation.step,
            "steps_left": observation.max_steps - observation.step,
            "position": observation.robot.eef_pos,
            "orientation": observation.robot.eef_quat,
            "gripper_width": round(self._arm.width, 4),
            "joints": observation.robot.joint_pos,
        }

    def request(self, verb: str, arguments: str) -> Steps[dict[str, Any]]:
        """Answer `{"ok": True, "result": ...}`, or a failure. `arguments` is unchecked JSON."""
        if verb not in self.rules.allowed:
            message = f"{verb} is not available in this episode (tier {self.rules.tier})."
            if verb not in verbs.VERBS:
                message = str(unknown("verb", verb[:80], self.rules.allowed))
            return self.refuse(message, verb=verb[:80], tamper="verbs")
        try:
            checked = verbs.VERBS[verb].model_validate_json(arguments)
        except ValidationError as error:
            return self.refuse(f"{verb}: {explain(error)}", verb=verb)

        self.note("request", verb=verb, arguments=checked.model_dump())
        try:
            return {"ok": True, "result": (yield from self._perform(verb, checked))}
        except Failure as failure:
            self.note(failure.kind, verb=verb, message=str(failure))
            if not self.rules.legible and failure.kind in ("blocked", "not_visible"):
                return _failed("failed", f"{verb} failed.", {})
            return _failed(failure.kind, str(failure), failure.evidence)

    def refuse(self, message: str, **details: Any) -> dict[str, Any]:
        self.note("refused", message=message, **details)
        return _failed("refused", message, {})

    def _perform(self, verb: str, asked: Any) -> Steps[Any]:
        arm = self._arm
        if verb in verbs.PERCEPTION[self.rules.tier]:
            return getattr(self._senses, verb)(**asked.model_dump())
        match verb:
            case "gripper_down":
                return np.array(GRIPPER_DOWN)
            case "check_grasp":
                return self._grasp()
            case "move_to":
                rotation = asked.orientation and Rotation.from_quat(asked.orientation)
                yield from arm.move(
                    np.array(asked.position), rotation, asked.speed, asked.tolerance
                )
            case "move_by":
                yield from arm.move(arm.position + asked.offset, None, asked.speed, asked.tolerance)
            case "rotate":
                yield from arm.turn(Rotation.from_euler(asked.axis, asked.degrees, degrees=True))
            case "open_gripper":
                yield from arm.work_gripper(OPEN)
            case "close_gripper":
                yield from arm.work_gripper(CLOSE)
                return self._grasp()
            case "wait":
                yield from arm.wait(asked.steps)
            case "declare_target":
                self.belief = Belief(asked.phrase, np.array(asked.position))
            case "finish":
                while True:  # Only a refutation brings a finish back.
                    yield Finish(asked.complete)
                    self.inbox.interrupt(self.observation.step)
        return self.state()

    def _grasp(self) -> dict[str, Any]:
        closing, width = self._arm.closing, round(self._arm.width, 4)
        if self.rules.tier == "t3":
            return {"holding": closing and EMPTY_WIDTH < width < OPEN_WIDTH, "gripper_width": width}
        held = self._senses.held() if closing else []
        return {"holding": bool(held), "gripper_width": width, "objects": held}


def _failed(kind: str, message: str, evidence: dict[str, Any]) -> dict[str, Any]:
    return {"ok": False, "kind": kind, "message": message, "evidence": evidence}
