"""The commands that serve a policy, or check one."""

import shlex
from argparse import Namespace
from pathlib import Path

from galahad import terminal
from galahad.cli.arguments import add_config_arguments, argument, command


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
    from galahad.api import serving

    serving.serve(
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

    It takes a run's overrides, and plays the run's tasks with no second instruction. If the policy
    mostly fails, it tries other image orientations, states, grippers, scales and more, alone and in
    pairs, and confirms what helps on other scenes. The overrides to add follow "Try:".
    diagnose.budget=N is the most queries that the policy is asked (default: 3000).
    Exits 0 if the run as given is sound, 1 if it isn't, and 2 on bad input.
    """
    from galahad.api import diagnosing

    diagnosis = diagnosing.diagnose(None, args.overrides, args.out, config_dirs=args.config_dir)
    return 0 if diagnosis.sound else 1
