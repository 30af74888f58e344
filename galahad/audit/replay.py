"""Play recorded actions in LIBERO's own env. This is the part of the audit that workers run."""

import contextlib
import gc
import io
import math
import tempfile
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from galahad.audit.comparison import (
    TRACKED,
    RecordedTrace,
    ReplaySegment,
    TraceCheck,
    replay_and_check,
)
from galahad.errors import InputError, describe, unknown
from galahad.records.hashing import hash_file
from galahad.records.schema import Collisions, Control
from galahad.tasks.custom import register
from galahad.tasks.goals import Goal, format_goal
from galahad.tasks.installation import import_libero_envs

RESET_ATTEMPTS = 10
ROBOT_OBSERVATIONS = {
    "eef": "robot0_eef_pos",
    "eef_quat": "robot0_eef_quat",
    "gripper_qpos": "robot0_gripper_qpos",
}


@dataclass(frozen=True)
class TaskCopy:
    """The files that a run keeps of a task. A worker may share no disk with that run."""

    bddl: bytes
    npy: bytes
    module: str | None


@dataclass(frozen=True)
class ReplaySpec:
    """All that decides what happens in an episode."""

    suite: str
    task: str
    trial: int
    env_seed: int
    settle_steps: int
    settle_action: tuple[float, ...]
    actions: bytes
    """(n, 7) float64. As bytes, so that episodes with equal specs can share one replay."""
    copy: TaskCopy | None = None
    """None for a task that LIBERO ships."""
    control: Control = "delta"
    collisions: Collisions = "native"
    rest_angles: tuple[float, ...] | None = None
    joint_offsets: tuple[float, ...] | None = None
    """These two are all of a perturbation that reaches the physics."""

    @property
    def scene(self) -> tuple[str, str, TaskCopy | None]:
        """What decides the env."""
        return self.suite, self.task, self.copy


@dataclass(frozen=True)
class TaskFacts:
    """What the installed LIBERO says of a task."""

    goal: Goal
    movable: tuple[str, ...]
    region_owners: dict[str, str]
    file_hashes: dict[str, str]


@dataclass(frozen=True)
class ReplayResult:
    task: TaskFacts
    arrays: dict[str, np.ndarray]
    """By their names in a Trace."""
    held: dict[Goal, np.ndarray]
    """(n + 1,) bool for each goal that was asked for."""
    checks: list[TraceCheck]
    """One for each record, or none if their arrays don't fit the scene."""


type ReplayJob = tuple[ReplaySpec, set[Goal], *tuple[RecordedTrace, ...]]
"""What to play, the goals to track, and any records to hold against the replay."""


class StockReplayer:
    """Keeps the env of one task at a time, since each takes about 2 GB."""

    def __init__(self) -> None:
        self._task: tuple[str, str, TaskCopy | None] | None = None
        self._env: TaskEnv | None = None

    def replay(self, job: ReplayJob) -> ReplayResult:
        spec, goals, *records = job
        if self._env is None or self._task != spec.scene:
            self._env = None
            gc.collect()  # An env refers to itself, and would outlive the next one's build.
            self._task, self._env = spec.scene, TaskEnv(*spec.scene)
        return self._env.replay(spec, goals, records)


class TaskEnv:
    """One task's env without a renderer, driven through LIBERO's wrapper."""

    def __init__(self, suite: str, task: str, copy: TaskCopy | None = None) -> None:
        envs = import_libero_envs()
        with tempfile.TemporaryDirectory(prefix="galahad-audit-") as scratch:
            if copy is None:
                bddl, init, self._init_states = _task_files(suite, task)
                file_hashes = {"bddl": hash_file(bddl), "init": hash_file(init)}
            else:  # It was held against the manifest when it was read.
                register(copy.module)
                bddl, file_hashes = Path(scratch, "task.bddl"), {}
                bddl.write_bytes(copy.bddl)
                self._init_states = np.load(io.BytesIO(copy.npy), allow_pickle=False)
            self._wrapper = envs.env_wrapper.ControlEnv(
                str(bddl), use_camera_obs=False, has_offscreen_renderer=False, ignore_done=True
            )
        self._env = env = self._wrapper.env
        self._stand_in_for_renderer()
        self._initializers_when_new = list(env.object_property_initializers)
        self._bodies = [*env.objects_dict, *env.fixtures_dict]
        self._facts = TaskFacts(
            goal=tuple(map(tuple, env.parsed_problem["goal_state"])),
            movable=tuple(env.objects_dict),
            region_owners={
                name: region["target"] for name, region in env.parsed_problem["regions"].items()
            },
            file_hashes=file_hashes,
        )
        # Sensors only read the simulator, and most of their time goes on relative poses.
        poses = {f"{name}_{part}" for name in env.objects_dict for part in ("pos", "quat")}
        for name in env.observation_names - poses - set(ROBOT_OBSERVATIONS.values()):
            env.modify_observable(name, "enabled", False)

    def replay(
        self, spec: ReplaySpec, goals: set[Goal], records: list[RecordedTrace]
    ) -> ReplayResult:
        self._goals = goals
        self._actions = np.frombuffer(spec.actions).reshape(-1, 7)
        self._random = np.random.default_rng(0)
        self._observation = self._start(spec)
        self._parts = self._parts_by_geom()
        shape = (len(self._bodies), len(self._wrapper.get_sim_state()))
        fit = all((len(e.trace.body_names), len(e.trace.final_state)) == shape for e in records)
        segments, checks = replay_and_check(self, len(self._actions), records if fit else [])
        arrays = {name: np.concatenate([e.arrays[name] for e in segments]) for name in TRACKED} | {
            "body_names": np.array(self._bodies),
            "body_movable": np.isin(self._bodies, self._facts.movable),
            "final_state": segments[-1].state,
        }
        held = {goal: np.concatenate([each.held[goal] for each in segments]) for goal in goals}
        return ReplayResult(self._facts, arrays, held, checks)

    def play(self, rows: range, noise: tuple[float, float] | None = None) -> ReplaySegment:
        """Go through `rows`. `noise` is the relative error to add to each state and rotation."""
        spec, data, controller = self._spec, self._env.sim.data, self._env.robots[0].controller
        settling = [spec.settle_action] * spec.settle_steps
        read, held = [], {goal: list[bool]() for goal in self._goals}
        for row in rows:
            controller.use_delta = row == 0 or spec.control == "delta"
            for action in np.array([self._actions[row - 1]] if row else settling, np.float64):
                if noise:
                    data.qpos[:] *= self._random.normal(1, noise[0], len(data.qpos))
                    data.qvel[:] *= self._random.normal(1, noise[0], len(data.qvel))
                    action[3:6] *= self._random.normal(1, noise[1], 3)
                self._observation = self._wrapper.step(action)[0]
            read.append(self._read(self._observation, self._parts))
            for goal, track in held.items():
                track.append(self._holds(goal))
        return ReplaySegment(
            {name: np.array([each[name] for each in read]) for name in TRACKED},
            {goal: np.array(track) for goal, track in held.items()},
            np.append(data.time, data.qpos),
            data.qvel.copy(),
            np.array(controller.goal_ori, np.float64),
        )

    def save(self) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """All that the next step depends on."""
        import mujoco

        model, data = self._env.sim.model._model, self._env.sim.data._data
        physics = np.empty(mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_INTEGRATION))
        mujoco.mj_getState(model, data, physics, mujoco.mjtState.mjSTATE_INTEGRATION)
        return physics, [dict(vars(each)) for each in self._stateful()]

    def restore(self, saved: tuple[np.ndarray, list[dict[str, Any]]]) -> None:
        import mujoco

        model, data = self._env.sim.model._model, self._env.sim.data._data
        mujoco.mj_setState(model, data, saved[0], mujoco.mjtState.mjSTATE_INTEGRATION)
        for each, attributes in zip(self._stateful(), saved[1], strict=True):
            vars(each).update(attributes)

    def set_state(self, state: np.ndarray, target_rotation: np.ndarray) -> None:
        """Without a `forward`, which would move the warm start and so spoil an exact replay."""
        self._env.sim.set_state_from_flattened(state)
        self._env.robots[0].controller.goal_ori = target_rotation.copy()

    def _stateful(self) -> list[Any]:
        """A step gives these new attributes, and changes none in place."""
        robot = self._env.robots[0]
        return [robot.controller, robot.gripper, *self._env._observables.values()]

    def _stand_in_for_renderer(self) -> None:
        """Creating a renderer in a reset calls `forward` once, which moves the solver's warm start.

        Evaluators all have one, and that call is its whole effect on the physics. Making the call
        ourselves gives their trajectories bit for bit, and spares each reset an upload of meshes.
        """
        env, reset_internal = self._env, self._env._reset_internal

        def forward_then_reset() -> None:
            env.sim.forward()
            robot, spec = env.robots[0], self._spec
            robot.init_qpos = np.array(spec.rest_angles or robot.robot_model.init_qpos)
            if spec.joint_offsets:
                robot.init_qpos += spec.joint_offsets
            reset_internal()

        env._reset_internal = forward_then_reset

    def _start(self, spec: ReplaySpec) -> dict[str, np.ndarray]:
        self._spec = spec
        if not 0 <= spec.trial < len(self._init_states):
            raise InputError(f"{spec.task} has no trial {spec.trial} in this LIBERO.")
        # Every reset appends these again, and their extra draws would move the fixtures.
        self._env.object_property_initializers[:] = self._initializers_when_new
        self._env.set_xml_processor(_with_libccd if spec.collisions == "libccd" else None)
        self._wrapper.seed(spec.env_seed)
        self._reset()
        state = self._init_states[spec.trial].copy()
        if spec.joint_offsets:
            joints = map(self._env.sim.model.get_joint_qpos_addr, self._env.robots[0].robot_joints)
            state[[1 + address for address in joints]] += spec.joint_offsets
        return self._wrapper.set_init_state(state)

    def _reset(self) -> None:
        """As the wrapper's own, but that one hides every error and never gives up."""
        from robosuite.utils.errors import RandomizationError

        for _ in range(RESET_ATTEMPTS):
            with contextlib.suppress(RandomizationError):
                self._env.reset()
                return
        raise InputError(f"LIBERO found no initial state of the scene in {RESET_ATTEMPTS} resets.")

    def _parts_by_geom(self) -> tuple[dict[int, int], dict[int, int]]:
        """For geom ids: which finger (left, right) each is part of, and which of the bodies."""
        model, gripper = self._env.sim.model, self._env.robots[0].gripper
        fingers = {
            model.geom_name2id(geom): side
            for side, finger in enumerate(("left_finger", "right_finger"))
            for geom in gripper.important_geoms[finger]
        }
        roots = {self._env.obj_body_id[name]: index for index, name in enumerate(self._bodies)}
        root_of_geom = model.body_rootid[model.geom_bodyid].tolist()
        return fingers, {geom: roots[r] for geom, r in enumerate(root_of_geom) if r in roots}

    def _read(
        self, observation: dict[str, np.ndarray], parts: tuple[dict[int, int], dict[int, int]]
    ) -> dict[str, np.ndarray]:
        data = self._env.sim.data
        fingers, bodies = parts
        touching = np.zeros((len(self._bodies), 2), bool)
        for first, second in data.contact.geom.tolist():
            for finger, other in ((first, second), (second, first)):
                if finger in fingers and other in bodies:
                    touching[bodies[other], fingers[finger]] = True
        # LIBERO doesn't observe fixtures, whose roots never move.
        fixed = [self._env.obj_body_id[name] for name in self._env.fixtures_dict]
        positions = [observation[f"{name}_pos"] for name in self._facts.movable]
        rotations = [observation[f"{name}_quat"] for name in self._facts.movable]
        return {name: observation[key].copy() for name, key in ROBOT_OBSERVATIONS.items()} | {
            "body_pos": np.vstack([positions, data.body_xpos[fixed]]),
            "body_quat": np.vstack([rotations, np.roll(data.body_xquat[fixed], -1, axis=1)]),
            "finger_contact": touching,
        }

    def _holds(self, goal: Goal) -> bool:
        try:
            answers = [self._evaluate(*predicate) for predicate in goal]
        except Exception as error:  # A predicate that doesn't fit its arguments fails in any way.
            raise InputError(
                f"LIBERO can't evaluate {format_goal(goal)}: {describe(error)}"
            ) from error
        return all(answers)

    def _evaluate(self, name: str, *arguments: str) -> bool:
        if name != "on_within":
            return bool(self._env._eval_predicate([name, *arguments]))
        upper, lower, radius = arguments
        if lower not in self._bodies:  # A region has a rule of its own, with no radius.
            return self._evaluate("on", upper, lower)
        env = self._env
        top, base = (env.sim.data.body_xpos[env.obj_body_id[each]] for each in (upper, lower))
        touch = env.check_contact(env.get_object(lower), env.get_object(upper))
        return bool(touch and base[2] <= top[2] and math.dist(top[:2], base[:2]) < float(radius))


def _with_libccd(xml: str) -> str:
    scene = ET.fromstring(xml)
    ET.SubElement(ET.SubElement(scene, "option"), "flag", nativeccd="disable")
    return ET.tostring(scene, encoding="unicode")


def _task_files(suite: str, task: str) -> tuple[Path, Path, np.ndarray]:
    """The paths of the task's BDDL and init files, and its init states."""
    from libero.libero import benchmark, get_libero_path

    suites = benchmark.get_benchmark_dict()
    if suite not in suites:
        raise unknown("suite in this LIBERO", suite, suites)
    with contextlib.redirect_stdout(io.StringIO()):
        tasks = suites[suite]()
    names = list(tasks.get_task_names())
    if task not in names:
        raise unknown(f"task of {suite} in this LIBERO", task, names)
    index = names.index(task)
    entry = tasks.get_task(index)
    folder = Path(get_libero_path("init_states"), entry.problem_folder)
    init = min(folder.glob(f"{entry.init_states_file}*"))  # Packagings differ in the suffix.
    bddl = Path(tasks.get_task_bddl_file_path(index))
    return bddl, init, np.asarray(tasks.get_task_init_states(index))
