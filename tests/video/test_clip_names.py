"""A pair's file is named in whole words, by what tells its sides apart."""

import re

import pytest

from galahad.video.clip import clip_name
from galahad.video.selection import select
from tests.reporting.folders import HOSTILE, episodes, make_run, report_of

pytestmark = pytest.mark.simulator  # The module that names clips also renders them.
HOLD = {"sends": "nothing", "schedule": "hold"}


@pytest.mark.parametrize(
    ("left", "right", "start"),
    [
        ({"arm": "stubborn"}, {"arm": "obedient"}, "stubborn-vs-obedient-t0-"),
        (HOLD, {}, "nothing_new_said_at_step_12-vs-switch_at_step_12-t0-"),
        (
            {"arm": "checkpoint " * 30},
            {"arm": "把牛奶"},
            "checkpoint_" * 3 + "checkpoint-vs-policy-",
        ),
        ({"arm": "x" * 300}, {"arm": f"../{HOSTILE}"}, "x" * 48 + "-vs-1_1_script_img"),
    ],
)
def test_a_pairs_name(tmp_path, left, right, start):
    runs = [
        make_run(tmp_path / "a", episodes("KEPT_A", 1, **left), traces=True),
        make_run(tmp_path / "b", episodes("COMPLETED_B", 1, **right), traces=True),
    ]
    name = clip_name(select(report_of(*runs).results))
    assert name.startswith(start) and re.fullmatch(r"[\w-]{1,130}", name, flags=re.ASCII)
