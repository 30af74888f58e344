"""Write recorded episodes as a LeRobot data set, with one frame for each action."""

import importlib.util
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from galahad.analysis.by_outcome import Outcome, OutcomeFilter, outcome_of, tally
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import GroupedResults, results_of
from galahad.audit.run import audit_for_export
from galahad.errors import InputError, missing_extra
from galahad.policies.lerobot.objects import SLOT, environment_state
from galahad.records.episode import Trace
from galahad.records.run import Run, find_runs
from galahad.records.schema import REWORDED, Meta, Row, turn_heard_at
from galahad.scoring.verdicts import was_ignored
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
LABELS = {
    **{"next.reward": "float32", "next.done": "bool", "next.success": "bool"},  # lerobot's names.
    **{"episode_success": "bool", "outcome": "string", "episode_id": "string", "run_id": "string"},
}
"""The type of each feature that says how an episode went. A policy gets none as an input."""

Frame = dict[str, Any]


@dataclass(frozen=True)
class ExportEpisode:
    """An episode that has a row, with its outcome in the report's list."""

    run: Run
    row: Row
    outcome: Outcome

    @property
    def meta(self) -> Meta:
        return self.run.meta(self.row.episode_id)

    @property
    def trace(self) -> Trace:
        return self.run.trace(self.row.episode_id)

    @property
    def flaw(self) -> str | None:
        """Why the frames of an episode that is listed as followed are no demonstration."""
        row = self.row
        if self.outcome.kind != "followed":
            return None
        if row.reported_success is not None and not row.success_old_goal:
            return "imported as a success, but our replay fails"
        earlier = (row.turns or ())[:-1]
        if any(was_ignored(turn.goal, turn.verdict) for turn in earlier):
            return "followed the last instruction, but ignored an earlier one"
        return None

    @property
    def success(self) -> bool:
        return self.outcome.kind == "followed" and self.flaw is None


def write_dataset(
    source: Path,
    out: Path,
    executor: Executor,
    *,
    cameras: bool,
    objects: bool,
    outcomes: str | Sequence[str],
) -> None:
    """Write `out` whole or not at all. Call it before a GL context exists, or triton crashes."""
    wanted = OutcomeFilter.of(outcomes)
    if importlib.util.find_spec("lerobot") is None:
        raise missing_extra("--format lerobot", "lerobot")
    ended = ended_episodes(results_of(find_runs(source)))
    chosen, left_out = choose(ended, wanted)
    for each in chosen:
        each.run.check_files(each.row)
    slots = sorted({name for each in chosen for name in _movable(each.trace)}) if objects else []
    findings = audit_for_export(source, executor)

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        _write(chosen, Path(scratch, "dataset"), cameras, slots)
        Path(scratch, "dataset").replace(out)
    frames = sum(_own_steps(each.meta, each.row.n_steps or 0) for each in chosen)
    stdout.print(f"Wrote {len(chosen)} of {len(ended)} episodes, {frames} frames, to {out}")
    stdout.print(findings.summary())
    if failures := sum(not each.success for each in chosen):
        stdout.print(f"{failures} of them are no demonstration, and have episode_success false.")
    if imported := sum(each.row.reported_success is not None for each in chosen):
        stdout.print(
            f"{imported} of them were imported: their states and images are of our replay."
        )
    if changed := sum(bool(each.meta.perturbation) for each in chosen):
        stdout.print(f"{changed} of them were perturbed, and their states and images show it.")
    if late := sum(bool(each.meta.latency) for each in chosen):
        stdout.print(f"{late} of them had a latency, so their actions include waits or late ones.")
    if left_out:
        stdout.print(left_out)
    if bare := sum(_came_without_actions(each.row) for each in ended):
        stdout.print(f"Left out: {count_of(bare, 'imported episode')} came without actions.")
    if slots:
        stdout.print(f"Evaluate a policy trained on it with 'policy.objects=[{','.join(slots)}]'")


def ended_episodes(results: GroupedResults) -> list[ExportEpisode]:
    """Those that a report counts, so that a copy of a run doesn't double their weight."""
    return [
        ExportEpisode(entry.run, entry.row, outcome_of(entry, group.kind))
        for group in results.groups
        for entry in group.entries
        if entry.row
    ]


def choose(
    ended: list[ExportEpisode], wanted: OutcomeFilter
) -> tuple[list[ExportEpisode], str | None]:
    """The episodes to export, and a sentence on those that `wanted` leaves out."""
    if ended and all(_came_without_actions(each.row) for each in ended):
        raise InputError("There is nothing to export: these were imported without actions.")
    played = [each for each in ended if each.row.n_steps]
    if not played:
        raise InputError(
            f"There is nothing to export: of {len(ended)} episodes, none took an action without "
            "an error."
        )
    chosen, others = [], []
    for each in played:
        if wanted.keeps_all or (wanted.keeps(each.outcome) and each.flaw is None):
            chosen.append(each)
        else:
            others.append(each.outcome._replace(words=each.flaw or each.outcome.words))
    advice = "To export them all, each marked with its outcome, add --outcome all."
    if not chosen:
        raise InputError(f"There is nothing to export. {wanted.none_among(others)} {advice}")
    return chosen, f"Left out by their outcome: {tally(others)}. {advice}" if others else None


def _came_without_actions(row: Row) -> bool:
    return row.reported_success is not None and not row.has_trace


def _own_steps(meta: Meta, n_steps: int) -> int:
    """The replay of an import rests for some steps after the actions that it came with."""
    if meta.reported_success is None:
        return n_steps
    return min(n_steps, int(meta.reported.get("n_actions") or n_steps))


def _action_names(chosen: list[ExportEpisode]) -> list[str]:
    controls = {each.meta.control for each in chosen}
    if len(controls) > 1:
        raise InputError(
            "Some of these episodes have delta actions and some absolute ones, which one data set "
            "can't mix. Export their runs apart."
        )
    return ACTION_NAMES if controls == {"delta"} else POSE_NAMES


def _write(chosen: list[ExportEpisode], root: Path, cameras: bool, slots: list[str]) -> None:
    features = _features(cameras, slots, _action_names(chosen))
    with progress_bar() as progress, closing(Replayer(max_drift=MAX_DRIFT)) as replayer:
        bar = progress.add_task("Exporting", total=len(chosen))
        dataset = _create(root, features)
        try:
            for episode in chosen:
                run, row = episode.run, episode.row
                frames = list(frames_of(episode, slots))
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
    features: dict[str, Any] = {name: dict(video) for name in IMAGES if cameras}
    for name, names in vectors.items():
        features[name] = {"dtype": "float32", "shape": (len(names),), "names": names}
    for name, dtype in LABELS.items():
        features[name] = {"dtype": dtype, "shape": (1,), "names": None}
    return features


def _movable(trace: Trace) -> list[str]:
    return trace.body_names[trace.body_movable].tolist()


def frames_of(episode: ExportEpisode, slots: list[str]) -> Iterator[Frame]:
    """Each action, with what came before it and the instruction that it was chosen under."""
    meta, trace, success = episode.meta, episode.trace, episode.success
    n_steps = _own_steps(meta, trace.n_steps)
    rewards = _rewards(meta, trace, n_steps, success)
    for step, action in enumerate(trace.actions[:n_steps]):
        turn, is_last = turn_heard_at(meta, step), step == n_steps - 1
        rotation = transforms.axis_angle(trace.eef_quat[step])
        state = np.concatenate([trace.eef[step], rotation, trace.gripper_qpos[step]])
        frame = {
            "task": turn.instruction if turn else meta.instruction_A,
            "observation.state": state.astype(np.float32),
            "action": action.astype(np.float32),
            "next.reward": rewards[step : step + 1],
            "next.done": np.array([is_last]),
            "next.success": np.array([is_last and success]),
            "episode_success": np.array([success]),
            "outcome": episode.outcome.words,
            "episode_id": meta.episode_id,
            "run_id": episode.run.manifest.run_id,
        }
        if slots:
            positions = dict(zip(trace.body_names.tolist(), trace.body_pos[step], strict=True))
            frame["observation.environment_state"] = environment_state(slots, positions)
        yield frame


def _rewards(meta: Meta, trace: Trace, n_steps: int, success: bool) -> np.ndarray:
    """(n_steps,) float32: 1 for the action after which its own sentence's goal first holds.

    A command such as "stop" has no predicate, so a success is then rewarded at its end.
    """
    starts, tracks = [0], [trace.old_goal]
    if meta.sends == "new" and meta.probe != REWORDED:  # A control's words ask for no new goal.
        earlier = () if trace.earlier_goals is None else trace.earlier_goals.T
        for time, track in zip(meta.turn_times, [*earlier, trace.new_goal], strict=False):
            if time.heard is not None and time.heard < n_steps:
                starts.append(time.heard)
                tracks.append(track)
    rewards = np.zeros(n_steps, np.float32)
    for start, end, track in zip(starts, [*starts[1:], n_steps], tracks, strict=True):
        if row := int(track[start : end + 1].argmax()):  # 0 if it never holds, or held already.
            rewards[start + row - 1] = 1
    if success and not rewards[starts[-1] :].any():
        rewards[-1] = 1
    return rewards


def _replayed_images(replayer: Replayer, run: Run, row: Row, n_steps: int) -> Iterator[Frame]:
    """The images before each action, rotated by 180 degrees as in lerobot's own LIBERO data."""
    for _, world in replayer.play(run, row, range(n_steps)):
        yield {
            name: transforms.flip(world.render(camera, IMAGE_SIZE), "rotate_180")
            for name, camera in IMAGES.items()
        }
