"""No test has a GPU: NVIDIA's answers are made up here, and the real EGL is Mesa's."""

import contextlib
import functools
import importlib
import random
import sys

import pytest

import galahad
from galahad import gpus
from galahad.diagnosis.machine_check import Graphics
from galahad.errors import InputError
from galahad.gpus import CUDA_VARIABLE, EGL_VARIABLE, Device, allotment, choose, with_one_gpu
from galahad.records.run import Run
from galahad.records.schema import Status
from galahad.workers.local import LocalExecutor

UUID = "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6"
MIG = "MIG-c7384736-a75d-5afc-978f-d2f1294409fd"
CPU = Device(software=True)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs EGL")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in (CUDA_VARIABLE, EGL_VARIABLE, "MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY"):
        monkeypatch.setenv(name, "")  # So that one that a test adds is removed again.
        monkeypatch.delenv(name)


@contextlib.contextmanager
def started(host, logs, gpus=None, index=0):
    worker = LocalExecutor(gpus=gpus).start(host, index, logs)
    try:
        yield worker
    finally:
        worker.stop(wait=False)


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("", []),
        ("-1", []),
        ("NoDevFiles", []),
        ("4, 5", ["4", "5"]),
        ("0,2,-1,1", ["0", "2"]),
        (f"{UUID},{MIG},", [UUID, MIG]),
    ],
)
def test_the_allotment_is_read_as_cuda_reads_it(text, gpus):
    assert allotment({CUDA_VARIABLE: text}) == gpus


@pytest.mark.parametrize(
    ("given", "dealt"),
    [
        ({}, ["1", "0", "1"]),
        ({CUDA_VARIABLE: "4,5", EGL_VARIABLE: "4"}, ["5", "4", "5"]),
        ({CUDA_VARIABLE: f"{UUID},{MIG}"}, [MIG, UUID, MIG]),
    ],
)
def test_gpus_are_dealt_out_in_turn_within_the_allotment(given, dealt):
    workers = [with_one_gpu(given, [1, 0], worker) for worker in range(3)]
    assert workers == [{CUDA_VARIABLE: each} for each in dealt]


@pytest.mark.parametrize(("text", "advice"), [("4,5", r"Valid: \[0, 1\]"), ("-1", "Leave")])
def test_a_gpu_outside_the_allotment_is_refused_for_the_first_worker(text, advice):
    with pytest.raises(InputError, match=rf"executor.gpus=\[0, 4\] counts from 0.*{advice}"):
        with_one_gpu({CUDA_VARIABLE: text}, [0, 4], 0)


def test_a_worker_gets_its_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv(CUDA_VARIABLE, "4,5")
    with started(functools.partial(importlib.import_module, "os"), tmp_path, [0, 1], 1) as os:
        assert os.call("getenv", CUDA_VARIABLE) == "5"


@pytest.mark.parametrize("counts_within_the_allotment", [True, False])
def test_egl_draws_on_the_first_allotted_gpu_in_any_order(counts_within_the_allotment):
    draw = random.Random(0)
    uuids = [f"GPU-{gpu}abc-def" for gpu in range(8)]
    for _ in range(200):
        allotted, order = draw.sample(range(8), draw.randint(1, 7)), draw.sample(range(8), 8)
        seen = allotted if counts_within_the_allotment else list(range(8))
        gpus = [Device(False, seen.index(n) if n in seen else None, uuids[n]) for n in order]
        names = draw.choice([[*map(str, range(8))], uuids, [each[:7] for each in uuids]])
        environment = {CUDA_VARIABLE: ",".join(names[gpu] for gpu in allotted)}
        assert order[choose([*gpus, Device(), CPU], environment)] == allotted[0]


@pytest.mark.parametrize(
    ("devices", "environment", "chosen"),
    [
        ([Device(cuda=1), Device(cuda=0), CPU], {}, 0),
        ([Device(), Device(cuda=0), CPU], {CUDA_VARIABLE: "1", EGL_VARIABLE: "0"}, 0),
        ([Device(), CPU], {CUDA_VARIABLE: ""}, 1),
        ([Device(), CPU], {CUDA_VARIABLE: "-1"}, 1),
        ([Device(cuda=0), CPU], {CUDA_VARIABLE: MIG}, 1),
        ([CPU], {CUDA_VARIABLE: "4,5"}, 0),
        ([Device(), Device(), CPU], {CUDA_VARIABLE: "1"}, 1),
    ],
)
def test_the_other_choices(devices, environment, chosen):
    assert choose(devices, environment) == chosen


@pytest.mark.parametrize(
    ("devices", "environment", "cause"),
    [
        ([], {}, "EGL has no driver"),
        ([CPU], {EGL_VARIABLE: "1"}, "=1 is no device's number.*0 is the CPU"),
        ([CPU], {EGL_VARIABLE: "-1"}, "is no device's number"),
        ([Device()], {CUDA_VARIABLE: ""}, "gives no GPU, and EGL has no driver for the CPU"),
        ([Device(cuda=0)], {CUDA_VARIABLE: MIG}, "MIG instance"),
        ([Device(uuid="GPU-1"), CPU], {CUDA_VARIABLE: UUID}, "None of EGL's.*0 is GPU-1"),
        ([Device(), CPU], {CUDA_VARIABLE: "1"}, "None of EGL's.*executor.gpus"),
    ],
)
def test_a_device_that_is_not_there_is_refused_with_its_cause(devices, environment, cause):
    with pytest.raises(InputError, match=cause):
        choose(devices, environment)


@on_linux
def test_a_back_end_that_cannot_work_is_refused_with_its_cause(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "elg")
    with pytest.raises(InputError, match=r"Unknown MUJOCO_GL: 'elg'\. Did you mean egl"):
        gpus.gl_backend()
    monkeypatch.setenv("MUJOCO_GL", " OSMesa")
    monkeypatch.setitem(gpus.LIBRARIES, "osmesa", ("Absent", "libosmesa6"))
    with pytest.raises(InputError, match=r"needs libAbsent.*install -y libosmesa6$"):
        gpus.gl_backend()
    monkeypatch.setenv("PYOPENGL_PLATFORM", "egl")
    with pytest.raises(InputError, match="PYOPENGL_PLATFORM=egl contradicts MUJOCO_GL=osmesa"):
        gpus.gl_backend()


@on_linux
@pytest.mark.simulator
@pytest.mark.parametrize(
    ("environment", "outcome"),
    [
        ({CUDA_VARIABLE: "1", EGL_VARIABLE: "0"}, "egl, "),
        pytest.param({CUDA_VARIABLE: ""}, "egl, llvmpipe", marks=pytest.mark.long),
        pytest.param({CUDA_VARIABLE: MIG}, "egl, llvmpipe", marks=pytest.mark.long),
        pytest.param({EGL_VARIABLE: "99"}, "=99 is no device's", marks=pytest.mark.long),
        pytest.param({"MUJOCO_GL": "glx"}, "through an X server", marks=pytest.mark.long),
        pytest.param({"__EGL_VENDOR_LIBRARY_DIRS": "/absent"}, "no driver", marks=pytest.mark.long),
    ],
)
def test_the_real_gl(environment, outcome, tmp_path, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with started(Graphics, tmp_path) as worker:
        try:
            said = worker.call("renderer")
        except InputError as error:
            said = str(error)
    assert outcome in said


@on_linux
@pytest.mark.simulator
def test_the_manifest_names_the_hardware_and_a_run_goes_on_with_another(tmp_path, monkeypatch):
    smi = tmp_path / "nvidia-smi"
    smi.write_text("#!/bin/sh\necho 'NVIDIA H100, 580.1'; echo 'NVIDIA H100, 580.1'")
    smi.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    keys = {"task.names": ["milk"], "task.trials": 1, "env.max_steps": 2, "swap": "none"}
    keys |= {"audit": "none", "wandb": "disabled"}
    galahad.evaluate(None, keys, out=tmp_path / "run", quiet=True)
    run = Run(tmp_path / "run")
    assert run.manifest.hardware["gpus"] == "NVIDIA H100, 580.1"
    with started(Graphics, tmp_path) as worker:
        name = run.manifest.hardware["gl_renderer"].partition(", OpenGL ")[0]
        assert worker.call("renderer") == f"egl, {name}"

    smi.write_text("#!/bin/sh\necho 'No devices were found'; exit 6")
    assert "gpus" not in gpus.hardware()
    (run.path / "episodes.jsonl").write_text("")
    (run.path / "status.json").write_text(Status(state="running").model_dump_json())
    galahad.resume(run.path, quiet=True)
    assert len(Run(run.path).rows()) == 1
