"""The commands that serve a policy, check one, or time this machine."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

import galahad
from galahad import terminal
from galahad.cli.arguments import add_config_arguments, argument, command, whole_number


@command(
    add_config_arguments,
    argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: loopback only)"
    ),
    argument("--no-key", action="store_true", help="serve other machines with no key"),
    argument("--port", type=int, default=8000, help="0 picks a free one (default: 8000)"),
    argument(
        "--batch",
        type=int,
        default=1,
        help="the most connections that one call of the policy's act_batch answers (default: 1)",
    ),
)
def serve(args: Namespace) -> int:
    """Put a policy behind openpi's protocol, so that the simulator can run on another machine.

        galahad serve policy=lerobot policy.path=FOLDER policy.device=cuda

    It prints the command that evaluates it. If $OPENPI_API_KEY is set, clients must send that key.
    Any --host but this machine's own needs a key, or --no-key.
    """
    galahad.serve(
        args.overrides,
        host=args.host,
        port=args.port,
        batch=args.batch,
        no_key=args.no_key,
        config_dirs=args.config_dir,
    )
    return 0


@command(argument("file", type=Path, help="the new file"))
def scaffold(args: Namespace) -> int:
    """Write a policy server in one file, for a model whose environment can't install galahad.

        galahad scaffold my_server.py

    The file runs on Python 3.8 or later, with NumPy, msgpack and websockets. You fill in one
    function.
    """
    from galahad.api import serving

    serving.scaffold(args.file)
    terminal.stdout.print(f"Wrote {args.file}. Fill in its act(), and start it beside your model:")
    terminal.stdout.print('  pip install numpy msgpack "websockets>=13"')
    terminal.stdout.print(f"  {shlex.join(['python', str(args.file)])}")
    return 0


@command(
    add_config_arguments,
    argument(
        "--out", type=Path, metavar="DIR", help="where the page goes (default: new, in outputs/)"
    ),
)
def diagnose(args: Namespace) -> int:
    """Find out by experiment why a policy scores badly, and give the overrides that mend it.

        galahad diagnose policy=openpi policy.port=8000

    It takes a run's overrides, and plays the run's tasks with no switch. If the policy
    mostly fails, it tries other image orientations, states, grippers, scales and more, alone and in
    pairs, and confirms what helps on other scenes. The overrides to add follow "Try:".
    diagnose.budget=N is the most queries that the policy is asked (default: 3000).
    Exits 0 if the run as given is sound, 1 if it isn't, and 2 on bad input.
    """
    diagnosis = galahad.diagnose(None, args.overrides, args.out, config_dirs=args.config_dir)
    return 0 if diagnosis.sound else 1


@command(
    add_config_arguments,
    argument(
        "--out",
        type=Path,
        default=Path("outputs/doctor"),
        metavar="DIR",
        help="where the images and logs go (default: outputs/doctor)",
    ),
    argument(
        "--no-queries", action="store_true", help="ask for no actions, as when each costs money"
    ),
)
def doctor(args: Namespace) -> int:
    """Check this machine, and then what passes between the simulator and a policy.

        galahad doctor policy=openpi policy.port=8000 task.names=[milk]

    It saves the images that the policy gets at the start of the run's first episode, prints the
    state, prompt and action ranges, and warns when the actions ignore the instruction or all
    images. It can't tell whether the policy suits the run: `galahad diagnose` does. Exits 0 if no
    check failed, whatever the warnings, 1 if one did, and 2 on bad input.
    """
    sound = galahad.doctor(
        args.overrides, args.out, queries=not args.no_queries, config_dirs=args.config_dir
    )
    return 0 if sound else 1


def _add_bench_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--suite", default="libero_object", help="default: %(default)s")
    parser.add_argument("--task", default="milk", help="a part of its name; default: %(default)s")
    parser.add_argument(
        "--rounds",
        type=whole_number(1),
        default=3,
        help="episodes of a task in each loop; default: %(default)s",
    )
    parser.add_argument(
        "--steps", type=whole_number(1), default=170, help="in an episode; default: %(default)s"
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
    kind.add_argument("--default", action="store_true", help="time a whole run with no overrides")
    parser.add_argument(
        "--episodes",
        type=whole_number(1),
        help="in a whole run; default: 48, or 200 with --default, or 500 with --audit",
    )
    parser.add_argument("--markdown", action="store_true", help="print Markdown tables")


@command(_add_bench_arguments)
def bench(args: Namespace) -> int:
    """Time our loop beside stock LIBERO's on the same actions, and check that the results agree.

    galahad bench               about three minutes on one core; exit 1 if any result differs
    galahad bench --markdown    the same tables, in Markdown
    galahad bench --default     CPU time of a default run of 200 episodes, with audit and report
    galahad bench --level       time and memory over 200 episodes, changing task at every second
    galahad bench --throughput  whole runs with a stand-in for a large model; about 15 minutes
    galahad bench --audit       what audit=sample adds to such a run of 500 episodes; as long
    """
    from galahad.bench import printing

    if args.throughput or args.audit:
        printing.whole_runs(args.suite, args.episodes, args.steps, args.audit, args.markdown)
    elif args.default:
        printing.default(args.suite, args.episodes, args.rounds, args.markdown)
    elif args.level:
        printing.laps(args.suite, args.steps, args.clock, args.markdown)
    else:
        is_exact = printing.loops(
            args.suite, args.task, args.rounds, args.steps, args.clock, args.markdown
        )
        return 0 if is_exact else 1
    return 0
