"""The battery, on policies whose results follow from their definitions."""

from pathlib import Path

import numpy as np
import pytest

from galahad.analysis import battery
from galahad.analysis.results import load_results
from tests.command import QUIET, fake, galahad_here, galahad_inline, rows_of

pytestmark = pytest.mark.slow

OPTIONS = Path(__file__).parent / "options"
BATTERY = ("experiment=battery", "task.names=[milk]", "env.settle_steps=10")
SCORES = ("task's goal", "reach", "OBEYED_NAME", "grasped named")

# In the order of SCORES. None is a score that does not apply.
PREDICTED = {
    "obedient/task": (1, 1, None, 1),
    "obedient/swap2": (0, None, 1, 1),
    "obedient/do_nothing": (0, 0, None, 0),
    "hover/task": (0, 1, None, 0),
    "hover/swap2": (0, None, 1, 0),
    "hover/occ*": (0, 1, None, 0),
    "hover/nonsense": (0, 0, None, 0),
    "idle/swap2": (0, None, 0, 0),
}


def run_battery(folder, *overrides):
    return galahad_here(*fake(*overrides, *BATTERY, f"hydra.sweep.dir={folder}"))


def scorecard(folder):
    (table,) = battery.tables(load_results([folder]))
    rates = zip(*map(table.column, SCORES), strict=True)
    values = [tuple(rate and rate.value for rate in row) for row in rates]
    arms = [f"{policy.split()[0]}/{probe}" for policy, probe, *_ in table.rows]
    return dict(zip(arms, values, strict=True))


def test_the_battery_tells_scripted_policies_apart(tmp_path):
    short = "env.max_steps=50"
    run_battery(tmp_path / "o", "probe=task,swap2")
    run_battery(tmp_path / "n", "probe=do_nothing", short)
    run_battery(tmp_path / "i", "probe=swap2", "policy=idle", short)
    printed = run_battery(tmp_path / "h", "probe=task,swap2,occ,nonsense", "policy=hover", short)

    assert scorecard(tmp_path) == PREDICTED
    assert "went to the named object in 1 of 1" in printed
    assert "Controls. Completed the task anyway" in printed
    assert "black camera images, on libero_object (control): OCC means nothing for a" in printed
    tally = " ".join((tmp_path / "h/tally.txt").read_text().split())
    assert tally.count("Grounding battery [scripted, privileged]") == 1
    assert "* hover, black camera images, on libero_object (control): OCC means nothing" in tally
    assert "[20.7, 100.0]" in tally
    (actions,) = (tmp_path / "n").rglob("actions.npy")
    assert np.array_equal(np.load(actions), np.zeros((50, 7)))
    assert rows_of(tmp_path / "h/3")[0]["instruction_A"] == "xxx"


@pytest.mark.simulator
def test_a_policy_that_needs_the_image_fails_occ(tmp_path):
    seeker = ("--config-dir", OPTIONS, "policy=red_seeker", "probe=reach,occ")
    galahad_inline(*seeker, *BATTERY, *QUIET, f"hydra.sweep.dir={tmp_path}")
    assert scorecard(tmp_path) == {
        "red_seeker/reach": (1, 1, None, 1),
        "red_seeker/occ": (0, 0, None, 0),
    }
