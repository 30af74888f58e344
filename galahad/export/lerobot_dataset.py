"""Write recorded episodes as a LeRobot data set, with one frame for each action."""

import importlib.util
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from galahad.analysis.episodes import completed
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import results_of
from galahad.audit.run import audit_for_export
from galahad.errors import InputError, missing_extra
from galahad.policies.lerobot.objects import SLOT, environment_state
from galahad.records.episode import Trace
from galahad.records.run import Run, find_runs
from galahad.records.schema import Meta, Row, turn_heard_at
from galahad.sim import transforms
from galahad.sim.replay import Replayer
from galahad.terminal import progress_bar, stdout
from galahad.workers.base import Executor

FPS = 20
IMAGE_SIZE = 256
MAX_DRIFT = 0.001  # Metres: less than a pixel of the fixed camera.
IMAGES = {"observation.images.image": "agentview", "observation.images.image2": "wrist"}
STATE_NAMES = ["x", "y", "z", "rx", "ry", "rz", "gripper_left", "gripper_right"]
ACTION_NAMES = ["dx", "dy", "dz", "drx", "dry", "drz", "gripper"]
POSE_NAMES = ["x", "y", "z", "rx", "ry", "rz", "gripper"]

Frame = dict[str, Any]


def write_dataset(
    source: Path,
    out: Path,
    executor: Executor,
    *,
    cameras: bool,
    objects: bool,
    only_successes: bool,
) -> None:
    """Write `out` whole or not at all. Call it before a GL context exists, or triton crashes."""
    if importlib.util.find_spec("lerobot") is None:
        raise missing_extra("--format lerobot", "lerobot")
    ended = _once_each(find_runs(source))
    chosen = [
        (run, row) for run, row in ended if row.n_steps and (_succeeded(row) or not only_successes)
    ]
    if ended and all(row.reported_success is not None and not row.has_trace for _, row in ended):
        raise InputError("There is nothing to export: these were imported without actions.")
    if not chosen:
        wanted = "reached its goal" if only_successes else "took an action without an error"
        raise InputError(f"There is nothing to export: of {len(ended)} episodes, none {wanted}.")
    slots = sorted({name for each in chosen for name in _movable(*each)}) if objects else []
    findings = audit_for_export(source, executor)

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        _write(chosen, Path(scratch, "dataset"), cameras, slots)
        Path(scratch, "dataset").replace(out)
    frames = sum(_own_steps(run.meta(row.episode_id), row.n_steps or 0) for run, row in chosen)
    stdout.print(f"Wrote {len(chosen)} of {len(ended)} episodes, {frames} frames, to {out}")
    stdout.print(findings.summary())
    if imported := sum(row.reported_success is not None for _, row in chosen):
        stdout.print(
            f"{imported} of them were imported: their states and images are of our replay."
        )
    if changed := sum(bool(run.meta(row.episode_id).perturbation) for run, row in chosen):
        stdout.print(f"{changed} of them were perturbed, and their states and images show it.")
    if bare := sum(row.reported_success is not None and not row.has_trace for _, row in ended):
        stdout.print(f"Left out: {count_of(bare, 'imported episode')} came without actions.")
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
    with progress_bar() as progress, closing(Replayer(max_drift=MAX_DRIFT)) as replayer:
        bar = progress.add_task("Exporting", total=len(chosen))
        dataset = _create(root, features)
        try:
            for run, row in chosen:
                run.check_files(row)
                frames = list(_frames(run.meta(row.episode_id), run.trace(row.episode_id), slots))
                images = (
                    _replayed_images(replayer, run, row, len(frames)) if cameras else repeat({})
                )
                for frame, seen in zip(frames, images, strict=False):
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


def _replayed_images(replayer: Replayer, run: Run, row: Row, n_steps: int) -> Iterator[Frame]:
    """The images before each action, rotated by 180 degrees as in lerobot's own LIBERO data."""
    for _, world in replayer.play(run, row, range(n_steps)):
        yield {
            name: transforms.flip(world.render(camera, IMAGE_SIZE), "rotate_180")
            for name, camera in IMAGES.items()
        }
