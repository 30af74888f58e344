"""A perturbed run on the real simulator: its prefixes, its audit and its clips."""

import numpy as np
import pytest

from galahad.analysis.results import load_results
from tests.command import DEMO_CELL, SHORT, galahad_inline, inline_run, tree_bytes

pytestmark = [pytest.mark.simulator, pytest.mark.long]

CELL = (*DEMO_CELL, *SHORT, "swap.step=10", "executor.workers=1")


def test_a_moved_arm_shares_prefixes_and_passes_the_audit_in_a_bundle(tmp_path):
    run = (*CELL, "perturb=robot", "counterfactual=true")
    inline_run(tmp_path / "shared", *run)
    inline_run(tmp_path / "apart", *run, "share_prefixes=false")
    assert tree_bytes(tmp_path / "shared") == tree_bytes(tmp_path / "apart")
    galahad_inline("export", tmp_path / "shared", "--no-clip", "--out", tmp_path / "bundle")
    galahad_inline("audit", tmp_path / "bundle")


def test_each_side_of_a_clip_has_its_own_camera(tmp_path):
    from galahad.sim.replay import Replayer
    from galahad.video.rendering import EpisodeFrames, render_frames
    from galahad.video.selection import select

    sides = []
    for kind in ("none", "camera"):
        inline_run(tmp_path / kind, *CELL, f"perturb={kind}")
        [episode] = select(load_results([tmp_path / kind])).episodes
        sides.append(EpisodeFrames.of(episode, tmp_path / f"{kind}-frames"))
    framing = render_frames(Replayer(), sides, 128, {0})
    plain, moved = (framing.rings("milk_1", side) for side in (0, 1))
    assert np.array_equal(sides[0].trace.body_pos, sides[1].trace.body_pos)
    assert np.abs(plain - moved).max() > 0.02
