"""Write recorded episodes as a LeRobot data set, with one frame for each action."""

import argparse
import importlib.util
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby, repeat
from pathlib import Path
from typing import Any

import numpy as np

from galahad.analysis.episodes import completed
from galahad.analysis.results import results_of
from galahad.errors import InputError, missing_extra
from galahad.policies.lerobot.objects import SLOT, environment_state
from galahad.records.episode import Trace, checksum
from galahad.records.kept_tasks import recorded_task
from galahad.records.run import Run
from galahad.records.schema import Meta, Row, turn_heard_at
from galahad.sim import transforms
from galahad.sim.simulators import FastSimulator
from galahad.sim.world import World, start_episode
from galahad.terminal import progress_bar, stdout

FPS = 20
IMAGE_SIZE = 256
MAX_DRIFT = 0.001  # Metres: less than a pixel of the fixed camera.
IMAGES = {"observation.images.image": "agentview", "observation.images.image2": "wrist"}
STATE_NAMES = ["x", "y", "z", "rx", "ry", "rz", "gripper_left", "gripper_right"]
ACTION_NAMES = ["dx", "dy", "dz", "drx", "dry", "drz", "gripper"]
POSE_NAMES = ["x", "y", "z", "rx", "ry", "rz", "gripper"]

Frame = dict[str, Any]


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("with --format lerobot")
    flags = {
        "--objects": "add object positions, as observation.environment_state",
        "--no-cameras": "leave out the images, which take nearly all of the time",
        "--successes": "keep only episodes that reached the goal they were last given",
    }
    for flag, meaning in flags.items():
        group.add_argument(flag, action="store_true", help=meaning)


def export_dataset(
    runs: Sequence[Run], out: Path, *, cameras: bool, objects: bool, only_successes: bool
) -> None:
    """Write `out` whole or not at all. Call it before a GL context exists, or triton crashes."""
    if importlib.util.find_spec("lerobot") is None:
        raise missing_extra("--format lerobot", "lerobot")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Give --out a new folder.")
    ended = _once_each(runs)
    chosen = [
        (run, row) for run, row in ended if row.n_steps and (_succeeded(row) or not only_successes)
    ]
    if not chosen:
        wanted = "reached its goal" if only_successes else "took an action without an error"
        raise InputError(f"There is nothing to export: of {len(ended)} episodes, none {wanted}.")
    slots = sorted({name for each in chosen for name in _movable(*each)}) if objects else []

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        _write(chosen, Path(scratch, "dataset"), cameras, slots)
        Path(scratch, "dataset").replace(out)
    frames = sum(_own_steps(run.meta(row.episode_id), row.n_steps or 0) for run, row in chosen)
    stdout.print(f"Wrote {len(chosen)} of {len(ended)} episodes, {frames} frames, to {out}")
    if imported := sum(row.reported_success is not None for _, row in chosen):
        stdout.print(
            f"{imported} of them were imported: their states and images are of our replay."
        )
    if slots:
        stdout.print(f"Evaluate a policy trained on it with 'policy.objects=[{','.join(slots)}]'")


def _succeeded(row: Row) -> bool:
    """The frames of an imported episode are of our replay, so that must have succeeded too."""
    return completed(row) and (row.reported_success is None or bool(row.success_old_goal))


def _own_steps(meta: Meta, n_steps: int) -> int:
    """The replay of an import rests for some steps after the actions that it came with."""
    if meta.reported_success is None:
        return n_steps
    return min(n_steps, int(meta.reported.get("n_actions") or n_steps))


def _once_each(runs: Sequence[Run]) -> list[tuple[Run, Row]]:
    """The episodes that a report counts, so that a copy of a run doesn't double their weight."""
    return [(entry.run, entry.row) for entry in results_of(runs).entries if entry.row]


def _action_names(chosen: list[tuple[Run, Row]]) -> list[str]:
    controls = {run.meta(row.episode_id).control for run, row in chosen}
    if len(controls) > 1:
        raise InputError(
            "Some of these episodes have delta actions and some absolute ones, which one data set "
            "can't mix. Export their runs apart."
        )
    return ACTION_NAMES if controls == {"delta"} else POSE_NAMES


def _write(chosen: list[tuple[Run, Row]], root: Path, cameras: bool, slots: list[str]) -> None:
    features = _features(cameras, slots, _action_names(chosen))
    with progress_bar() as progress:
        bar = progress.add_task("Exporting", total=len(chosen))
        dataset = _create(root, features)
        try:
            for meta, trace, world in _episodes(chosen, cameras):
                images = _replayed_images(world, meta, trace) if world else repeat({})
                for frame, seen in zip(_frames(meta, trace, slots), images, strict=False):
                    dataset.add_frame(frame | seen)
                # In parallel it would fork, which a GL context doesn't survive.
                dataset.save_episode(parallel_encoding=False)
                progress.advance(bar)
        finally:
            dataset.finalize()


def _create(root: Path, features: dict[str, Any]) -> Any:
    os.environ.setdefault("SVT_LOG", "1")  # The video encoder would print a page for each episode.
    import datasets
    from lerobot.datasets import LeRobotDataset

    datasets.disable_progress_bars()
    # Nothing is decoded here, and looking for a decoder warns where FFmpeg is absent.
    return LeRobotDataset.create(
        "galahad/export", FPS, features, root, robot_type="panda", video_backend="pyav"
    )


def _features(cameras: bool, slots: list[str], action_names: list[str]) -> dict[str, Any]:
    vectors = {"observation.state": STATE_NAMES, "action": action_names}
    if slots:
        names = [f"{slot}.{part}" for slot in slots for part in SLOT]
        vectors["observation.environment_state"] = names
    video = {
        "dtype": "video",
        "shape": (IMAGE_SIZE, IMAGE_SIZE, 3),
        "names": ["height", "width", "channels"],
    }
    return {name: dict(video) for name in IMAGES if cameras} | {
        name: {"dtype": "float32", "shape": (len(names),), "names": names}
        for name, names in vectors.items()
    }


def _movable(run: Run, row: Row) -> list[str]:
    trace = run.trace(row.episode_id)
    return trace.body_names[trace.body_movable].tolist()


def _episodes(
    chosen: list[tuple[Run, Row]], cameras: bool
) -> Iterator[tuple[Meta, Trace, World | None]]:
    """Each with its task's world, if there are images to draw."""
    for task, group in groupby(
        chosen, key=lambda each: recorded_task(each[0], each[1].suite, each[1].task)
    ):
        records = (_checked_record(run, row) for run, row in group)
        if not cameras:
            yield from ((*record, None) for record in records)
            continue
        with closing(FastSimulator().open(task)) as world:
            yield from ((*record, world) for record in records)


def _checked_record(run: Run, row: Row) -> tuple[Meta, Trace]:
    if checksum(run.episode_files(row.episode_id)) != row.checksum:
        raise InputError(f"{run.episode_dir(row.episode_id)} has changed since it was recorded.")
    return run.meta(row.episode_id), run.trace(row.episode_id)


def _frames(meta: Meta, trace: Trace, slots: list[str]) -> Iterator[Frame]:
    """Each action, with what came before it and the instruction that it was chosen under."""
    for step, action in enumerate(trace.actions[: _own_steps(meta, trace.n_steps)]):
        turn = turn_heard_at(meta, step)
        rotation = transforms.axis_angle(trace.eef_quat[step])
        state = np.concatenate([trace.eef[step], rotation, trace.gripper_qpos[step]])
        frame = {
            "task": turn.instruction if turn else meta.instruction_A,
            "observation.state": state.astype(np.float32),
            "action": action.astype(np.float32),
        }
        if slots:
            positions = dict(zip(trace.body_names.tolist(), trace.body_pos[step], strict=True))
            frame["observation.environment_state"] = environment_state(slots, positions)
        yield frame


def _replayed_images(world: World, meta: Meta, trace: Trace) -> Iterator[Frame]:
    """Rotated by 180 degrees, as in lerobot's own LIBERO data."""
    start_episode(world, meta)
    for step, action in enumerate(trace.actions):
        if (drift := np.abs(world.snapshot().robot.eef_pos - trace.eef[step]).max()) > MAX_DRIFT:
            raise InputError(
                f"The replay of {meta.episode_id} is {drift:.1e} m from its record at step {step}, "
                "so its images would not fit its states. `galahad audit` tells more."
            )
        yield {
            name: transforms.flip(world.render(camera, IMAGE_SIZE), "rotate_180")
            for name, camera in IMAGES.items()
        }
        world.step(action)
