"""Ray is only ever started in a network namespace that has nothing but loopback."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from galahad.errors import FatalError
from galahad.records.run import Run
from tests.command import (
    DRIFTER,
    QUIET,
    SHORT,
    USER_OPTIONS,
    command_line,
    environment,
    fake_run,
    run_into,
    tree_bytes,
)
from tests.run.test_prefixes import AS_ARGUMENTS

pytest.importorskip("ray")
pytestmark = [
    pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap"),
    pytest.mark.extras,
]

LOOPBACK_ONLY = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]


def test_ray_gives_the_same_bytes_as_local_workers_even_after_losing_one(tmp_path):
    flag = tmp_path / "flag"
    trouble = ("policy.trouble=segfault_once", f"policy.flag={flag}", "policy.after=1")
    overrides = (*DRIFTER, *SHORT, *trouble, "task.names=[milk,butter]", "task.trials=2")
    run_into(tmp_path / "local", *overrides)
    flag.touch()
    command = command_line(*overrides, *QUIET, "executor=ray", f"hydra.run.dir={tmp_path / 'ray'}")
    result = subprocess.run(
        [*LOOPBACK_ONLY, *command], env=environment(), capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr
    printed = result.stdout.replace("\nWarnings\n", "") + result.stderr  # The answer's heading.
    assert "warning" not in printed.lower()
    assert tree_bytes(tmp_path / "ray") == tree_bytes(tmp_path / "local")
    assert "worker_lost" in {attempt.result for attempt in Run(tmp_path / "ray").attempts()}


@pytest.mark.long
def test_a_model_for_each_gpu_batches_to_the_same_bytes_even_after_losing_one(tmp_path):
    """Ray is told that it has two GPUs, which it deals out as it would real ones."""
    keys = ["--config-dir", USER_OPTIONS, "policy=mortal", "task.trials=8", "wandb=disabled"]
    keys += [each for each in AS_ARGUMENTS if not each.startswith(("executor", "task.trials"))]
    fake_run(tmp_path / "alone", *keys, "share_prefixes=false")
    (flag := tmp_path / "flag").touch()
    variables = environment(
        RAY_OVERRIDE_RESOURCES='{"GPU": 2}', KILL_FLAG=str(flag), KILL_AFTER="40"
    )
    ray = ["executor=ray", "executor.models=2", "executor.workers=1", "executor.batch=4"]
    command = command_line(*keys, *ray, f"hydra.run.dir={tmp_path / 'ray'}")
    result = subprocess.run(
        [*LOOPBACK_ONLY, *command], env=variables, capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert tree_bytes(tmp_path / "ray") == tree_bytes(tmp_path / "alone")
    assert "worker_lost" in {attempt.result for attempt in Run(tmp_path / "ray").attempts()}
    logs = "".join(path.read_text() for path in (tmp_path / "ray").rglob("worker-*.log"))
    assert set(re.findall(r"A batch of 4 on GPU (\S+)\.", logs)) == {"0", "1"}
    assert "A batch of" not in result.stdout and "Mean batch" in result.stdout


def test_a_new_cluster_finds_the_file_that_keeps_it_from_asking_metadata_addresses(monkeypatch):
    import ray
    from ray._common.usage import usage_lib

    from galahad.workers.ray_cluster import RayExecutor

    asked = []

    def start_as_ray_would(**settings):
        usage_lib.get_cluster_config_to_report(os.path.expanduser("~/ray_bootstrap_config.yaml"))  # noqa: PTH111
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise ConnectionError("not started")

    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(1))
    monkeypatch.setattr(ray, "init", start_as_ray_would)
    executor, handler = RayExecutor(), signal.getsignal(signal.SIGTERM)
    with pytest.raises(FatalError, match="not started"):
        executor.start(list, 0, None)
    executor.close()
    assert not asked
    assert signal.getsignal(signal.SIGTERM) == handler


@pytest.mark.parametrize(("gpus", "visible"), [(0, ""), (0.5, "3")])
def test_a_worker_sees_no_gpu_unless_it_has_asked_for_one(gpus, visible, monkeypatch, tmp_path):
    """Here Ray leaves the variable as the node has it, as its newer versions do."""
    import ray

    from galahad.workers.ray_cluster import RayExecutor

    monkeypatch.setattr(ray, "init", lambda **_: None)
    monkeypatch.setattr(ray, "cluster_resources", dict)
    monkeypatch.setattr(ray, "remote", lambda **_: lambda actor: SimpleNamespace(remote=actor))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    with contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):  # An actor takes them.
        RayExecutor(address="127.0.0.1:1", gpus_per_worker=gpus).start(list, 0, tmp_path)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible
