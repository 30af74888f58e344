"""The scripted skills as a teacher: what they would do next, while another policy moves the arm."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.errors import InputError
from galahad.policies.base import Finish
from galahad.policies.scripted.arm import ArmState
from galahad.policies.scripted.language import Open, Push, Put, PutBack, Stop, Subgoal, Switch
from galahad.policies.scripted.motion import ACTION_SCALE
from galahad.policies.scripted.planner import SkillPlanner
from galahad.policies.scripted.skills import AT_HOME
from galahad.sim import transforms
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation, Thing
from galahad.sim.world import RobotState
from galahad.tasks.goals import Goal, Predicate, format_goal

OFF_COURSE = 0.05
"""Metres from the line to its waypoint, at which the hand's way is planned anew."""
NEGLIGIBLE = 0.1
"""Of an action's six values for the arm, as a length."""


class Expert(SkillPlanner):
    """Plans from the goal, so no wording can mislead it, and from true poses.

    In a pick and place, it plans anew after every action that is unlike its advice. An old plan
    would send the hand back to a waypoint that it has passed by. Other skills can't be taken up
    half done, so there it keeps its plan while the hand stays near the planned way, and only
    steps that followed its advice count towards a timed move.
    """

    def __init__(self, contract: Contract) -> None:
        super().__init__(claim_after=None)
        self._contract = contract

    def reset(self) -> None:
        self._goal: Goal | None = None

    def advise(
        self, observation: Observation, ran: np.ndarray, goal: Goal, holds: Callable[[Goal], bool]
    ) -> np.ndarray:
        """One action, in the contract's convention.

        `ran` (n, 7) is what the simulator got since the last call. `holds` is the world's.
        """
        if self._goal is None:
            self.arm = ArmState(observation)
        is_on_course = self._goal is not None and self._catch_up(observation, ran)
        if goal != self._goal or not is_on_course:
            self._plan(goal, holds)
        before, advice = self._move, self.act(1)
        if isinstance(advice, Finish) or self.done:  # The skills may have failed, or been undone.
            self._plan(goal, holds)
            advice = self.act(1)
        self.arm.resuming = False
        if isinstance(advice, Finish) and advice.reason == "no_such_skill":
            raise _no_skill(goal)
        if self._move is not before:
            self._set_out_from = self.arm.position
        self._advice = (self.arm.rest(1) if isinstance(advice, Finish) else advice)[0]
        self._robot = observation.robot
        return self._in_contract(self._advice)

    def _catch_up(self, observation: Observation, ran: np.ndarray) -> bool:
        """Take in what was really done. Returns whether the plan still fits."""
        arm, held = self.arm, self.arm.held
        if self._contract.control == "absolute":
            ran = _as_deltas(ran, self._robot)
        followed = _steps_like(ran, self._advice)
        arm.sent(ran)
        arm.see(observation)
        if self._move and self._move.resumable:
            has_dropped = held and not arm.held and self._advice[6] > 0
            if has_dropped or followed < len(ran) or _strays(ran, self._advice):
                arm.forget_speed()
                return False
        if followed == len(ran):
            return True
        self._since += len(ran) - followed
        arm.forget_speed()
        if self._move is None:
            return False
        is_gripping = self._move.steps > 0 and not held
        is_letting_go = self._move.grip < 1 and not arm.held
        if arm.held != held and not (is_gripping or is_letting_go):
            return False
        return _off_line(arm.position, self._set_out_from, self._move.position) < OFF_COURSE

    def _plan(self, goal: Goal, holds: Callable[[Goal], bool]) -> None:
        arm = self.arm
        wanted = {each: _subgoal(each, arm.things) for each in goal}

        def is_left(predicate: Predicate) -> bool:
            name = predicate[1]
            if isinstance(wanted[predicate], Stop) or name == arm.held:
                return True
            if isinstance(wanted[predicate], PutBack):
                return bool(
                    np.linalg.norm(arm.things[name].position - arm.start[name].position) > AT_HOME
                )
            return not holds((predicate,))

        left = [each for each in goal if is_left(each)]
        # A drawer that is shut now must be shut again once it has been filled.
        left += [each for each in goal if left and each[0] == "close" and each not in left]
        left.sort(key=lambda each: {"open": 0, "turnon": 0, "close": 2}.get(each[0], 1))
        arm.spot = arm.spot if goal == self._goal else None
        self._goal, arm.resuming = goal, True
        self.begin([wanted[each] for each in left] or [Stop()])

    def _in_contract(self, action: np.ndarray) -> np.ndarray:
        """The inverse of `Contract.to_simulator`, from a delta in LIBERO's convention."""
        contract, motion, grip = self._contract, action[:6], action[6]
        grips = {"inverted": -grip, "one_is_open": (1 - grip) / 2, "one_is_closed": (1 + grip) / 2}
        if contract.control == "delta":
            motion = motion / np.repeat([contract.translation_scale, contract.rotation_scale], 3)
        else:
            shift, turn = np.split(motion * ACTION_SCALE, 2)
            rotation = Rotation.from_rotvec(turn) * _rotation_of(self._robot)
            columns = rotation.as_matrix().T[:2].ravel().clip(-1, 1)
            is_6d = contract.action_layout == "rot6d"
            angles = columns if is_6d else rotation.as_rotvec()
            motion = np.append(self._robot.eef_pos + shift, angles)
        return np.append(motion, grips.get(contract.gripper, grip))


def _no_skill(goal: Goal) -> InputError:
    return InputError(
        f"The scripted expert has no skill for {format_goal(goal)}. Leave out that task or switch, "
        "or use expert=False."
    )


def _subgoal(predicate: Predicate, things: dict[str, Thing]) -> Subgoal:
    match predicate:
        case ("on", name, place) if things[name].category == "plate" and "_table_" in place:
            return Push(name, place)
        case ("on" | "in", name, place):
            return Put(name, place)
        case ("open" | "close" as state, part):
            oven = f"{part}_heating_region"
            return Open(oven if oven in things else part, state == "open")
        case ("turnon" | "turnoff" as state, stove):
            return Switch(stove, state == "turnon")
        case ("put_back", name):
            return PutBack(name)
        case ("stop", _):
            return Stop()
    raise _no_skill((predicate,))


def _steps_like(ran: np.ndarray, advice: np.ndarray) -> int:
    """How many of the actions went the advised way, at least half as fast, and gripped alike."""
    motion, size = advice[:6], np.linalg.norm(advice[:6])
    along = (ran[:, :6].clip(-1, 1) @ motion >= size**2 / 2) | (size < NEGLIGIBLE)
    return int((along & (np.sign(ran[:, 6]) * advice[6] >= abs(advice[6]))).sum())


def _strays(ran: np.ndarray, advice: np.ndarray) -> bool:
    """Whether any of the actions missed the advised motion by more than half of it."""
    misses = np.linalg.norm(ran[:, :6].clip(-1, 1) - advice[:6], axis=1)
    return bool((misses > max(np.linalg.norm(advice[:6]) / 2, NEGLIGIBLE)).any())


def _off_line(point: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    way = end - start
    share = np.clip((point - start) @ way / max(way @ way, 1e-12), 0, 1)
    return float(np.linalg.norm(start + share * way - point))


def _rotation_of(robot: RobotState) -> Rotation:
    return Rotation.from_matrix(transforms.controller_rotation(robot))


def _as_deltas(poses: np.ndarray, robot: RobotState) -> np.ndarray:
    turns = Rotation.from_rotvec(poses[:, 3:6]) * _rotation_of(robot).inv()
    motions = np.column_stack([poses[:, :3] - robot.eef_pos, turns.as_rotvec()]) / ACTION_SCALE
    return np.column_stack([motions.clip(-1, 1), poses[:, 6]])
