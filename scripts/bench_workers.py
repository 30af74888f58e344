"""How runs scale: two workers against one, memory over a long run, and resume by the row.

Run it on an otherwise idle machine. Each figure is a ratio within this one run.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from galahad.config.compose import compose
from galahad.experiment.plan import make_plan
from galahad.records.files import write_model
from galahad.records.hashing import hash_value
from galahad.records.run import ATTEMPTS, MANIFEST, ROWS, Run
from galahad.records.schema import Identity, Status
from galahad.records.writer import RunWriter, as_lines

QUIET = ("audit=none", "wandb=disabled")
TINY = ("policy=idle", "task.names=[milk]", "env.max_steps=13", "env.settle_steps=0", *QUIET)


def launch(*arguments: object) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "galahad", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def seconds(*arguments: object) -> float:
    started = time.perf_counter()
    if launch(*arguments).wait():
        sys.exit(f"galahad {' '.join(map(str, arguments))} failed.")
    return time.perf_counter() - started


def two_workers(scratch: Path) -> None:
    plan = ("task.trials=5", "swap.n_decoys=2", *QUIET)
    seconds("policy=idle", "env.max_steps=1", *QUIET, f"hydra.run.dir={scratch}/warm")
    one, two = (
        seconds(*plan, f"executor.workers={count}", f"hydra.run.dir={scratch}/workers-{count}")
        for count in (1, 2)
    )
    print(f"100 episodes, whole command: {one:.1f} s with one worker, {two:.1f} s with two.")
    print(f"Two workers give {one / two:.2f} times the episodes an hour.")


def resident_megabytes(pid: int) -> list[float]:
    """That of a process, then those of its children."""
    status = Path(f"/proc/{pid}/status").read_text()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = int(status.split("VmRSS:")[1].split()[0]) / 1024
    return [own, *(resident_megabytes(int(child))[0] for child in children)]


def memory(scratch: Path) -> None:
    folder = scratch / "memory"
    process = launch(*TINY, "task.trials=50", "repeats=20", f"hydra.run.dir={folder}")
    for mark in (100, 950):
        while len(list(folder.glob("episodes/*"))) < mark and process.poll() is None:
            time.sleep(0.2)
        main, worker = resident_megabytes(process.pid)
        print(f"After {mark} episodes: {main:.0f} MB, and {worker:.0f} MB in the worker.")
    process.wait()


def nearly_finished(template: Run, folder: Path, size: int) -> None:
    """A killed run that lacks its last episode. The other rows are copies of one real row."""
    config = compose([*TINY, "task.trials=50", f"repeats={size // 50}"])
    values, plan, row = config.model_dump(mode="json"), make_plan(config), template.rows()[0]
    changes = {"config": values, "config_hash": hash_value(values), "plan": plan}
    write_model(folder / MANIFEST, template.manifest.model_copy(update=changes))
    identities = (each.model_dump(include=set(Identity.model_fields)) for each in plan[:-1])
    (folder / ROWS).write_text(as_lines(row.model_copy(update=each) for each in identities))
    (folder / "episodes").mkdir()
    for each in plan[:-1]:
        Run(folder).episode_dir(each.episode_id).symlink_to(template.episode_dir(row.episode_id))
    shutil.copy(template.path / ATTEMPTS, folder)
    RunWriter(folder).set_status(Status(state="running"))


def resume(scratch: Path) -> None:
    times = []
    for size in (2_000, 20_000):
        nearly_finished(Run(scratch / "memory"), scratch / f"resume-{size}", size)
        times.append(seconds("resume", scratch / f"resume-{size}"))
        print(f"Resuming a run of {size:,} rows, to its tally and page: {times[-1]:.1f} s.")
    print(f"Ten times the rows take {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in (two_workers, memory, resume):
            benchmark(Path(folder))
