"""A real sweep folder and pin of each released format version. Never regenerate or edit them.

Format 1 was recorded with `sim=stock`, so it also holds the fast simulator to earlier records.
"""

import json
import shutil

import pytest

from galahad.records.run import find_runs
from galahad.records.schema import FORMAT_VERSION
from tests.command import QUIET, ROOT, galahad_inline


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.simulator
def test_it_opens_audits_reports_and_reproduces(tmp_path, version):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / f"format-{version}", tmp_path / "copy")
    (run,) = find_runs(folder / "sweep")
    (row,) = run.rows()
    assert (row.verdict, round(row.separation, 3)) == ("COMPLETED_B", 0.383)
    assert run.trace(row.episode_id).n_steps == row.n_steps
    assert "1 of 1" in galahad_inline("report", folder / "sweep")
    galahad_inline("rescore", folder / "sweep", "detector=settled")
    galahad_inline("audit", folder / "sweep")

    shown = galahad_inline("reproduce", "pin.yaml", "sim=fast", *QUIET, cwd=folder)
    # Another processor may round differently, and then unmodified LIBERO drifts as well.
    drift = json.loads(run.audit_path(row.episode_id).read_text())["drift"]
    how = "bit for bit" if drift == 0 else "0 bit for bit and 1 but for rounding"
    assert f"1 of 1 episodes came out the same, {how}" in shown


@pytest.mark.simulator
def test_a_run_of_0_2_0_keeps_its_own_collisions_budget_and_drawn_switch(tmp_path):
    """Today the same overrides would give each of the three another value."""
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "format-2-openpi", tmp_path / "copy")
    galahad_inline("audit", folder / "sweep")
    shown = galahad_inline("reproduce", "pin.yaml", "--out", "again", *QUIET, cwd=folder)
    assert "1 of 1 episodes came out the same" in shown
    for name in ("sweep", "again"):
        (run,) = find_runs(folder / name)
        (row,), (planned,) = run.rows(), run.manifest.plan
        assert (planned.collisions, row.n_steps, row.end_reason) == ("native", 40, "max_steps")
        assert row.instruction_B == "push the wine bottle to the front of the stove"
