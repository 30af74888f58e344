"""LIBERO's env on a physics-only model, reset without compiling it again."""

import functools
import importlib.metadata
import inspect
import xml.etree.ElementTree as ET
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from galahad.errors import InputError
from galahad.sim.cameras import Renderer
from galahad.sim.fast.c_calls import numpy_gemv
from galahad.sim.fast.scenery import physics_only
from galahad.sim.libero_world import WXYZ_TO_XYZW, LiberoWorld, building
from galahad.sim.world import RobotState
from galahad.tasks.catalog import Task
from galahad.tasks.installation import import_libero_envs

VERSIONS = {"robosuite": "1.4.0", "mujoco": "3.3.2"}

INTEGRATION = mujoco.mjtState.mjSTATE_INTEGRATION  # With the controls and the solver's warm start.

LIBCCD = int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD)
MAX_SETTLED_SCENES = 256  # A few kilobytes each.
CHANGED_BY_AN_EPISODE = ("body_pos", "body_quat", "site_rgba")
"""The model's fields that LIBERO writes to: where fixtures stand, and whether a burner glows."""


def check_versions() -> None:
    for package, version in VERSIONS.items():
        installed = importlib.metadata.version(package)
        _require(installed == version, f"{package} {version}, and {installed} is installed")
    _require(numpy_gemv() != 0, "a NumPy whose BLAS it can call, such as PyPI's")


def check_env(env: Any) -> None:
    """Refuse an env for which the fast path isn't exact. It must have been reset."""
    robot, model = env.robots[0], env.sim.model._model
    osc, compiler = robot.controller, ET.fromstring(env.model.get_xml()).find("compiler")
    _require(
        len(env.robots) == 1 and type(robot.gripper).__name__ == "PandaGripper",
        "one arm with the Panda gripper",
    )
    _require(
        osc.name == "OSC_POSE"
        and osc.impedance_mode == "fixed"
        and osc.uncoupling
        and osc.interpolator_pos is None
        and osc.interpolator_ori is None,
        "robosuite's default OSC_POSE controller",
    )
    _require(
        compiler is not None and compiler.get("inertiagrouprange") == "0 0",
        "a scene whose visual meshes have no mass",
    )
    _require(model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER, "Euler integration")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise InputError(f"sim=fast is exact only with {what}. Run with sim=stock.")


@dataclass(frozen=True)
class SimCheckpoint:
    """All that one control step hands to the next, apart from what the reset decided."""

    physics: np.ndarray
    site_rgba: np.ndarray
    grip: np.ndarray
    goal_orientation: np.ndarray  # An action without rotation keeps the goal that came before it.
    clock: tuple[float, bool]

    @classmethod
    def capture(cls, env: Any, clock: Any) -> "SimCheckpoint":
        model, data, robot = env.sim.model._model, env.sim.data._data, env.robots[0]
        physics = np.empty(mujoco.mj_stateSize(model, INTEGRATION))
        mujoco.mj_getState(model, data, physics, INTEGRATION)
        return cls(
            physics,
            model.site_rgba.copy(),
            robot.gripper.current_action.copy(),
            robot.controller.goal_ori.copy(),
            (clock._time_since_last_sample, clock._sampled),
        )

    def restore(self, env: Any, clock: Any) -> None:
        """Into an env that was reset with the same seed. Only a step may follow."""
        model, data, robot = env.sim.model._model, env.sim.data._data, env.robots[0]
        mujoco.mj_setState(model, data, self.physics, INTEGRATION)
        model.site_rgba[:] = self.site_rgba
        robot.gripper.current_action = self.grip.copy()
        robot.controller.goal_ori = self.goal_orientation.copy()
        robot.controller.new_update = True
        clock._time_since_last_sample, clock._sampled = self.clock


def build_env(task: Task) -> Any:
    """The env that `ControlEnv` builds, but on the physics-only model."""
    with building(task), task.bddl_file() as bddl:
        return _build_env(str(bddl))


def _build_env(bddl: str) -> Any:
    envs = import_libero_envs()
    from robosuite import load_controller_config

    problem = envs.bddl_utils.get_problem_info(bddl)["problem_name"]
    env_class = envs.TASK_MAPPING[problem]
    defaults = inspect.signature(envs.env_wrapper.ControlEnv).parameters
    controller = load_controller_config(default_controller=defaults["controller"].default)
    passed_on = ("robots", "gripper_types", "initialization_noise", "control_freq")

    # The constructor compiles the model, and offers no hook before it does.
    env = env_class.__new__(env_class)
    env._initialize_sim = lambda: env_class._initialize_sim(env, physics_only(env.model.get_xml()))
    env._reset_internal = lambda: None  # It would move the fixtures before we can note their poses.
    env._setup_observables = dict  # robosuite's would be polled at every sub-step.
    env.__init__(
        bddl,
        controller_configs=controller,
        use_camera_obs=False,
        has_offscreen_renderer=False,
        **{name: defaults[name].default for name in passed_on},
    )
    del env._reset_internal
    env._setup_references()
    env.check_contact = _contact_test(env)
    return env


def _contact_test(env: Any) -> Callable[..., bool]:
    """robosuite's `check_contact`, which looks up four names for each contact, by geom ids."""
    from robosuite.models.base import MujocoModel

    stock = env.check_contact

    @functools.cache
    def geoms_of(body: Any) -> np.ndarray:
        names, model = set(body.contact_geoms), env.sim.model
        return np.array([model.geom_id2name(geom) in names for geom in range(model.ngeom)])

    def check_contact(geoms_1: Any, geoms_2: Any = None) -> bool:
        if not (isinstance(geoms_1, MujocoModel) and isinstance(geoms_2, MujocoModel)):
            return stock(geoms_1, geoms_2)
        pairs = env.sim.data._data.contact.geom
        return bool((geoms_of(geoms_1)[pairs] & geoms_of(geoms_2)[pairs[:, ::-1]]).any())

    return check_contact


class FastWorld(LiberoWorld):
    def __init__(self, task: Task) -> None:
        check_versions()
        super().__init__(task, build_env(task))
        env, robot = self._env, self._env.robots[0]
        # Only robosuite's force and torque readings, and MuJoCo's viewer, would read these.
        self._model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
        self._model.vis.global_.bvactive = 0
        self._as_compiled = {f: getattr(self._model, f).copy() for f in CHANGED_BY_AN_EPISODE}
        self._hand = self._model.body(robot.robot_model.eef_name).id
        self._tick = functools.partial(self._clock.update, env.model_timestep, {})
        self._settled: dict[tuple[object, ...], SimCheckpoint] = {}
        with building(task):  # A region that can't place its object fails only now.
            self._reset()
        check_env(env)

    def start(
        self, trial: int, env_seed: int, settle_steps: int, settle_action: Sequence[float]
    ) -> None:
        self.start_from(self.task.init_states[trial], env_seed)
        scene = (
            trial,
            env_seed,
            self._collisions,
            self._perturbation.arm,
            settle_steps,
            *settle_action,
        )
        self._settle(scene, settle_steps, settle_action)

    def _set_state(self, state: np.ndarray) -> None:
        from galahad.sim.fast.control import ControlStep  # It needs robosuite, imported our way.

        env = self._env
        env.sim.set_state_from_flattened(state)
        env.sim.forward()
        env._post_process()
        self._tick(force=True)
        self._control = ControlStep(env)

    def step(self, action: np.ndarray) -> None:
        self._control.step(action, self._clock)
        self._env._post_process()

    def save(self) -> SimCheckpoint:
        return SimCheckpoint.capture(self._env, self._clock)

    def restore(self, saved: SimCheckpoint) -> None:
        saved.restore(self._env, self._clock)

    def _settle(self, key: tuple[object, ...], steps: int, action: Sequence[float]) -> None:
        """Settle once for all the episodes of a scene.

        The last step is always taken, as it works out the contacts and the observation anew.
        """
        values = np.array(action, np.float64)
        if key in self._settled:
            self.restore(self._settled[key])
        elif steps > 1:
            for _ in range(steps - 1):
                self.step(values)
            if len(self._settled) == MAX_SETTLED_SCENES:
                del self._settled[next(iter(self._settled))]
            self._settled[key] = self.save()
        if steps > 0:
            self.step(values)

    def _try_reset(self) -> None:
        """A hard reset, but for the compiling: undo by hand all that a new model would undo."""
        env = self._env
        for field, values in self._as_compiled.items():
            getattr(self._model, field)[:] = values
        others = self._model.opt.disableflags & ~LIBCCD
        self._model.opt.disableflags = others | (LIBCCD if self._collisions == "libccd" else 0)
        env.robots[0].gripper.current_action = np.zeros(1)
        env.object_property_initializers += self._samplers_when_new  # As loading a model does.
        env.sim.reset()
        # Each forward() moves the solver's warm start. One follows the compiling, and one the
        # making of OffScreenRenderEnv's renderer.
        env.sim.forward()
        env.sim.forward()
        self._set_rest_angles()
        env._reset_internal()
        env.sim.forward()
        env.visualize(dict.fromkeys(env._visualizations, False))
        self._tick(force=True)

    def _robot_state(self) -> RobotState:
        poses, robot = self._render_state.poses, self._env.robots[0]
        return RobotState(
            poses["site_xpos"][robot.eef_site_id].copy(),
            poses["xquat"][self._hand, WXYZ_TO_XYZW],
            poses["qpos"][robot._ref_gripper_joint_pos_indexes],
            poses["qpos"][robot._ref_joint_pos_indexes],
        )

    def _make_renderer(self) -> Renderer:
        from galahad.sim.fast.renderer import SharedRenderer

        return SharedRenderer.of(self._env.model.get_xml())
