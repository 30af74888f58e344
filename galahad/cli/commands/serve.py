"""Put a policy behind openpi's protocol, so that the simulator can run on another machine.

    galahad serve policy=lerobot policy.path=FOLDER policy.device=cuda

It prints the command that evaluates it. If $OPENPI_API_KEY is set, clients must send that key.
Any --host but this machine's own needs a key, or --no-key.
"""

import argparse
import contextlib
import ipaddress
import signal
import socket
import time
from typing import TYPE_CHECKING, Any

from galahad import terminal
from galahad.cli.arguments import add_config_arguments
from galahad.errors import GalahadError, InputError

if TYPE_CHECKING:
    from galahad.config.settings import RunConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: loopback only)"
    )
    parser.add_argument("--no-key", action="store_true", help="serve other machines with no key")
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: 8000)")
    parser.add_argument(
        "--batch",
        type=int,
        default=1,
        help="the most connections that one call of the policy's act_batch answers (default: 1)",
    )


def run(args: argparse.Namespace) -> int:
    from galahad.config.compose import compose
    from galahad.config.options import build
    from galahad.policies.base import Policy, Serving
    from galahad.policies.process_state import eval_mode
    from galahad.policies.remote.client import API_KEY_ENV, api_key
    from galahad.policies.remote.server import PolicyServer, open_listener
    from galahad.run.loading import prepare_policy
    from galahad.workers.base import MAX_BATCH

    if not 1 <= args.batch <= MAX_BATCH:
        raise InputError(f"--batch must be from 1 to {MAX_BATCH}, not {args.batch}.")
    config = compose(args.overrides, args.config_dir)
    name, contract, key = config.choices["policy"], build(config.env, "env"), api_key(API_KEY_ENV)
    # Before the slow load, to fail early.
    listener = open_listener(args.host, args.port, any_host=args.no_key or key is not None)
    held = contextlib.ExitStack()

    def load() -> tuple[Policy, Serving]:
        policy, serving = prepare_policy(config, contract)
        held.enter_context(eval_mode(policy))
        return policy, serving

    with terminal.stderr.status("Loading the policy"):
        server = PolicyServer(
            load, name=name, contract=contract, seed=config.seed, api_key=key, batch=args.batch
        )
    for line in (*server.serving.log, *server.serving.caveats):
        terminal.stdout.print(line)
    if args.batch == 1 and server.can_batch:
        terminal.stdout.print("With --batch 16, this policy would answer 16 episodes in one call.")

    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    env_file = f"env/{config.choices['env']}.yaml"
    evaluate = terminal.command(
        *(f"--config-dir={each}" for each in args.config_dir if (each / env_file).is_file()),
        "policy=openpi",
        f"policy.host={socket.gethostname() if address.is_unspecified else host}",
        f"policy.port={port}",
        *_same_setting(config, args),
        *([f"executor.batch={args.batch}"] if args.batch > 1 else []),
    )
    with held, contextlib.closing(server):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt), server.accepting(listener) as accepting:
            terminal.stdout.print(f"Serving policy={name} on {host}, port {port}. To evaluate it:")
            terminal.stdout.print(f"  {evaluate}")
            while accepting.is_alive():
                time.sleep(0.1)  # A wait with no end can miss a signal that comes as it begins.
            raise GalahadError(f"The system stopped handing over connections on port {port}.")
    return 0


def _same_setting(config: "RunConfig", args: argparse.Namespace) -> list[str]:
    """The overrides that give a client this contract and suite, also where an option set them."""
    from galahad.config.compose import compose

    typed = [each for each in args.overrides if each.lstrip("+").startswith("env.")]
    overrides = [f"env={config.choices['env']}", *typed]
    client = compose(overrides, args.config_dir)
    suite = [] if client.task.suite == config.task.suite else [f"task.suite={config.task.suite}"]
    return [*overrides, *_changes(client.env, config.env, "env"), *suite]


def _changes(old: dict[str, Any], new: dict[str, Any], prefix: str) -> list[str]:
    from galahad.policies.remote.openpi import as_override

    changes = []
    for key, value in new.items():
        if isinstance(value, dict):
            changes += _changes(old.get(key, {}), value, f"{prefix}.{key}")
        elif key not in old or old[key] != value:
            changes.append(f"{'' if key in old else '+'}{prefix}.{key}={as_override(value)}")
    return changes
