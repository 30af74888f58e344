import pytest

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.tasks.catalog import find_task


@pytest.fixture(scope="package")
def world():
    """The milk task's scene. Start it before use."""
    opened = build(compose().sim, "sim").open(find_task("libero_object", "milk"))
    yield opened
    opened.close()
