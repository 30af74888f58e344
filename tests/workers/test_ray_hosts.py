"""Ray on two network namespaces, joined by a veth and with no route out."""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from galahad.records.run import Run
from tests.command import (
    QUIET,
    SHORT,
    USER_OPTIONS,
    command_line,
    environment,
    run_into,
    tree_bytes,
)
from tests.namespaces import host, needs, until
from tests.tasks.own_tasks import write_task

pytest.importorskip("ray")
pytestmark = [pytest.mark.long, needs()]

HEAD, NODE = "10.0.0.1", "10.0.0.2"
RAY = Path(sys.executable).with_name("ray")


@pytest.fixture
def cluster(tmp_path):
    """The head has no CPU to give, and the other node can't see `tmp_path`."""
    with tempfile.TemporaryDirectory(prefix="ray-") as name:  # A socket's path must be short.
        home = Path(name)
        # Without this file, Ray asks the clouds' metadata addresses where it is.
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        variables = environment(HOME=name, PYTHONUNBUFFERED="1", OPENBLAS_NUM_THREADS="1")
        with host(home, variables) as head, host(home, variables) as node:
            head.wire_to(node)
            for each, address in ((head, HEAD), (node, NODE)):
                each.run("ip", "address", "add", f"{address}/30", "dev", "wire")
                each.run("ip", "link", "set", "wire", "up")
                assert "default" not in each.run("ip", "route")
            node.run("mount", "-t", "tmpfs", "none", tmp_path)
            head.run(RAY, "get-auth-token", "--generate")  # Into the home, which both have.
            as_head = (
                "--head",
                "--num-cpus=0",
                "--include-dashboard=false",
                f"--temp-dir={home}/a",
            )
            start_ray(head, HEAD, *as_head)
            start_ray(node, NODE, f"--address={HEAD}:6379", "--num-cpus=1")
            yield head


def start_ray(on, address, *options):
    start = (RAY, "start", "--block", "--disable-usage-stats", "--object-store-memory=100000000")
    process = on.start(*start, f"--node-ip-address={address}", *options, log=address)

    def has_started():
        said = (on.folder / address).read_text()
        assert process.poll() is None, said
        return "Ray runtime started" in said

    until(has_started, f"Ray on {address}")


def test_a_node_that_sees_none_of_the_users_files_gives_the_same_bytes(cluster, tmp_path):
    """The task folder is sent with the work, and the policy's class by `working_dir`."""
    tasks, options = write_task(tmp_path / "my_tasks", "first"), tmp_path / "my_options"
    shutil.copytree(USER_OPTIONS, options, ignore=shutil.ignore_patterns("__pycache__"))
    job = (
        "--config-dir",
        options,
        "policy=drifter",
        *SHORT,
        f"task.folder={tasks}",
        "task.trials=2",
    )
    run_into(tmp_path / "local", *job)
    ray = ("executor=ray", f"executor.address={HEAD}:6379", "executor.workers=1")
    shipped = f"+executor.runtime_env.working_dir={options}"
    cluster.run(*command_line(*job, *QUIET, *ray, shipped, f"hydra.run.dir={tmp_path / 'ray'}"))
    assert len(Run(tmp_path / "ray").rows()) == 2
    assert tree_bytes(tmp_path / "ray") == tree_bytes(tmp_path / "local")
