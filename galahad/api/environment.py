"""Episodes as a Gymnasium env, for a training loop of one's own."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, cast

import gymnasium
import numpy as np

from galahad.api.arguments import AnyPath, absolute, as_guest, is_about, refuse_sweep
from galahad.api.driving import Driver
from galahad.config.compose import check_folders, compose_values
from galahad.config.options import build
from galahad.config.overrides import Overrides, as_arguments, key_group
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError, unknown
from galahad.experiment.plan import plan_of
from galahad.gym import ENV_ID, spaces
from galahad.gym.recording import RunRecording
from galahad.gym.worker import EnvWorker, Transition
from galahad.policies.base import Finish
from galahad.policies.loaded import LoadedPolicy
from galahad.records.schema import FROM_AN_ENV, Episode, Launch
from galahad.run.calls import Choice, checked_chunk, checked_finish
from galahad.sim.contract import Contract
from galahad.sim.transforms import with_axis_angles
from galahad.sim.world import CAMERAS
from galahad.tasks.custom import trust
from galahad.workers.base import Worker
from galahad.workers.local import LocalExecutor

REFUSED = {
    **dict.fromkeys(
        ("policy", "normalizer"),
        "your loop is the policy. Name its contract with env=NAME, and its records with arm=NAME",
    ),
    "verifier": "it would have no policy to interrupt. Use `galahad verify` on a recorded run",
    "counterfactual": "your loop chooses the actions, so nothing can share them. Use swap=hold",
    **dict.fromkeys(("repeats", "until", "deadline"), "your loop decides how much is played"),
    **dict.fromkeys(("executor", "share_prefixes"), "it plays one episode at a time, as you step"),
    "audit": "it only records. Use `galahad audit` on the recorded run",
    "wandb": "it only records. Use `galahad log` on the recorded run",
    "hydra": "it writes only to the folder that `record` names",
}
"""Why each of these keys means nothing to an env."""
OPTIONS = ("suite", "task", "trial", "index")


def make_env(
    overrides: Overrides = (),
    *,
    cameras: Sequence[str] = (),
    policy: LoadedPolicy | None = None,
    expert: bool = False,
    record: AnyPath | None = None,
    render_mode: str | None = None,
    config_dirs: Sequence[AnyPath] = (),
) -> "LiberoEnv":
    """A Gymnasium env that plays the episodes which a run with these overrides would plan.

    Without `task.trials` or an `experiment`, those are on all initial states. An observation has
    `state`, `instruction`, and an image of each of `cameras`: "agentview" or "wrist". With
    `expert`, each `info` has the scripted expert's action. `record` is a new folder, in which the
    episodes become an ordinary run. `render_mode` may be "rgb_array".

    With a `policy` from `load_policy`, the env has that policy's contract and cameras, and tells it
    of resets and switches, so that `policy.act(observation)` acts as in a run.
    """
    driver = None
    if policy is not None:
        _check_cameras(cameras)
        driver = Driver(policy)
        config_dirs = [*policy.config_dirs, *(str(absolute(each)) for each in config_dirs)]
        with as_guest():
            overrides = driver.overrides(as_arguments(overrides), config_dirs, REFUSED)
        cameras = driver.cameras(cameras)
    env = gymnasium.make(
        ENV_ID,
        overrides=as_arguments(overrides),
        cameras=cameras,
        expert=expert,
        record=record,
        config_dirs=config_dirs,
        render_mode=render_mode,
    )
    made = cast(LiberoEnv, env)
    made.driver = driver
    return made


class LiberoEnv(gymnasium.Env[dict[str, Any], Any]):
    """What `make_env` gives. It loads no simulator until its first `reset`, so it can be forked."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        overrides: Overrides = (),
        cameras: Sequence[str] = (),
        expert: bool = False,
        record: AnyPath | None = None,
        render_mode: str | None = None,
        config_dirs: Sequence[AnyPath] = (),
    ) -> None:
        _check_cameras(cameras)
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", str(render_mode), self.metadata["render_modes"])
        with as_guest():
            config, launch = _compose(as_arguments(overrides), config_dirs)
            plan = plan_of(config)
            plan.check_switches()
            self.contract: Contract = build(config.env, "env").for_policy(None)
            """What the observations and the actions mean."""
        if config.task.module:
            trust(config.task.module)
        self.episodes: Sequence[Episode] = tuple(plan.episodes)
        """All that `reset` draws from."""
        self.render_mode = render_mode
        told = (each.instruction_A for each in self.episodes)
        later = (turn.instruction for each in self.episodes for turn in each.planned_turns)
        self.observation_space = spaces.observation_space(self.contract, cameras, [*told, *later])
        self.action_space = spaces.action_space(self.contract)
        recording = None if record is None else RunRecording(absolute(record), plan, launch)
        self._make_worker = partial(EnvWorker, plan.config, tuple(cameras), expert, recording)
        self._draws, self._config_dirs = bool(cameras or render_mode), launch.config_dirs
        self._worker: EnvWorker | Worker | None = None
        self.driver: Driver | None = None
        self._held = ExitStack()
        self._undrawn: dict[tuple[int, ...], list[int]] = {}
        self._has_scene = self._is_under_way = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Draw an episode. None comes twice before all have come once, or until the next `seed`.

        `options` narrow the draw to a `suite`, a `task` (its name, or a unique part of that), a
        `trial`, or an `index` into `episodes`.
        """
        fitting = _fitting(self.episodes, options or {})
        super().reset(seed=seed)
        if seed is not None:
            self._undrawn.clear()
        if not self._undrawn.get(fitting):
            self._undrawn[fitting] = self.np_random.permutation(fitting).tolist()
        first = self._play("reset", self.episodes[self._undrawn[fitting].pop()])
        return first.observation, first.info

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        """Answer the observation with one action, a chunk of them, or a `Finish`, as a policy does.

        At most `env.chunk_size` actions run, and a switch drops the rest of a chunk.
        `info["steps_run"]` says how many steps have passed.
        """
        if not self._is_under_way:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        after = self._play("step", _checked(action, self.contract))
        return after.observation, after.reward, after.terminated, after.truncated, after.info

    def render(self) -> Any:
        """With `render_mode="rgb_array"`, the agentview camera's upright (size, size, 3) frame."""
        if self.render_mode is None:
            return None
        if not self._has_scene:
            raise gymnasium.error.ResetNeeded("There is no scene to draw. Call reset() first.")
        return self._call("frame")

    def close(self) -> None:
        """Free the simulators, and finish the recorded run."""
        if self._worker is None:
            return
        try:
            self._call("close")
        finally:
            self._held.close()
            self._worker, self._has_scene, self._is_under_way = None, False, False

    def _play(self, method: str, argument: Episode | Choice) -> Transition:
        self._has_scene = self._is_under_way = False  # If it raises.
        after: Transition = self._call(method, argument)
        if self.driver:
            self.driver.follow(after, is_first=method == "reset")
        self._has_scene, self._is_under_way = True, not (after.terminated or after.truncated)
        return after

    def _call(self, method: str, *arguments: Any) -> Any:
        if self._worker is None:
            self._worker = self._start_worker()
        if isinstance(self._worker, EnvWorker):
            return getattr(self._worker, method)(*arguments)
        return self._worker.call(method, *arguments)

    def _start_worker(self) -> EnvWorker | Worker:
        """In this process, unless it is a fork of one that has drawn: GL would hang here."""
        make = partial(self._make_worker, scripted=bool(self.driver and self.driver.is_scripted))
        path = list(sys.path)
        sys.path.extend(self._config_dirs)
        try:
            cameras = sys.modules.get("galahad.sim.cameras")
            if self._draws and cameras and cameras.has_inherited_context():
                logs = self._held.enter_context(tempfile.TemporaryDirectory(prefix="galahad-env-"))
                worker = LocalExecutor().start(make, 0, Path(logs))
                self._held.callback(worker.stop, wait=True)
                return worker
            return make()
        finally:
            sys.path[:] = path


def _check_cameras(cameras: Sequence[str]) -> None:
    if isinstance(cameras, str):
        raise InputError(f"cameras is a list of names: write [{cameras!r}].")
    for camera in cameras:
        if camera not in CAMERAS:
            raise unknown("camera", str(camera), CAMERAS)


def _compose(arguments: list[str], config_dirs: Sequence[AnyPath]) -> tuple[RunConfig, Launch]:
    for each in arguments:
        key = key_group(each)
        if key in REFUSED:
            raise InputError(f"{each} means nothing to an env: {REFUSED[key]}.")
    # The default policy is scripted, and would bring its own contract.
    fixed = ["policy=in_memory", "audit=none", "wandb=disabled"]
    check_folders(cast(Sequence[Path], config_dirs))
    folders = [absolute(each) for each in config_dirs]
    if not any(is_about("experiment", each) for each in arguments):
        fixed.append("task.trials=all")
    refuse_sweep(None, [*fixed, *arguments], folders)
    values, launch = compose_values([*fixed, *arguments], folders)
    values["policy"] = {"_target_": values["policy"]["_target_"], "name": FROM_AN_ENV}
    values["choices"] = values["choices"] | {"policy": "gymnasium"}
    config = RunConfig.check(values, launch.config_dirs)
    set_by_an_experiment = {
        "counterfactual": config.counterfactual,
        "repeats": config.repeats > 1,
        "until": config.until.is_set,
        "verifier": config.choices["verifier"] != "none",
    }
    for key in (key for key, is_set in set_by_an_experiment.items() if is_set):
        raise InputError(
            f"The experiment sets {key}, which means nothing to an env: {REFUSED[key]}."
        )
    return config, launch.model_copy(update={"overrides": launch.overrides[len(fixed) :]})


def _fitting(episodes: Sequence[Episode], options: Mapping[str, Any]) -> tuple[int, ...]:
    """The indexes of the episodes that `options` allow."""
    for key in options.keys() - set(OPTIONS):
        raise unknown("option of reset", str(key), OPTIONS)
    fitting: Sequence[int] = range(len(episodes))
    for key in (each for each in OPTIONS if each in options):
        values = [index if key == "index" else getattr(episodes[index], key) for index in fitting]
        wanted = _chosen(key, options[key], set(values))
        fitting = [index for index, value in zip(fitting, values, strict=True) if value == wanted]
    return tuple(fitting)


def _chosen(key: str, given: Any, known: set[Any]) -> Any:
    if key in ("trial", "index"):
        if isinstance(given, int | np.integer) and not isinstance(given, bool) and given in known:
            return given
        raise InputError(
            f"This env has no episode with {key}={given!r}. It has {len(known)} such value(s), "
            f"from {min(known)} to {max(known)}; task.trials sets the trials."
        )
    part = str(given).replace(" ", "_")
    names = [part] if part in known else sorted(name for name in known if part in name)
    if len(names) > 1:
        raise InputError(f"{key}={given!r} fits several: {', '.join(names)}.")
    if not names:
        raise unknown(f"{key} of this env", str(given), known)
    return names[0]


def _checked(action: Any, contract: Contract) -> Choice:
    """Refused before anything moves, so that the episode can go on."""
    if isinstance(action, Finish):
        return checked_finish(action)
    try:
        chunk = checked_chunk(action, contract.action_size)
    except GalahadError as error:
        size = contract.action_size
        found = f"shape {tuple(action.shape)}" if hasattr(action, "shape") else f"{action!r:.80}"
        raise InputError(
            f"step() takes one action of {size} numbers, or a chunk of shape (n, {size}), with "
            f"env.action_layout={contract.action_layout}. It got {found}."
        ) from error
    if not np.isfinite(chunk).all():
        raise InputError("step() got an action with NaN or infinity in it, and ran none of them.")
    with_axis_angles(chunk, contract.action_layout)  # It refuses what is no rotation.
    return chunk
