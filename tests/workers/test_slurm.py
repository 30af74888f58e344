"""A real Slurm of one node, in a network namespace that has only loopback."""

import os
import tempfile
from pathlib import Path

import pytest

from galahad.records.run import Run
from tests.command import (
    DRIFTER,
    QUIET,
    SHORT,
    command_line,
    environment,
    fake,
    galahad,
    tree_bytes,
)
from tests.namespaces import host, needs, until

pytestmark = [pytest.mark.long, needs("slurmctld", "slurmd", "sbatch", "munged")]

CORES = os.cpu_count()
SLURM = ("hydra/launcher=slurm", f"hydra.launcher.cpus_per_task={CORES}")
CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
# As on clusters that bind each task to the CPUs that it has asked for.
TaskPluginParam=Threads
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=10
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cores} RealMemory=20000
PartitionName=spare Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory(prefix="slurm-") as name:  # A socket's path must be short.
        folder = Path(name)
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, cores=CORES))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        with host(folder, environment(SLURM_CONF=str(folder / "slurm.conf"))) as node:
            # Slurm resolves no address while 127.0.0.1 is the only one.
            node.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
            files = (
                f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")
            )
            node.run("munged", "--force", f"--socket={folder}/munge.socket", *files)
            node.start("slurmctld", "-D", log="slurmctld.log")
            node.start("slurmd", "-D", log="slurmd.log")
            try:
                until(lambda: "idle" in node.run("sh", "-c", "sinfo || true"), "an idle node", 30)
                yield node
            finally:
                for log in sorted(folder.glob("*.log")):
                    print(f"{log.name}:\n{log.read_text()}")


def job_in(folder, trouble):
    """While the flag exists, each start of the job plays one episode and then has the trouble."""
    troubled = (f"policy.trouble={trouble}", f"policy.flag={folder / 'flag'}", "policy.after=1")
    cells = ("task.names=[milk]", "task.trials=4")
    return (*DRIFTER, *SHORT, *cells, *troubled, "executor=local", "executor.retries=0")


def queue(slurm, field):
    return slurm.run("squeue", "--noheader", "--partition=spare", f"--Format={field}").strip()


def wait_for_rows(launcher, run, count):
    def has_them():
        assert launcher.poll() is None
        return (run.path / "manifest.json").exists() and len(run.rows()) == count

    until(has_them, f"row {count}")


def test_a_job_that_is_preempted_twice_and_times_out_ends_with_the_same_bytes(slurm, tmp_path):
    job, run = (*job_in(tmp_path, "hang"), *QUIET), Run(tmp_path / "sweep/0")
    galahad(*job, f"hydra.run.dir={tmp_path / 'unbroken'}")
    (tmp_path / "flag").touch()
    sweep = command_line("-m", *job, *SLURM, f"hydra.sweep.dir={run.path.parent}")
    launcher = slurm.start(*sweep, "hydra.launcher.signal_delay_s=3000", log="sweep.log")

    for rows in (1, 2):  # A preemption is SIGTERM for every process, and at once SIGKILL.
        wait_for_rows(launcher, run, rows)
        slurm.run("srun", "--partition=urgent", f"--cpus-per-task={CORES}", "true")

    wait_for_rows(launcher, run, 3)
    update, the_job = ("scontrol", "update"), f"JobId={queue(slurm, 'JobId')}"
    slurm.run(*update, "PartitionName=spare", "State=DOWN")  # It will wait, once it is requeued.
    slurm.run(*update, the_job, "TimeLimit=45")  # Less than signal_delay_s is left, so it's warned.
    until(lambda: queue(slurm, "State") == "PENDING", "a requeue")
    assert run.status().stopped_by == "scheduler"
    slurm.run(*update, the_job, "TimeLimit=240")
    slurm.run(*update, "PartitionName=spare", "State=UP")

    assert launcher.wait(900) == 0
    assert "Restarts=3" in slurm.run("scontrol", "show", "job")
    assert [attempt.result for attempt in run.attempts()] == ["ok"] * 4
    assert tree_bytes(run.path) == tree_bytes(tmp_path / "unbroken")


def test_resume_goes_back_through_slurm(slurm, tmp_path):
    job, sweep = fake(*job_in(tmp_path, "fatal")), tmp_path / "sweep"
    galahad(*job, f"hydra.run.dir={tmp_path / 'unbroken'}")
    (tmp_path / "flag").touch()
    galahad("-m", *job, "seed=1,0", f"hydra.sweep.dir={sweep}", code=1)
    (tmp_path / "flag").unlink()
    resume = command_line("resume", sweep, "--retry-errors", *SLURM)
    assert "Launching 2 of 2" in slurm.run(*resume, "hydra.launcher.name=again")
    assert slurm.run("scontrol", "show", "job").count("JobName=again") == 2
    assert tree_bytes(sweep / "1") == tree_bytes(tmp_path / "unbroken")


@pytest.mark.skipif(CORES == 1, reason="needs two cores")
def test_a_job_may_run_on_all_its_cores_whether_new_or_resumed(slurm, tmp_path):
    prolog, cores = tmp_path / "prolog", tmp_path / "cores"
    # srun runs it in the task's own process, once that is bound.
    prolog.write_text(f"#!/bin/sh\nenv -u OMP_NUM_THREADS nproc >> {cores}\n")
    prolog.chmod(0o700)
    launcher = (*SLURM, f"hydra.launcher.setup=['export SLURM_TASK_PROLOG={prolog}']")
    job, sweep = fake(*job_in(tmp_path, "fatal")), tmp_path / "sweep"
    (tmp_path / "flag").touch()
    failing = command_line("-m", *job, *launcher, f"hydra.sweep.dir={sweep}")
    assert slurm.start(*failing, log="cores.log").wait(300) == 1
    (tmp_path / "flag").unlink()
    slurm.run(*command_line("resume", sweep, "--retry-errors", *launcher))
    assert cores.read_text().split() == [str(CORES)] * 2
