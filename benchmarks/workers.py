"""How runs scale: two workers against one, time and memory over a long run, and resume by the row.

Run it on an otherwise idle machine. Each figure is a ratio within this one run.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from galahad.bench.throughput import BATCH, StandInRuns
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
    seconds("policy=idle", "swap=none", "env.max_steps=1", *QUIET, f"hydra.run.dir={scratch}/warm")
    one, two = (
        seconds(*plan, f"executor.workers={count}", f"hydra.run.dir={scratch}/workers-{count}")
        for count in (1, 2)
    )
    print(f"100 episodes, whole command: {one:.1f} s with one worker, {two:.1f} s with two.")
    print(f"Two workers give {one / two:.2f} times the episodes an hour.")


def resident_megabytes(pid: int) -> list[float]:
    """That of a process, then those of its children."""
    own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256
    children = "".join(each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children"))
    return [own, *(resident_megabytes(int(child))[0] for child in children.split())]


def level(scratch: Path) -> None:
    """Batches of 16 over ten tasks. Short episodes make what each one leaves behind show most."""
    overrides = StandInRuns("libero_object", 500, 10).overrides(scratch, BATCH, False, "none")
    process, rows = launch(*overrides, "repeats=5"), scratch / "run" / ROWS

    def time_at(mark: int) -> float:
        while not rows.exists() or rows.read_bytes().count(b"\n") < mark:
            if process.poll() is not None:
                sys.exit(f"The run ended before episode {mark}.")
            time.sleep(0.2)
        return time.perf_counter()

    for mark in (200, 1_000, 2_000):
        started = time_at(mark - 100)
        time_at(mark)
        main, *workers = resident_megabytes(process.pid)
        each = (time_at(mark + 100) - started) / 200
        print(
            f"Around episode {mark:,}: {1000 * each:.0f} ms an episode, {main:.0f} MB in the "
            f"command, and {sum(workers):.0f} MB in its {len(workers)} workers."
        )
    process.terminate()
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
    seconds(*TINY, f"hydra.run.dir={scratch}/template")
    times = []
    for size in (2_000, 20_000):
        nearly_finished(Run(scratch / "template"), scratch / f"resume-{size}", size)
        times.append(seconds("resume", scratch / f"resume-{size}"))
        print(f"Resuming a run of {size:,} rows, to its tally and page: {times[-1]:.1f} s.")
    print(f"Ten times the rows take {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in (two_workers, level, resume):
            benchmark(Path(folder))
