import contextlib
import functools
import importlib
import sys

import pytest

from galahad.doctor.machine import Graphics
from galahad.errors import InputError
from galahad.workers.local import LocalExecutor


@contextlib.contextmanager
def started(host, gpus, index, logs):
    worker = LocalExecutor(gpus=gpus).start(host, index, logs)
    try:
        yield worker
    finally:
        worker.stop(wait=False)


@pytest.mark.parametrize(("index", "gpu"), [(0, "2"), (1, "5"), (2, "2")])
def test_gpus_are_dealt_out_in_turn_for_cuda_and_egl(index, gpu, tmp_path):
    with started(functools.partial(importlib.import_module, "os"), [2, 5], index, tmp_path) as os:
        assert os.call("getenv", "CUDA_VISIBLE_DEVICES") == gpu
        assert os.call("getenv", "MUJOCO_EGL_DEVICE_ID") == gpu


@pytest.mark.skipif(sys.platform != "linux", reason="needs EGL")
@pytest.mark.simulator
def test_a_gpu_that_is_not_there_names_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    with (
        started(Graphics, [99], 0, tmp_path) as worker,
        pytest.raises(InputError, match=r"got 99\.\s.*executor\.gpus"),
    ):
        worker.call("renderer")
