"""Importing this loads what a run's worker will need, whatever the config turns out to be.

It loads neither MuJoCo nor GL, which must come after the policy.
"""

import numba
import scipy.spatial.transform  # noqa: F401

import galahad.run.worker  # noqa: F401
from galahad.tasks.installation import check_installation

check_installation()
numba.njit(lambda: None)()  # Its first function, even a cached one, loads the whole compiler.
