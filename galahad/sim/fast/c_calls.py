"""Call C functions from compiled code: MuJoCo's, and NumPy's matrix-vector product.

Compiled code would multiply with SciPy's BLAS, whose last bits need not be those of NumPy's. A
function's address is an argument, which lets numba keep its cache.
"""

import ctypes
import functools
from typing import Any

import mujoco
import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

GEMV_NAMES = (
    "scipy_cblas_dgemv64_",  # NumPy's wheels
    "cblas_dgemv$NEWLAPACK$ILP64",  # Its wheels for macOS 14 and later
    "cblas_dgemv64_",
    "cblas_dgemv",  # conda-forge's and Linux distributions' builds
)
ROW_MAJOR, COLUMN_MAJOR, AS_IT_IS = 101, 102, 111  # CBLAS's constants.


@functools.cache
def mujoco_function(name: str) -> int:
    """The address of a function of the library that the Python bindings use."""
    function = getattr(ctypes.CDLL(mujoco._functions.__file__), name)
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def numpy_gemv() -> int:
    """The address of the function behind `np.dot`, or 0 if none gives the same bytes."""
    library = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
    for name in GEMV_NAMES:
        address = ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value
        if address and _equals_numpy(address):
            return address
    return 0


def _equals_numpy(gemv: int) -> bool:
    """Tried on the shapes and layouts that the controller multiplies."""
    rng = np.random.default_rng(0)
    for width in range(9, 100):
        wide, square, tall = (rng.normal(size=shape) for shape in ((3, width), (3, 3), (7, 6)))
        for matrix in (wide, square.T, tall):
            vector = rng.normal(size=matrix.shape[1])
            if dot(gemv, matrix, vector).tobytes() != matrix.dot(vector).tobytes():
                return False
    return True


@numba.njit(cache=True)
def dot(gemv: int, matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """`np.dot` of contiguous float64 arrays, by `numpy_gemv()`."""
    rows, columns = matrix.shape
    order, stride = (ROW_MAJOR, columns) if matrix.flags.c_contiguous else (COLUMN_MAJOR, rows)
    product = np.zeros(rows)
    a, x, y = matrix.ctypes.data, vector.ctypes.data, product.ctypes.data
    call(gemv, (order, AS_IT_IS, rows, columns, 1.0, a, stride, x, 1, 0.0, y, 1))
    return product


@intrinsic
def call(_typing: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address`, which returns nothing, with a tuple of numbers."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        passed = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        function = ir.FunctionType(ir.VoidType(), [each.type for each in passed])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

    return numba.void(address, arguments), generate
