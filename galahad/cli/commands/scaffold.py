"""Write a policy server in one file, for a model whose environment can't install galahad.

    galahad scaffold my_server.py

The file runs on Python 3.8 or later, with NumPy, msgpack and websockets. You fill in one function.
"""

import argparse
import shlex
from importlib import resources
from pathlib import Path

from galahad import terminal
from galahad.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the new file")


def run(args: argparse.Namespace) -> int:
    source = resources.files("galahad.policies.remote") / "standalone.py"
    try:
        with args.file.open("xb") as file:
            file.write(source.read_bytes())
    except OSError as error:
        raise InputError(f"Can't write {args.file}: {error.strerror}.") from error
    terminal.stdout.print(f"Wrote {args.file}. Fill in its act(), and start it beside your model:")
    terminal.stdout.print('  pip install numpy msgpack "websockets>=13"')
    terminal.stdout.print(f"  {shlex.join(['python', str(args.file)])}")
    return 0
