"""Make a clip and its stills: name the files, render in a worker, and encode."""

import contextlib
import copy
import functools
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace
from PIL import Image

from galahad import terminal
from galahad.analysis.clips import EpisodeKey, tags_for
from galahad.analysis.results import GroupedResults
from galahad.errors import GalahadError, InputError
from galahad.records.bundle import enclosing_bundle
from galahad.records.files import claim, write_atomically, writing
from galahad.records.hashing import hash_value
from galahad.records.run import MANIFEST, SWEEP
from galahad.records.schema import turn_steps
from galahad.sim.replay import Replayer
from galahad.tasks.goals import command_of
from galahad.video import LARGEST_SIZE, SMALLEST_SIZE, labels
from galahad.video.layout import PAUSE_SECONDS, FrameLayout
from galahad.video.rendering import EpisodeFrames, render_frames
from galahad.video.selection import Selection, select
from galahad.video.text import font_warnings
from galahad.workers.base import WorkerLost
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool

CLIPS = "clips"
FPS = 20  # LIBERO's control rate, so the clip runs in real time.
CLOSING_SECONDS = 1.5
STEPS_AFTER_SWAP = 20
MOVED = 0.01  # Metres.
MAX_SIDE = 48  # Characters of a pair's name for each side, so that a still's stays under 255.
BT709 = 1  # Its number in each of H.264's colour tags.


def make_video(
    results: GroupedResults,
    episodes: Sequence[str],
    arms: Sequence[str],
    outcomes: str | Sequence[str],
    size: int,
    out: Path | None,
    stills_only: bool,
    policy_view: bool,
) -> list[Path]:
    """Select what is shown, say so, and render it. Returns the clip's path, then the stills'."""
    check_size(size)
    selection = select(results, episodes, arms, outcomes)
    terminal.stdout.print(selection.describe())
    shown = selection.episodes
    folder = out or (shown[0].run.path if len(shown) == 1 else results.folders[0]) / CLIPS
    if bundle := enclosing_bundle(folder):
        raise InputError(
            f"{bundle} is a bundle, which would fail its audit if its clip were replaced. "
            "Give --out a folder outside it."
        )
    return Clip(selection, size, folder, stills_only, policy_view).render_in_worker()


def check_size(size: int) -> None:
    if type(size) is not int or not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise InputError(
            f"size={size!r}: give a whole number from {SMALLEST_SIZE} to {LARGEST_SIZE}."
        )


@dataclass(frozen=True)
class Clip:
    """A clip that is to be written into `folder`."""

    selection: Selection
    size: int
    """The side of the camera's frame before the crop, in pixels."""
    folder: Path
    stills_only: bool = False
    policy_view: bool = False

    def render_in_worker(self) -> list[Path]:
        """As `render`, but the simulator and GL stay out of this process."""
        for warning in font_warnings(labels.user_texts(self.selection)):
            terminal.stderr.print(warning, style="yellow")
        with (
            tempfile.TemporaryDirectory(prefix="galahad-video-") as logs,
            Pool(LocalExecutor(), functools.partial(copy.copy, self), Path(logs)) as pool,
            terminal.stderr.status("Rendering"),
        ):
            try:
                paths: list[Path] = pool.call("render")
            except WorkerLost as lost:
                said = "".join(log.read_text(errors="replace") for log in Path(logs).iterdir())
                raise GalahadError(f"No clip was made. {lost} It ends:\n{said[-2000:]}") from lost
        return paths

    def render(self) -> list[Path]:
        """Returns the clip's path, then the stills'."""
        with writing(self.folder), tempfile.TemporaryDirectory(prefix="galahad-video-") as scratch:
            self.folder.mkdir(parents=True, exist_ok=True)  # If it can't be, fail before the work.
            sides = [
                EpisodeFrames.of(episode, Path(scratch, str(index)), self.policy_view)
                for index, episode in enumerate(self.selection.episodes)
            ]
            stem = self.folder / (clip_name(self.selection) + "-policy-view" * self.policy_view)
            movies = [] if self.stills_only else [Path(f"{stem}.mp4")]
            stills = {
                Path(f"{stem}-t{t:03}-{name}.png"): t for name, t in still_steps(sides).items()
            }
            is_of_a_run = any((self.folder.parent / name).is_file() for name in (MANIFEST, SWEEP))
            if not (is_of_a_run and self.folder.name == CLIPS):
                claim(self.folder, [path.name for path in (*movies, *stills)])

            with contextlib.closing(Replayer()) as replayer:
                steps = set(stills.values()) if self.stills_only else None
                framing = render_frames(replayer, sides, self.size, steps)
            layout = FrameLayout(sides, framing, labels.caption(self.selection))
            for path in movies:
                encode(frames(layout, sides), layout.size, path, episode_keys(self.selection))
            for path, step in stills.items():
                write_atomically(path, _png(layout.frame(step)))
        return [*movies, *stills]


def clip_name(selection: Selection) -> str:
    """One episode's id. A pair has what tells its sides apart, and then the left one's id."""
    first, last = selection.episodes[0], selection.episodes[-1]
    if first is last:
        return first.row.episode_id
    parts = [(episode.arm.policy_name, episode.arm.condition_name) for episode in (first, last)]
    differing = [pair for pair in zip(*parts, strict=True) if pair[0] != pair[1]]
    sides = [_file_words(" ".join(side)) for side in zip(*differing, strict=True)]
    # The left one's id can't tell which episode is on the right, and words may have been cut.
    tail = hash_value(episode_keys(selection))[:6]
    return "-".join(filter(None, ["-vs-".join(sides), first.row.episode_id, tail]))


def _file_words(text: str) -> str:
    """As many whole words as fit, with nothing that a shell or a file system would mind."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", text)) or "policy"
    return name if len(name) <= MAX_SIDE else name[: MAX_SIDE + 1].rsplit("_", 1)[0][:MAX_SIDE]


def episode_keys(selection: Selection) -> list[EpisodeKey]:
    return [(episode.run.manifest.run_id, episode.row.episode_id) for episode in selection.episodes]


def still_steps(sides: Sequence[EpisodeFrames]) -> dict[str, int]:
    """The step of each still. One whose moment never came is left out."""
    end = max(each.trace.n_steps for each in sides)
    by_turn = zip_longest(*(turn_steps(each.meta) for each in sides))
    turns = [[step for step in same if step is not None] for same in by_turn]
    steps = {"start": 0}
    for index, swaps in enumerate(turns):
        name = f"swap_{index + 1}" if index else "swap"
        last = min(turns[index + 1]) - 1 if turns[index + 1 :] else end
        if min(swaps) > 0:
            steps[f"before_{name}"] = min(swaps) - 1
            steps[f"after_{name}"] = max(min(max(swaps) + STEPS_AFTER_SWAP, last), min(swaps))
    if approaches := [approach for each in sides if (approach := _closest_to_B(each))]:
        steps["closest_to_B"] = min(approaches)[1]
    return steps | {"end": end}


def _closest_to_B(side: EpisodeFrames) -> tuple[float, int] | None:
    """The least lateral distance to B after the swap, and its step.

    Only until B has moved: once it is carried, the hand is at it all the way to the basket.
    """
    meta, trace = side.meta, side.trace
    if meta.B is None or meta.swap_step is None or command_of(meta.new_goal):
        return None
    hand, path = trace.eef[meta.swap_step :], trace.path_of(meta.B)[meta.swap_step :]
    waiting = np.logical_and.accumulate(np.linalg.norm(path - path[0], axis=1) < MOVED)
    gaps = np.linalg.norm((hand - path)[waiting, :2], axis=1)
    return float(gaps.min()), meta.swap_step + int(gaps.argmin())


def frames(layout: FrameLayout, sides: Sequence[EpisodeFrames]) -> Iterator[Image.Image]:
    """One for each step, with a pause at each change of instruction and at the end."""
    changes = {step for each in sides for step in labels.changes(each.meta)} - {0}
    for step in range(layout.last_step + 1):
        if step in changes:
            for strength in np.linspace(1, 0, round(PAUSE_SECONDS * FPS)):
                yield layout.frame(step, flash=strength)
        frame = layout.frame(step)
        yield frame
    yield from [frame] * round(CLOSING_SECONDS * FPS)


def encode(
    images: Iterable[Image.Image],
    size: tuple[int, int],
    path: Path,
    shows: Sequence[EpisodeKey] = (),
) -> None:
    """H.264 as browsers want it: 4:2:0, with the index at the front and its colours declared."""
    with tempfile.NamedTemporaryFile(suffix=".mp4") as partial:
        with av.open(partial.name, "w", options={"movflags": "faststart"}) as container:
            container.metadata.update(tags_for(shows))
            stream = container.add_stream("libx264", FPS, {"crf": "18", "preset": "veryfast"})
            codec = stream.codec_context
            codec.width, codec.height = size
            codec.pix_fmt = "yuv420p"
            codec.colorspace = codec.color_primaries = codec.color_trc = BT709
            for image in images:
                frame = av.VideoFrame.from_image(image)
                frame = frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        write_atomically(path, Path(partial.name).read_bytes())


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
