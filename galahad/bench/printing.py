"""The three measurements of `galahad bench`, each made and printed. `clock` is wall or cpu."""

import os

from galahad import terminal
from galahad.bench import comparison, default_run, stand_in, throughput
from galahad.bench.comparison import LAPS, SETTLE_STEPS, play_laps, play_rounds, workers_on_one_core
from galahad.tasks.catalog import find_task


def loops(suite: str, name: str, count: int, steps: int, clock: str, markdown: bool) -> bool:
    """Play `count` rounds of a task in our loop and LIBERO's. True if the results are equal."""
    task = find_task(suite, name)
    with workers_on_one_core() as start, terminal.progress_bar() as progress:
        played = play_rounds(start, task.suite, task.name, count, steps, clock)
        rounds = list(progress.track(played, total=count, description="Rounds"))
    terminal.stdout.print(
        f"{task.suite}, {task.name}: reset, {SETTLE_STEPS} steps of settling and {steps} "
        f"steps.\nOne core, {clock} time; median (least-most) of {count} rounds.\n"
    )
    _print(comparison.speed_table(rounds), markdown)
    _print(comparison.footprint_table(rounds), markdown)
    differences = comparison.differences(rounds)
    listed = ", ".join(f"{kind} {value:g}" for kind, value in differences.items())
    terminal.stdout.print(f"Largest difference from the stock loop: {listed}.")
    if any(differences.values()):
        terminal.print_error("sim=fast is not exact on this machine. Run with sim=stock.")
        return False
    return True


def laps(suite: str, steps: int, clock: str, markdown: bool) -> None:
    """Whether time and memory stay level over many laps of a suite."""
    with workers_on_one_core() as start, terminal.progress_bar() as progress:
        played = play_laps(start, suite, steps, clock)
        rows = [
            (str(episodes), f"{seconds:.2f} s", f"{megabytes:.0f} MB")
            for episodes, seconds, megabytes in progress.track(played, LAPS, description="Laps")
        ]
    _print([("episodes", "each of the last lap's", "peak memory"), *rows], markdown)


def whole_runs(suite: str, episodes: int | None, steps: int, audit: bool, markdown: bool) -> None:
    """Time runs with and without a batch or, with `audit`, with and without a sampled audit."""
    runs = throughput.StandInRuns(suite, episodes or (500 if audit else 48), steps)
    terminal.stdout.print(
        f"{runs.episodes} episodes of {runs.steps} steps over {len(runs.tasks)} tasks of "
        f"{runs.suite}, in chunks of {stand_in.CHUNK_SIZE}, on {os.cpu_count()} cores.\n"
        f"The model is a stand-in that sleeps {stand_in.SECONDS_A_CALL * 1000:g} ms a call and "
        f"{stand_in.SECONDS_AN_OBSERVATION * 1000:g} ms an observation.\n"
    )
    with terminal.stderr.status("Timing whole runs"):
        rows = list(throughput.audit_rows(runs) if audit else throughput.batch_rows(runs))
    _print(rows, markdown)
    if not audit:
        megabytes = throughput.megabytes_for_a_further_episode(runs.suite)
        terminal.stdout.print(f"Each further episode in flight takes {megabytes:.0f} MB.")


def default(suite: str, episodes: int | None, rounds: int, markdown: bool) -> None:
    """The CPU time of a whole default run, against the stock loop's on the same actions."""
    with terminal.stderr.status("Timing a default run, and then the stock loop"):
        rows = default_run.rows(suite, episodes or default_run.EPISODES, rounds)
    _print(rows, markdown)


def _print(rows: list[tuple[str, ...]], markdown: bool) -> None:
    if markdown:
        terminal.stdout.print(comparison.markdown(rows), end="\n\n")
        return
    table = terminal.table(*rows[0])
    for row in rows[1:]:
        table.add_row(*row)
    terminal.stdout.print(table, "", soft_wrap=False)
