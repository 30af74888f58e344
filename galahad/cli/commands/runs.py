"""The commands that lead to a run: plan, select, resume, reproduce, import, harness and tasks."""

import json
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import asdict
from pathlib import Path

from galahad import terminal
from galahad.cli.arguments import (
    add_config_arguments,
    add_config_dir_argument,
    add_trust_argument,
    argument,
    command,
    overrides,
    whole_number,
)
from galahad.errors import InputError


@command(
    add_config_arguments,
    argument(
        "-m", "--multirun", action="store_true", help="count a sweep, as `galahad -m` runs it"
    ),
    argument("--json", action="store_true", help="print every episode, as JSON"),
    argument(
        "--detect",
        type=float,
        metavar="GAP",
        help="give only the scenes that establish this difference of rates, such as 0.1",
    ),
    argument(
        "--like", type=Path, metavar="RUN", help="for --detect, take this run's rate and speed"
    ),
)
def plan(args: Namespace) -> int:
    """Show what a run or a sweep would do, without running it: counts, sentences, skipped tasks.

    It loads no policy and no simulator.

      galahad plan task.suite=libero_goal
      galahad plan experiment=steerability sample=300 --json
      galahad plan -m experiment=benchmark policy=obedient,stubborn
      galahad plan task.trials=all --detect 0.1
    """
    from galahad.api import planning

    if args.like and args.detect is None:
        raise InputError("--like needs --detect, such as --detect 0.1.")
    given = {"config_dirs": args.config_dir, "multirun": args.multirun}
    planned, needed = planning.plan(args.overrides, **given), None
    if args.detect is not None:
        needed = planning.scenes_needed(args.detect, args.overrides, like=args.like, **given)
    if args.json:
        more = {"detect": asdict(needed)} if needed else {}
        sys.stdout.write(json.dumps(planning.plan_as_json(planned) | more) + "\n")
        return 0
    if needed:
        planning.print_scenes_needed(needed)
    else:
        planning.print_plan(planned)
    return 0


@command(
    add_config_arguments,
    argument("--out", type=Path, metavar="DIR", help="its folder (default: a new one in outputs)"),
)
def select(args: Namespace) -> int:
    """Find the best of several checkpoints, and drop those that fall behind early.

    The checkpoints are written as a sweep. The folder is an ordinary run of the winner, on trials
    that the choice never used. To go on after a kill, give the same command and folder.

      galahad select policy=lerobot policy.path=A,B,C swap=none task.trials=50 --out DIR
    """
    from galahad.api.selecting import select_sweep

    return select_sweep(args.overrides, args.out, args.config_dir)


@command(
    argument("folder", metavar="RUN", type=Path, help="a run folder or a sweep folder"),
    overrides(
        "only task.trials, sample, executor, deadline, share_prefixes, same_weights, policy.host, "
        "policy.port, policy.timeout, and a launcher's"
    ),
    argument("--retry-errors", action="store_true", help="run error episodes again"),
    add_trust_argument,
)
def resume(args: Namespace) -> int:
    """Finish a run or a sweep that was killed, stopped or left with errors, or grow it.

    Episodes that have ended are kept, and the result has the same bytes as an unbroken run's. An
    episode whose files are damaged is moved to RUN/damaged and run again. A run whose config,
    weights, task files or simulator have changed is refused. It runs whatever the folder's config
    names, so resume only your own runs. For a stranger's, use `galahad pin` and `galahad
    reproduce`.

      galahad resume outputs/2026-01-31/09-15-02-123456
      galahad resume outputs/2026-01-31/09-15-02-123456 task.trials=50
      galahad resume multirun/2026-01-31/09-15-02-123456 --retry-errors executor.workers=4
      galahad resume multirun/2026-01-31/09-15-02-123456 hydra/launcher=slurm
    """
    from galahad.api.launchers import resume_folder

    return resume_folder(args.folder, args.overrides, args.retry_errors)


@command(
    argument("pin", metavar="FILE.yaml", type=Path, help="what `galahad pin` wrote"),
    overrides("applied to every job of the pin"),
    argument(
        "--out", type=Path, metavar="DIR", help="the new folder (default: in outputs or multirun)"
    ),
    add_config_dir_argument,
    argument("--trust", action="store_true", help="let the pin name code, files, hosts and keys"),
)
def reproduce(args: Namespace) -> int:
    """Run a pin again, and say which episodes came out the same.

    It first names whatever differs from the pinned environment. Exit 0: every episode that could be
    compared is the same, but for another machine's rounding; 1: some differ, or the run failed;
    2: unusable input.

      galahad reproduce paper.yaml
      galahad reproduce paper.yaml policy.path=/data/checkpoint executor.workers=4 --out again
    """
    from galahad.api.reproducing import run_pin

    config_dirs = list(map(str, args.config_dir))
    _, exit_code = run_pin(args.pin, args.overrides, args.out, config_dirs, args.trust)
    return exit_code


@command(
    argument("file", metavar="FILE", type=Path, help="the episodes' outcomes"),
    overrides("how actions are replayed, such as env.seed=7; arm=NAME names the policy"),
    argument("--out", type=Path, required=True, metavar="DIR", help="the new run or sweep folder"),
    argument(
        "--column",
        action="append",
        default=[],
        metavar="OURS=THEIRS",
        help="the table's name for one of our columns",
    ),
    add_config_dir_argument,
)
def import_(args: Namespace) -> int:
    """Import episodes that others ran, and replay those that have actions.

    FILE is a CSV table, lerobot's eval_info.json, or the log of OpenVLA's evaluation script. A
    table needs the columns suite, task, trial and success. It may have policy, repeat, condition,
    env_seed and actions, which names an (n, 7) .npy file. Its other columns become tags.

      galahad import episodes.csv --out DIR env=openpi env.seed=7
      galahad import results.csv --out DIR --column task=task_id --column trial=episode_index
      galahad import eval_info.json --out DIR arm=smolvla
    """
    from galahad.api.importing import import_file

    columns: dict[str, str] = {}
    for each in args.column:
        ours, _, theirs = (part.strip() for part in each.partition("="))
        if not theirs:
            raise InputError(f"--column {each} must be OURS=THEIRS, such as task=task_id.")
        if ours in columns and ours != "condition":
            raise InputError(f"--column gives {ours} twice.")
        columns[ours] = f"{columns[ours]},{theirs}" if ours in columns else theirs
    return import_file(args.file, args.out.absolute(), args.overrides, columns, args.config_dir)


@command(
    argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder"),
    add_config_arguments,
)
def harness(args: Namespace) -> int:
    """Hold one episode open for a coding agent's harness of your own.

    FOLDER gets prompt.md, which tells the agent its instruction and the robot's functions, and a
    command, `FOLDER/run FILE.py`, which runs a program in the sandbox. The episode is recorded and
    scored as any other. For example:

      galahad harness work task.names=[milk] swap=none policy.tier=t1
    """
    from galahad.api.planning import harness_overrides
    from galahad.cli.entrypoint import run_hydra

    chosen = harness_overrides(args.folder, args.overrides, args.config_dir)
    terminal.stdout.print(f"The episode is open once {args.folder / 'prompt.md'} exists.")
    return run_hydra([*chosen, *(f"--config-dir={each}" for each in args.config_dir)])


def _add_tasks_arguments(parser: ArgumentParser) -> None:
    from galahad.api.tasks import MAX_BUILT_UNASKED, MAX_WORKERS, TRIALS_CHECKED
    from galahad.sim.layouts import MAX_DRAWN, USUAL_TRIALS

    parser.add_argument(
        "suite",
        nargs="?",
        type=lambda text: text.removeprefix("task.suite=").removeprefix("task.folder="),
        help="a suite's name or a folder; default: the four main suites",
    )
    parser.add_argument("names", nargs="*", help="full names or unique parts; default: all")
    parser.add_argument("--lint", action="store_true", help="check the words against the goals")
    parser.add_argument("--all", action="store_true", help="list every installed suite")
    group = parser.add_argument_group("to check a folder")
    group.add_argument("--init-folder", metavar="DIR", help="as task.init_folder")
    group.add_argument("--init-suffix", metavar="TEXT", help="as task.init_suffix")
    group.add_argument("--module", metavar="NAME", help="as task.module")
    group.add_argument(
        "--build",
        action=BooleanOptionalAction,
        help=f"build each scene (default: for up to {MAX_BUILT_UNASKED} tasks)",
    )
    group.add_argument(
        "--trials",
        metavar="N",
        type=whole_number(1, MAX_DRAWN),
        help=f"initial states to try or draw for each task (default: {TRIALS_CHECKED}, or "
        f"{USUAL_TRIALS} with --write-init)",
    )
    group.add_argument("--seed", metavar="N", type=int, default=0, help="as a run's (default: 0)")
    group.add_argument("--sheet", metavar="PNG", type=Path, help="draw the scenes on one picture")
    group.add_argument(
        "--write-init", metavar="DIR", type=Path, help="write out the initial states that are drawn"
    )
    group.add_argument(
        "--workers", metavar="N", type=whole_number(1, MAX_WORKERS), default=1, help="(default: 1)"
    )


@command(_add_tasks_arguments)
def tasks(args: Namespace) -> int:
    """List LIBERO's suites and tasks, or check a folder of your own before you run it.

    galahad tasks                        the main suites, and the tasks of the first four
    galahad tasks libero_object milk     tasks by suite, and by a part of their name
    galahad tasks libero_10 --lint       where a task's words and its goal may part
    galahad tasks my_tasks/              check a folder of BDDL files; exits with 1 if one can't run
    galahad tasks my_tasks/ --sheet scenes.png --write-init my_inits/
    """
    from galahad.api.tasks import check_tasks, is_task_folder, list_tasks

    keys = ("init_folder", "init_suffix", "module", "build", "sheet", "write_init")
    options = {key: getattr(args, key) for key in keys}
    if not any(options.values()) and not (args.suite and is_task_folder(args.suite)):
        list_tasks(args.suite, args.names, lint=args.lint, every_suite=args.all)
        return 0
    if args.suite is None:
        raise InputError("The flags that check tasks need a suite or a folder.")
    checks = check_tasks(
        args.suite, args.names, trials=args.trials, seed=args.seed, workers=args.workers, **options
    )
    return int(any(check.refusal for check in checks))
