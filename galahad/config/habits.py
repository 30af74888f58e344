"""Point from a key that users type from habit, lerobot's or another swap's, to the right one."""

from collections.abc import Iterable

import yaml

from galahad.config.files import CONF_DIR
from galahad.errors import InputError, unknown

OURS = {
    "env.camera_name_mapping": "policy.cameras.agentview and policy.cameras.wrist",
    "env.control_mode": "env.control, which is delta or absolute",
    "env.episode_length": "env.max_steps",
    "env.max_parallel_tasks": "executor.workers",
    "env.observation_height": "env.render_size",
    "env.observation_width": "env.render_size",
    "env.task": "task.suite",
    "env.task_ids": "task.names, with names or parts of them",
    "env.type": "no key, since the simulator is always LIBERO",
    "eval": "task.trials for eval.n_episodes, and executor.batch for eval.batch_size",
    "eval.batch_size": "executor.batch",
    "eval.n_episodes": "task.trials, which also counts for each task",
    "eval.use_async_envs": "executor.workers",
    "job_name": "arm",
    "output_dir": "hydra.run.dir",
    "policy.empty_cameras": "+policy.overrides.empty_cameras",
    "policy.n_action_steps": "env.chunk_size, or +policy.overrides.n_action_steps",
    "policy.pretrained_path": "policy=lerobot policy.path",
    "policy.pretrained_revision": "policy.path=OWNER/NAME@REVISION",
    "policy.type": "policy=lerobot, which reads the type from the checkpoint",
    "policy.use_amp": "+policy.overrides.use_amp",
    "rename_map": "policy.cameras.agentview and policy.cameras.wrist",
}


def refuse_lerobots_flags(arguments: Iterable[str]) -> None:
    """`lerobot-eval` takes `--policy.path=...`, where Hydra would only print its usage."""
    for flag in (each.partition("=")[0] for each in arguments if each.startswith("--")):
        if (key := flag[2:]) in OURS:
            raise unknown_key(key, ())
        if key.startswith(("policy.", "env.", "eval.")):
            raise InputError(f"Unknown flag: {flag}. Keys are written without dashes: {key}=...")


def unknown_key(key: str, keys: Iterable[str]) -> InputError:
    """The error for a key that is not among `keys`."""
    if key in OURS:
        return InputError(f"Unknown key: {key!r}. That is lerobot's; galahad has {OURS[key]}.")
    group, _, name = key.partition(".")
    if group == "swap" and (options := _swaps_with(name)):
        return InputError(f"{key} is not a key of the chosen swap. Add {' or '.join(options)}.")
    return unknown("key", key, keys)


def _swaps_with(name: str) -> list[str]:
    paths = sorted((CONF_DIR / "swap").glob("*.yaml"))
    return [f"swap={path.stem}" for path in paths if name in yaml.safe_load(path.read_text())]
