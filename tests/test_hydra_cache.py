import pytest
from hydra._internal import config_loader_impl, defaults_list

from galahad.config.compose import compose_values
from tests.command import USER_OPTIONS
from tests.hydra_cache import LOADER, hydras_merge

pytestmark = pytest.mark.slow

OVERRIDES = [
    ["policy=drifter", "policy.speed=1", "+policy.more=2"],
    ["policy=drifter", "~policy.speed"],
    ["policy=openpi", "experiment=counterfactual"],
    ["policy=openpi", "experiment=counterfactual", "env=galahad", "seed=3"],
]


def test_a_remembered_composition_equals_hydras_own(monkeypatch):
    remembered = [compose_values(each, [USER_OPTIONS]) for each in OVERRIDES * 2]
    monkeypatch.setattr(
        config_loader_impl, "create_defaults_list", defaults_list.create_defaults_list
    )
    monkeypatch.setattr(LOADER, "_compose_config_from_defaults_list", hydras_merge)
    assert remembered == [compose_values(each, [USER_OPTIONS]) for each in OVERRIDES] * 2
