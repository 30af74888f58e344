"""The classes that released configs name, and so stored runs and pins. Never edit the lists."""

import pkgutil

import pytest

from galahad.records.migration import upgrade_config
from tests.command import ROOT

LISTS = sorted((ROOT / "tests" / "fixtures").glob("targets-*.txt"))
TARGETS = sorted({target for path in LISTS for target in path.read_text().split()})
# Hydra's own config names this callback, and no run folder or pin keeps that config.
NEVER_STORED = "WriteSweepPlan"


@pytest.mark.parametrize("target", [each for each in TARGETS if NEVER_STORED not in each])
@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_target_is_a_class_that_conf_names_today(target, version):
    today = upgrade_config({"option": {"_target_": target}}, version)["option"]["_target_"]
    assert any(f"_target_: {today}\n" in path.read_text() for path in ROOT.glob("conf/**/*.yaml"))
    assert isinstance(pkgutil.resolve_name(today), type)
