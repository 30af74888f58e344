import pytest

from galahad.tasks.catalog import find_task
from tests.shared_worlds import shared_world


@pytest.fixture(scope="package")
def world(simulator):
    """The milk task's scene. Start it before use."""
    return shared_world(find_task("libero_object", "milk"))
