"""Steps a second of an AsyncVectorEnv of `make_env`, against one of as many stock LIBERO envs.

Both take the scripted expert's actions in the same scenes, one task to an env, and must end in
the same state. Each timed episode begins with a reset to a scene that is new to its env. Starting
the processes, a first reset and a first chunk are not timed, on either side.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv

import galahad
from galahad.sim.world import CAMERAS, RobotState
from galahad.tasks.catalog import load_task
from galahad.tasks.installation import import_libero_envs

TASKS = [
    ("libero_object", "milk"),
    ("libero_goal", "put_the_bowl_on_the_plate"),
    ("libero_spatial", "table_center"),
]
STEPS = 150
"""Of each episode, which is about what a success takes."""


@dataclass(frozen=True)
class Case:
    name: str
    cameras: tuple[str, ...]
    chunk: int
    episodes: int


CASES = [
    Case("no pixels, single actions", (), 1, 4),
    Case("two cameras, chunks of 10", tuple(CAMERAS), 10, 1),
]


def our_env(number: int, cameras: Sequence[str] = (), expert: bool = False) -> Any:
    suite, task = TASKS[number % len(TASKS)]
    overrides = {"task.suite": suite, "task.names": [task], "swap": "none"}
    same_length = {"env.max_steps": STEPS, "env.post_done": STEPS}
    return galahad.make_env(overrides | same_length, cameras=cameras, expert=expert)


class StockEnv(gymnasium.Env[Any, Any]):
    """LIBERO's own env, reset as evaluators reset it. Without cameras, it has no renderer."""

    def __init__(self, number: int, cameras: Sequence[str]) -> None:
        ours = our_env(number, cameras)
        self._episodes, self._contract, self._cameras = ours.episodes, ours.contract, cameras
        self.action_space = ours.action_space
        self.observation_space = gymnasium.spaces.Dict(
            {key: ours.observation_space[key] for key in ("state", *cameras)}
        )
        self._env: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        episode = self._episodes[options["trial"]]
        if self._env is None:  # In the child, since GL doesn't survive a fork.
            self._build(episode)
        self._env.env.object_property_initializers[:] = self._samplers_when_new
        self._env.seed(episode.env_seed)
        self._env.reset()
        self._env.set_init_state(self._task.init_states[episode.trial])
        return self.step([episode.settle_action] * episode.settle_steps)[0], {}

    def step(self, action: Any) -> Any:
        for each in np.array(action, np.float64):
            seen = self._env.step(each)[0]
        parts = ("eef_pos", "eef_quat", "gripper_qpos", "joint_pos")
        state = self._contract.state(RobotState(*(seen[f"robot0_{part}"] for part in parts)))
        images = {e: self._contract.image(seen[f"{CAMERAS[e]}_image"]) for e in self._cameras}
        return {"state": state, **images}, 0.0, False, False, {}

    def _build(self, episode: Any) -> None:
        self._task, size = load_task(episode.suite, episode.task), self._contract.render_size
        self._env = import_libero_envs().env_wrapper.ControlEnv(
            str(self._task.bddl_path),
            use_camera_obs=bool(self._cameras),
            has_offscreen_renderer=bool(self._cameras),
            camera_heights=size,
            camera_widths=size,
            ignore_done=True,
        )
        from galahad.sim.stock import with_collisions  # It loads MuJoCo.

        self._env.env.set_xml_processor(lambda xml: with_collisions(xml, episode.collisions))
        self._samplers_when_new = list(self._env.env.object_property_initializers)
        if not self._cameras:  # A renderer's making calls forward(), which moves the last bits.
            env, reset = self._env.env, self._env.env._reset_internal
            env._reset_internal = lambda: (env.sim.forward(), reset())


class WithClock(gymnasium.Wrapper[Any, Any, Any, Any]):
    def cpu_seconds(self) -> float:
        return time.process_time()


def expert_actions(envs: int, episodes: int) -> np.ndarray:
    """(episodes, envs, STEPS, 7), for trials 1 and up."""
    vector = AsyncVectorEnv([partial(our_env, number, expert=True) for number in range(envs)])
    actions = np.empty((episodes, envs, STEPS, 7))
    for index in range(episodes):
        info = vector.reset(options={"trial": index + 1})[1]
        for step in range(STEPS):
            actions[index, :, step] = info["expert_action"]
            info = vector.step(info["expert_action"])[-1]
    vector.close()
    return actions


def measure(make: Callable[..., Any], case: Case, actions: np.ndarray) -> tuple[np.ndarray, Any]:
    """Wall and CPU seconds, and the last observations."""

    def clocked(number: int) -> WithClock:
        return WithClock(make(number, case.cameras))

    def now() -> np.ndarray:
        cpu = time.process_time() + sum(vector.call("cpu_seconds"))
        return np.array([time.perf_counter(), cpu])

    vector: Any = AsyncVectorEnv([partial(clocked, each) for each in range(actions.shape[1])])
    vector.reset(options={"trial": 0})
    vector.step(actions[0, :, : case.chunk])
    start = now()
    for index in range(case.episodes):
        vector.reset(options={"trial": index + 1})
        for step in range(0, STEPS, case.chunk):
            last = vector.step(actions[index, :, step : step + case.chunk])[0]
    seconds = now() - start
    vector.close()
    return seconds, last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, default=2)
    parser.add_argument("--no-pixels", action="store_true", help="leave out the slow case")
    arguments = parser.parse_args()
    envs, cases = arguments.envs, CASES[:1] if arguments.no_pixels else CASES
    actions = expert_actions(envs, max(case.episodes for case in cases))
    print(f"| {envs} envs | our steps/s | stock steps/s | ratio | ratio in CPU time |")
    print("|---|---:|---:|---:|---:|")
    for case in cases:
        (ours, seen), (stock, expected) = (measure(e, case, actions) for e in (our_env, StockEnv))
        for key, values in expected.items():
            np.testing.assert_array_equal(seen[key], values, err_msg=f"The last {key} differs.")
        steps, (wall, cpu) = envs * case.episodes * STEPS, stock / ours
        rates = f"{steps / ours[0]:.0f} | {steps / stock[0]:.1f}"
        print(f"| {case.name} | {rates} | {wall:.1f} | {cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main()
