"""Time our loop beside stock LIBERO's on the same actions, and check that the results are equal.

galahad bench               about three minutes on one core; exit 1 if any result differs
galahad bench --markdown    the same tables, as docs/speed.md has them
galahad bench --level       time and memory over 200 episodes, with a task change at every second
galahad bench --throughput  whole runs with a stand-in for a large model; about a quarter of an hour
galahad bench --audit       what audit=sample adds to such a run of 500 episodes; as long
"""

import argparse
import os

from galahad import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--suite", default="libero_object", help="default: %(default)s")
    parser.add_argument("--task", default="milk", help="a part of its name; default: %(default)s")
    parser.add_argument(
        "--rounds", type=_positive, default=3, help="episodes in each loop; default: %(default)s"
    )
    parser.add_argument(
        "--steps", type=_positive, default=170, help="in an episode; default: %(default)s"
    )
    parser.add_argument(
        "--clock",
        choices=("wall", "cpu"),
        default="wall",
        help="cpu suits a busy machine, but leaves out a GPU's time; default: %(default)s",
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--level", action="store_true", help="play ten laps of the whole suite")
    kind.add_argument("--throughput", action="store_true", help="time batches of 1 and 16")
    kind.add_argument("--audit", action="store_true", help="time a run with and without a sample")
    parser.add_argument(
        "--episodes", type=_positive, help="in a whole run; default: 48, or 500 with --audit"
    )
    parser.add_argument("--markdown", action="store_true", help="print Markdown tables")


def run(args: argparse.Namespace) -> int:
    if args.throughput or args.audit:
        return _whole_runs(args)
    return _level(args) if args.level else _compare(args)


def _whole_runs(args: argparse.Namespace) -> int:
    from galahad.bench import stand_in, throughput

    runs = throughput.StandInRuns(
        args.suite, args.episodes or (500 if args.audit else 48), args.steps
    )
    terminal.stdout.print(
        f"{runs.episodes} episodes of {runs.steps} steps over {len(runs.tasks)} tasks of "
        f"{runs.suite}, in chunks of {stand_in.CHUNK_SIZE}, on {os.cpu_count()} cores.\n"
        f"The model is a stand-in that sleeps {stand_in.SECONDS_A_CALL * 1000:g} ms a call and "
        f"{stand_in.SECONDS_AN_OBSERVATION * 1000:g} ms an observation.\n"
    )
    with terminal.stderr.status("Timing whole runs"):
        rows = list(throughput.audit_rows(runs) if args.audit else throughput.batch_rows(runs))
    _print(rows, args.markdown)
    if args.throughput:
        megabytes = throughput.megabytes_for_a_further_episode(runs.suite)
        terminal.stdout.print(f"Each further episode in flight takes {megabytes:.0f} MB.")
    return 0


def _compare(args: argparse.Namespace) -> int:
    from galahad.bench import comparison
    from galahad.bench.comparison import SETTLE_STEPS, play_rounds, workers_on_one_core
    from galahad.tasks.catalog import find_task

    task = find_task(args.suite, args.task)
    with workers_on_one_core() as start, terminal.progress_bar() as progress:
        played = play_rounds(start, task.suite, task.name, args.rounds, args.steps, args.clock)
        rounds = list(progress.track(played, total=args.rounds, description="Rounds"))
    terminal.stdout.print(
        f"{task.suite}, {task.name}: reset, {SETTLE_STEPS} steps of settling and {args.steps} "
        f"steps.\nOne core, {args.clock} time; median (least-most) of {args.rounds} rounds.\n"
    )
    _print(comparison.speed_table(rounds), args.markdown)
    _print(comparison.footprint_table(rounds), args.markdown)
    differences = comparison.differences(rounds)
    listed = ", ".join(f"{kind} {value:g}" for kind, value in differences.items())
    terminal.stdout.print(f"Largest difference from the stock loop: {listed}.")
    if any(differences.values()):
        terminal.print_error("sim=fast is not exact on this machine. Run with sim=stock.")
        return 1
    return 0


def _level(args: argparse.Namespace) -> int:
    from galahad.bench.comparison import LAPS, play_laps, workers_on_one_core

    with workers_on_one_core() as start, terminal.progress_bar() as progress:
        laps = play_laps(start, args.suite, args.steps, args.clock)
        rows = [
            (str(episodes), f"{seconds:.2f} s", f"{megabytes:.0f} MB")
            for episodes, seconds, megabytes in progress.track(laps, LAPS, description="Laps")
        ]
    _print([("episodes", "each of the last lap's", "peak memory"), *rows], args.markdown)
    return 0


def _print(rows: list[tuple[str, ...]], markdown: bool) -> None:
    from galahad.bench import comparison

    if markdown:
        terminal.stdout.print(comparison.markdown(rows), end="\n\n")
        return
    table = terminal.table(*rows[0])
    for row in rows[1:]:
        table.add_row(*row)
    terminal.stdout.print(table, "", soft_wrap=False)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)
