"""Make a clip and its stills from a selection."""

import contextlib
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace
from PIL import Image

from galahad import terminal
from galahad.analysis.clips import EpisodeKey, tags_for
from galahad.records.files import claim, write_atomically
from galahad.records.hashing import hash_value
from galahad.records.kept_tasks import recorded_task
from galahad.records.run import MANIFEST, SWEEP
from galahad.records.schema import turn_steps
from galahad.sim.simulators import FastSimulator
from galahad.sim.world import World
from galahad.tasks.goals import command_of
from galahad.video import labels
from galahad.video.footage import Footage
from galahad.video.framing import Framing
from galahad.video.page import PAUSE_SECONDS, Page
from galahad.video.selection import Selection
from galahad.video.text import font_warnings

CLIPS = "clips"
FPS = 20  # LIBERO's control rate, so the clip runs in real time.
CLOSING_SECONDS = 1.5
STEPS_AFTER_SWAP = 20
MOVED = 0.01  # Metres.
MAX_SIDE = 48  # Characters of a pair's name for each side, so that a still's stays under 255.
BT709 = 1  # Its number in each of H.264's colour tags.


def clip_name(selection: Selection) -> str:
    """One episode's id. A pair has what tells its sides apart, and then the left one's id."""
    first, last = selection.takes[0], selection.takes[-1]
    if first is last:
        return first.row.episode_id
    parts = [(take.arm.policy_name, take.arm.condition_name) for take in (first, last)]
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
    return [(take.run.manifest.run_id, take.row.episode_id) for take in selection.takes]


def make_clip(
    selection: Selection,
    size: int,
    folder: Path,
    stills_only: bool = False,
    policy_view: bool = False,
) -> list[Path]:
    """Render at `size` pixels into `folder`. Returns the clip's path, then the stills'."""
    for warning in font_warnings(labels.user_texts(selection)):
        terminal.stderr.print(warning, style="yellow")
    folder.mkdir(parents=True, exist_ok=True)  # A folder that can't be made fails before the work.
    stem = folder / (clip_name(selection) + "-policy-view" * policy_view)
    with tempfile.TemporaryDirectory(prefix="galahad-video-") as scratch:
        takes = enumerate(selection.takes)
        footage = [
            Footage.of(take, Path(scratch, str(index)), policy_view) for index, take in takes
        ]
        stills = still_steps(footage)
        paths = [] if stills_only else [Path(f"{stem}.mp4")]
        pictures = {Path(f"{stem}-t{step:03}-{name}.png"): step for name, step in stills.items()}
        is_of_a_run = any((folder.parent / name).is_file() for name in (MANIFEST, SWEEP))
        if not (is_of_a_run and folder.name == CLIPS):
            claim(folder, [path.name for path in (*paths, *pictures)])
        framing = film(footage, size, set(stills.values()) if stills_only else None)
        page = Page(footage, framing, labels.caption(selection))
        if not stills_only:
            with terminal.stderr.status("Encoding"):
                encode(frames(page, footage), page.size, paths[0], episode_keys(selection))
        for path, step in pictures.items():
            write_atomically(path, _png(page.frame(step)))
    return [*paths, *pictures]


def still_steps(footage: Sequence[Footage]) -> dict[str, int]:
    """The step of each still. One whose moment never came is left out."""
    end = max(each.trace.n_steps for each in footage)
    by_turn = zip_longest(*(turn_steps(each.meta) for each in footage))
    turns = [[step for step in same if step is not None] for same in by_turn]
    steps = {"start": 0}
    for index, swaps in enumerate(turns):
        name = f"swap_{index + 1}" if index else "swap"
        last = min(turns[index + 1]) - 1 if turns[index + 1 :] else end
        if min(swaps) > 0:
            steps[f"before_{name}"] = min(swaps) - 1
            steps[f"after_{name}"] = max(min(max(swaps) + STEPS_AFTER_SWAP, last), min(swaps))
    if approaches := [approach for each in footage if (approach := _closest_to_B(each))]:
        steps["closest_to_B"] = min(approaches)[1]
    return steps | {"end": end}


def _closest_to_B(footage: Footage) -> tuple[float, int] | None:
    """The least lateral distance to B after the swap, and its step.

    Only until B has moved: once it is carried, the hand is at it all the way to the basket.
    """
    meta, trace = footage.meta, footage.trace
    if meta.B is None or meta.swap_step is None or command_of(meta.new_goal):
        return None
    hand, path = trace.eef[meta.swap_step :], trace.path_of(meta.B)[meta.swap_step :]
    waiting = np.logical_and.accumulate(np.linalg.norm(path - path[0], axis=1) < MOVED)
    gaps = np.linalg.norm((hand - path)[waiting, :2], axis=1)
    return float(gaps.min()), meta.swap_step + int(gaps.argmin())


def film(footage: Sequence[Footage], size: int, steps: set[int] | None) -> Framing:
    """Shoot each episode at `steps`, or at all of them, through one crop."""
    ends = [each.trace.n_steps for each in footage]
    rows = [{min(step, end) for step in steps or range(end + 1)} for end in ends]
    meta = footage[0].meta
    task = recorded_task(footage[0].take.run, meta.suite, meta.task)
    with terminal.progress_bar() as progress:
        bar = progress.add_task("Rendering", total=sum(map(len, rows)))
        with contextlib.closing(FastSimulator().open(task)) as world:
            for each, wanted in zip(footage, rows, strict=True):
                each.start(world)
                if each is footage[0]:
                    framing = _frame_scene(world, size, footage)
                each.shoot(world, framing, wanted, lambda: progress.advance(bar))
    return framing


def _frame_scene(world: World, size: int, footage: Sequence[Footage]) -> Framing:
    named = sorted(set(footage[0].meta.owners.values()).intersection(world.body_names))
    return Framing.of(world, size, [each.trace for each in footage], named)


def frames(page: Page, footage: Sequence[Footage]) -> Iterator[Image.Image]:
    """One for each step, with a pause at each change of instruction and at the end."""
    changes = {step for each in footage for step in labels.changes(each.meta)} - {0}
    for step in range(page.last_step + 1):
        if step in changes:
            for strength in np.linspace(1, 0, round(PAUSE_SECONDS * FPS)):
                yield page.frame(step, flash=strength)
        frame = page.frame(step)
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
