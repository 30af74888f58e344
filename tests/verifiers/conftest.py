import pytest

from galahad.cli.compose import compose
from galahad.options import build
from galahad.sim.catalog import find_task


@pytest.fixture(scope="package")
def world():
    """The milk task's scene. Start it before use."""
    opened = build(compose().sim, "sim").open(find_task("libero_object", "milk"))
    yield opened
    opened.close()
