"""What the stock and the fast world share: reading a LIBERO env at the moments that LIBERO does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from galahad.errors import GalahadError, InputError, describe, unknown
from galahad.records.perturbation import UNPERTURBED, Perturbation
from galahad.records.schema import Collisions
from galahad.sim.camera_moves import moved_camera
from galahad.sim.cameras import Renderer, RenderState, calibrate, camera_id
from galahad.sim.noise import with_noise
from galahad.sim.world import Box, Calibration, RobotState, Snapshot
from galahad.tasks.catalog import Task
from galahad.tasks.custom import ADVICE, register
from galahad.tasks.goals import WIDE_ON, Goal, Predicate, format_goal
from galahad.tasks.init_states import check_width
from galahad.tasks.installation import import_libero_envs
from galahad.tasks.models import TABLES

MAX_RESET_ATTEMPTS = 10
WXYZ_TO_XYZW = [1, 2, 3, 0]


class BodyIndex:
    """The movable objects and fixtures of one LIBERO env, by index into `names`."""

    def __init__(self, env: Any) -> None:
        model = env.sim.model._model
        self.names: tuple[str, ...] = (*env.objects_dict, *env.fixtures_dict)
        self.root_ids = np.array([env.obj_body_id[name] for name in self.names])
        self.regions: tuple[str, ...] = tuple(env.object_sites_dict)

        # One entry more than there are geoms, so that a geom id of -1 gives -1.
        self.body_of_geom = np.full(model.ngeom + 1, -1)
        for index, root in enumerate(self.root_ids):
            self.body_of_geom[:-1][model.body_rootid[model.geom_bodyid] == root] = index
        self._finger_of_geom = np.full(model.ngeom, -1)
        for index, finger in enumerate(("left_finger", "right_finger")):
            for geom in env.robots[0].gripper.important_geoms[finger]:
                self._finger_of_geom[model.geom(geom).id] = index

    def finger_contact(self, data: mujoco.MjData) -> np.ndarray:
        """(bodies, 2) bool: whether the left and the right finger touch each body."""
        pairs = data.contact.geom
        fingers, bodies = self._finger_of_geom[pairs], self.body_of_geom[pairs[:, ::-1]]
        touching = (fingers >= 0) & (bodies >= 0)
        contact = np.zeros((len(self.names), 2), bool)
        contact[bodies[touching], fingers[touching]] = True
        return contact

    def boxes(self, model: mujoco.MjModel, data: mujoco.MjData, name: str) -> list[Box]:
        if name in self.regions:
            site = data.site(name)
            half_size = model.site(name).size.copy()
            return [Box(site.xpos.copy(), site.xmat.reshape(3, 3).copy(), half_size)]
        if name not in self.names:
            raise unknown("object or region", name, self.names + self.regions)
        own = self.body_of_geom[:-1] == self.names.index(name)
        boxes = []
        for geom in np.flatnonzero(own & (model.geom_group == 0)):
            rotation = data.geom_xmat[geom].reshape(3, 3).copy()
            offset, half_size = model.geom_aabb[geom].reshape(2, 3).copy()
            boxes.append(Box(data.geom_xpos[geom] + rotation @ offset, rotation, half_size))
        return boxes


@contextmanager
def building(task: Task) -> Iterator[None]:
    """Turn LIBERO's failure to build a well-formed BDDL file into a message that names the file."""
    check_names(task)
    try:
        yield
    except (AssertionError, IndexError, KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(f"LIBERO can't build {task.bddl_path}. {describe(error)}") from error


def check_names(task: Task) -> None:
    """Import the task's module, and refuse a task that names what LIBERO still doesn't know."""
    register(task.module)
    envs, problem = import_libero_envs(), task.problem
    categories = set((problem.objects | problem.fixtures).values()) - TABLES
    for kind, names, known in (
        ("problem", {problem.arena}, envs.TASK_MAPPING),
        ("category", categories, envs.objects.OBJECTS_DICT),
        ("predicate", {each[0] for each in task.goal}, envs.predicates.VALIDATE_PREDICATE_FN_DICT),
    ):
        for name in sorted(names - known.keys()):
            advice = f"task.module={task.module} doesn't register it." if task.module else ADVICE
            raise InputError(
                f"LIBERO can't build {task.bddl_path}. {unknown(kind, name, known)} {advice}"
            )


class LiberoWorld(ABC):
    """A `World` over one of LIBERO's envs. A subclass resets it, steps it and makes a renderer."""

    def __init__(self, task: Task, env: Any) -> None:
        from robosuite.utils.observables import Observable, sensor

        self.task = task
        self._env = env
        # Planning has checked this already, unless the scene holds a user's own fixture.
        if len(task.init_states):
            check_width(task.init_states, 1 + self._model.nq + self._model.nv, task.init_path)
        self._samplers_when_new = list(env.object_property_initializers)
        self._bodies = BodyIndex(env)
        self.body_names = self._bodies.names
        self.region_names = self._bodies.regions
        self._renderer: Renderer | None = None
        self._collisions: Collisions = "native"
        self._perturbation, self._start_time = UNPERTURBED, 0.0

        @sensor(modality="moment")
        def keep_moment(_cache: dict[str, Any]) -> int:
            self._render_state = RenderState.capture(self._model, self._data)
            return 0

        # LIBERO samples its observation part-way through a step. As one more observable, ours is
        # taken by the same clock.
        self._clock = Observable(
            "moment", keep_moment, sampling_rate=env.control_freq, active=False
        )
        env.add_observable(self._clock)

    @abstractmethod
    def start(
        self, trial: int, env_seed: int, settle_steps: int, settle_action: Sequence[float]
    ) -> None: ...

    @abstractmethod
    def _set_state(self, state: np.ndarray) -> None: ...

    @abstractmethod
    def step(self, action: np.ndarray) -> None: ...

    @abstractmethod
    def _robot_state(self) -> RobotState: ...

    @abstractmethod
    def _make_renderer(self) -> Renderer: ...

    def use_collisions(self, collisions: Collisions) -> None:
        self._collisions = collisions

    def use_perturbation(self, perturbation: Perturbation | None) -> None:
        self._perturbation = perturbation or UNPERTURBED

    def draw(self, seed: int) -> np.ndarray:
        # Each reset adds the drawers' and stoves' samplers once more. Their extra draws would move
        # the fixtures, and make an episode depend on how many came before it.
        self._env.object_property_initializers[:] = self._samplers_when_new
        self._env.seed(seed)
        self._reset()
        return self.state()

    def start_from(self, state: np.ndarray, env_seed: int) -> None:
        self.draw(env_seed)  # A state doesn't hold the fixtures' poses.
        if offsets := self._perturbation.joint_offsets:
            state = state.copy()
            state[1:][self._env.robots[0]._ref_joint_pos_indexes] += offsets
        self._start_time = state[0]
        self._set_state(state)

    def use_absolute_actions(self) -> None:
        self._env.robots[0].controller.use_delta = False  # Each reset makes a new controller.

    def snapshot(self) -> Snapshot:
        roots, moment = self._bodies.root_ids, self._render_state
        return Snapshot(
            self._robot_state(),
            moment.poses["xpos"][roots],
            moment.poses["xquat"][roots][:, WXYZ_TO_XYZW],
            self._bodies.finger_contact(self._data),
        )

    def holds(self, goal: Goal) -> bool:
        try:
            # A list, so that a bad predicate raises even when an earlier one is false.
            return all([self._evaluate(predicate) for predicate in goal])  # noqa: C419
        except (AssertionError, AttributeError, KeyError, NotImplementedError, TypeError) as error:
            raise InputError(
                f"LIBERO can't evaluate {format_goal(goal)} in {self.task.name}: {describe(error)}"
            ) from error

    def state(self) -> np.ndarray:
        return self._env.sim.get_state().flatten()

    def target_rotation(self) -> np.ndarray:
        return np.array(self._env.robots[0].controller.goal_ori, np.float64, order="C")

    def boxes(self, name: str) -> list[Box]:
        return self._bodies.boxes(self._model, self._data, name)

    def render(self, camera: str, size: int) -> np.ndarray:
        frame = self._open_renderer().rgb(self._seen(), camera, size)
        # By the simulator's clock, which a restored prefix keeps too.
        step = round((self._data.time - self._start_time) * self._env.control_freq)
        return with_noise(frame, self._perturbation.noise, camera, step)

    def depth(self, camera: str, size: int) -> np.ndarray:
        return self._open_renderer().depth(self._seen(), camera, size)

    def segmentation(self, camera: str, size: int) -> np.ndarray:
        return self._bodies.body_of_geom[self._open_renderer().geom_ids(self._seen(), camera, size)]

    def calibration(self, camera: str, size: int) -> Calibration:
        return calibrate(self._model, self._seen(), camera, size)

    def close(self) -> None:
        self._close_renderer()
        self._env.close()

    @property
    def _model(self) -> Any:
        return self._env.sim.model._model

    @property
    def _data(self) -> Any:
        return self._env.sim.data._data

    def _seen(self) -> RenderState:
        """The moment as the cameras get it. The model is left alone, and so is the physics."""
        poses, model = dict(self._render_state.poses), self._model
        if move := self._perturbation.camera:
            index = camera_id(model, "agentview")
            own = tuple(model.cam_pos[index]), tuple(model.cam_quat[index])
            for field, value in zip(
                ("cam_xpos", "cam_xmat"), moved_camera(*own, move), strict=True
            ):
                poses[field] = poses[field].copy()
                poses[field][index] = value
        return replace(self._render_state, poses=poses, perturbation=self._perturbation)

    def _set_rest_angles(self) -> None:
        """Before robosuite's `_reset_internal`, which puts the arm there."""
        robot, (angles, offsets) = self._env.robots[0], self._perturbation.arm
        robot.init_qpos = np.array(angles or robot.robot_model.init_qpos)
        if offsets:
            robot.init_qpos += offsets

    def _evaluate(self, predicate: Predicate) -> bool:
        """LIBERO's `on` of two bodies has its radius built in, so a wider one is written here."""
        if predicate[0] != WIDE_ON:
            return bool(self._env._eval_predicate(predicate))
        _, upper, lower, radius = predicate
        if lower in self.region_names:
            return self._evaluate(("on", upper, lower))
        states = self._env.object_states_dict
        offset = states[upper].get_geom_state()["pos"] - states[lower].get_geom_state()["pos"]
        is_above = offset[2] >= 0 and np.linalg.norm(offset[:2]) < float(radius)
        return bool(is_above and states[lower].check_contact(states[upper]))

    def _reset(self) -> None:
        """LIBERO's wrapper would swallow every exception here, and try again for ever."""
        from robosuite.utils.errors import RandomizationError

        for _ in range(MAX_RESET_ATTEMPTS):
            try:
                self._try_reset()
            except RandomizationError:
                continue
            return
        raise GalahadError(
            f"LIBERO could not lay out {self.task.name} in {MAX_RESET_ATTEMPTS} resets. Its "
            "regions may be too small for their objects, or overlap."
        )

    @abstractmethod
    def _try_reset(self) -> None: ...

    def _open_renderer(self) -> Renderer:
        if self._renderer is None:
            self._renderer = self._make_renderer()
        return self._renderer

    def _close_renderer(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None
