"""Real runs whose episodes and figures no change may alter unnoticed.

Each has a pin, and the metrics that it gave. A change of those needs a line in the changelog.
"""

import json

import pytest

import galahad
from tests.command import ROOT, all_inline

FROZEN = ROOT / "tests" / "fixtures" / "frozen"


@pytest.mark.simulator
@pytest.mark.parametrize("name", sorted(path.stem for path in FROZEN.glob("*.yaml")))
def test_a_frozen_run_gives_the_same_episodes_and_figures(tmp_path, name):
    with all_inline():
        again = galahad.reproduce(
            FROZEN / f"{name}.yaml", None, ["audit=none"], out=tmp_path / "again", quiet=True
        )
    assert again.same, again.comparisons
    frozen = json.loads((FROZEN / f"{name}.json").read_text())
    # Another processor rounds otherwise, which may move a distance or a step by a little.
    tolerance = 1e-9 if again.identical else 0.05
    metrics = again.metrics
    found = {key: metrics.get(key) for key in frozen}
    assert found == pytest.approx(frozen, rel=tolerance, abs=tolerance)
