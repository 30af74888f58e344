"""The compiled controller needs the BLAS that NumPy calls."""

import numpy as np
import pytest

from galahad.errors import InputError
from galahad.sim.simulators import FastSimulator
from galahad.tasks.catalog import find_task
from galahad.tasks.installation import import_libero_envs

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize(
    "names",
    [("no_such_function",), ("scipy_cblas_dgemv64_",)],
    ids=["missing", "other bytes"],
)
def test_a_blas_that_is_not_numpys_is_refused_with_the_key_that_helps(names, monkeypatch):
    import_libero_envs()
    from galahad.sim.fast import c_calls, world

    monkeypatch.setattr(c_calls, "GEMV_NAMES", names)
    monkeypatch.setattr(c_calls, "dot", lambda _, matrix, vector: np.nextafter(matrix @ vector, 9))
    monkeypatch.setattr(world, "numpy_gemv", c_calls.numpy_gemv.__wrapped__)
    with pytest.raises(InputError, match=r"BLAS.* sim=stock"):
        FastSimulator().open(find_task("libero_object", "milk"))
