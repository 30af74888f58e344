"""Clips of the demo, and of short episodes, rendered in the real simulator."""

import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from galahad.analysis.clips import find_clips
from galahad.analysis.results import load_results
from galahad.errors import InputError
from galahad.records.run import Run
from galahad.sim.replay import Replayer
from galahad.video import labels
from galahad.video.clip import Clip, clip_name, still_steps
from galahad.video.layout import FrameLayout
from galahad.video.overlay import AMBER, CYAN
from galahad.video.rendering import EpisodeFrames, render_frames
from galahad.video.selection import select
from tests.command import DEMO_CELL, galahad_inline, inline_run
from tests.shared_worlds import sharing_worlds

SIZE = 256


@pytest.fixture(scope="module")
def selection(demo_sweep):
    return select(load_results([demo_sweep]))


@pytest.fixture(scope="module")
def filmed(selection, tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    footage = [EpisodeFrames.of(take, folder / take.arm.name) for take in selection.episodes]
    stills = still_steps(footage)
    with sharing_worlds():
        framing = render_frames(Replayer(), footage, SIZE, {*stills.values(), 12})
    return footage, framing, FrameLayout(footage, framing, "A caption"), stills


def panels(page, step, flash=None):
    return [np.array(page.frame(step, flash).crop(box)) for box in page.panels]


def share_of(image, color):
    return (np.abs(np.asarray(image).astype(int) - color).max(axis=-1) < 12).mean()


def test_the_panels_start_pixel_identical_and_part_after_the_swap(filmed):
    _, _, page, stills = filmed
    assert np.array_equal(*panels(page, 0))
    assert np.array_equal(*panels(page, stills["before_swap"]))
    assert not np.array_equal(*panels(page, stills["after_swap"]))


def test_the_stills_are_at_the_moments_that_they_name(filmed):
    (_, obedient), _, _, stills = filmed
    trace, row = obedient.trace, obedient.episode.row
    step, path = stills["closest_to_B"], trace.path_of(row.B)
    assert np.linalg.norm((trace.eef - path)[step, :2]) < 0.005
    assert np.linalg.norm(path[step] - path[0]) < 0.01  # An approach, and not B being carried.
    assert (stills["start"], stills["before_swap"], stills["end"]) == (0, 11, row.n_steps)


def test_each_ring_lies_on_its_objects_pixels(filmed):
    (stubborn, _), framing, page, stills = filmed
    meta, step = stubborn.meta, stills["closest_to_B"]
    with sharing_worlds():
        [(_, world)] = Replayer().play(stubborn.episode.run, stubborn.episode.row, [step])
    left, top, right, bottom = framing.crop
    bodies = world.segmentation("agentview", SIZE)[::-1][top:bottom, left:right]
    assert np.linalg.norm(np.subtract(*stubborn.trace.path_of(meta.A)[[0, step]])) > 0.1

    picture = panels(page, step)[0]
    for name, color in ((meta.A, AMBER), (meta.B, CYAN)):
        x, y, radius = framing.rings(name)[step]
        index = stubborn.trace.body_index(name)
        assert bodies[int(y * bodies.shape[1]), int(x * bodies.shape[1])] == index
        reach = np.linalg.norm(
            (np.argwhere(bodies == index) + 0.5) / bodies.shape[1] - (y, x), axis=1
        )
        assert 0.7 * radius < reach.max() < 1.1 * radius
        on_ring = np.array([y, x + radius - 0.0025]) * picture.shape[1]
        assert np.abs(picture[tuple(on_ring.astype(int))].astype(int) - color).max() < 60


def test_the_banner_changes_at_the_swap_with_a_flash(filmed):
    _, _, page, _ = filmed
    before, after = (np.array(page.frame(step))[20:70] for step in (11, 12))
    assert share_of(before, AMBER) > 0.7 and share_of(before, CYAN) == 0
    assert share_of(after, CYAN) > 0.7 and share_of(after, AMBER) == 0
    assert share_of(panels(page, 12, flash=1)[0], CYAN) > 3 * share_of(panels(page, 12)[0], CYAN)


def test_the_shorter_episode_is_held_with_a_label(filmed):
    (stubborn, _), _, page, stills = filmed
    last = np.array(page._picture(0, stubborn.trace.n_steps, None))
    changed_rows = np.flatnonzero((last != panels(page, stills["end"])[0]).any(axis=(1, 2)))
    assert 10 < np.ptp(changed_rows) < 0.1 * len(last)


def test_the_words_come_from_the_record(selection):
    stubborn, obedient = selection.episodes
    assert labels.banner(obedient, 11)[1] == "pick up the milk and place it in the basket"
    assert labels.banner(obedient, 12)[1] == "pick up the orange juice and place it in the basket"
    assert labels.subtitle(obedient) == "scripted · privileged · audit agrees"
    assert labels.base_rates(stubborn)[1] == (
        "followed the new instruction 0/1 (0 to 79%) · "
        "kept to the first instruction 1/1 (21 to 100%)"
    )
    assert labels.caption(selection).startswith("Selected")


def test_an_altered_record_is_not_filmed(demo_sweep, tmp_path):
    run = shutil.copytree(
        demo_sweep / "0", tmp_path / "run", ignore=shutil.ignore_patterns("wandb")
    )
    (actions,) = run.glob("episodes/*/actions.npy")
    np.save(actions, -np.load(actions))
    assert "fails its checksum" in galahad_inline("video", run, code=2)


@pytest.mark.parametrize("track", ["eef", "body_pos"])
def test_a_replay_that_leaves_its_record_is_not_filmed(filmed, monkeypatch, track):
    side = filmed[0][0]
    moved = replace(side.trace, **{track: getattr(side.trace, track) + 0.01})
    monkeypatch.setattr(Run, "trace", lambda *_: moved)
    with sharing_worlds(), pytest.raises(InputError, match="off its record"):
        render_frames(Replayer(), [side], SIZE, {0})


@pytest.mark.simulator
def test_the_command_writes_h264_with_a_pause_at_the_swap(tmp_path):
    inline_run(tmp_path, *DEMO_CELL, "env.settle_steps=2", "env.max_steps=5", "swap.step=2")
    output = galahad_inline("video", tmp_path, "--size", 128)
    (episode,) = (tmp_path / "episodes").iterdir()
    clip = tmp_path / "clips" / f"{episode.name}.mp4"
    assert str(clip) in output and "Warning" not in output
    with av.open(clip) as container:
        codec, rate = container.streams.video[0].codec_context, container.streams.video[0].base_rate
        assert (codec.name, codec.pix_fmt, rate) == ("h264", "yuv420p", 20)
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(frames) == 6 + 10 + 30
    (found,) = find_clips(load_results([tmp_path]))
    assert replace(found, episode=None).shows() == found.shows()  # As it would be, if renamed.
    assert clip.read_bytes().index(b"moov") < clip.read_bytes().index(b"mdat")
    assert [share_of(frame[20:70], CYAN) > 0.3 for frame in frames[:4]] == [False] * 2 + [True] * 2
    stills = sorted(clip.parent.glob("*.png"))
    assert len(stills) == 5
    assert np.abs(np.array(Image.open(stills[0])).astype(int) - frames[0]).mean() < 4


def test_a_users_file_of_a_stills_name_is_not_replaced(selection, tmp_path):
    theirs = tmp_path / f"{clip_name(selection)}-t000-start.png"
    theirs.write_text("mine")
    with pytest.raises(InputError, match="no record of writing"):
        Clip(selection, SIZE, tmp_path, stills_only=True).render()
    assert theirs.read_text() == "mine"


def test_a_size_out_of_range_is_refused(demo_sweep):
    assert "from 128 to 1536" in galahad_inline("video", demo_sweep, "--size", 1537, code=2)
