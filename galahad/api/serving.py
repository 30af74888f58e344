"""Serve a policy to simulators on other machines, or write a server for another environment."""

import contextlib
import ipaddress
import socket
import time
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.arguments import AnyPath, absolute, as_guest
from galahad.config.compose import compose
from galahad.config.options import build
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError
from galahad.policies.base import Policy, Serving
from galahad.policies.process_state import eval_mode
from galahad.policies.remote.client import API_KEY_ENV, api_key
from galahad.policies.remote.openpi import as_override
from galahad.policies.remote.server import PolicyServer, open_listener
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.refusals import chunk_refusal
from galahad.workers.base import MAX_BATCH


@as_guest()
def serve(
    overrides: Overrides = (),
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    batch: int = 1,
    no_key: bool = False,
    config_dirs: Sequence[AnyPath] = (),
) -> None:
    """Serve the policy that `overrides` choose, by openpi's protocol, until Ctrl-C or SIGTERM.

    It prints the command that evaluates it. Port 0 picks a free one, and `batch` is the most
    connections that one call of `act_batch` answers. A `host` that other machines can reach needs
    a key in $OPENPI_API_KEY, or `no_key`.
    """
    arguments, folders = as_arguments(overrides), [absolute(each) for each in config_dirs]
    if not 1 <= batch <= MAX_BATCH:
        raise InputError(f"--batch must be from 1 to {MAX_BATCH}, not {batch}.")
    config = compose(arguments, folders)
    name, contract, key = config.choices["policy"], build(config.env, "env"), api_key(API_KEY_ENV)
    # Before the slow load, to fail early.
    listener = open_listener(host, port, any_host=no_key or key is not None)
    held = contextlib.ExitStack()

    def load() -> tuple[Policy, Serving]:
        policy, serving = prepare_policy(config, contract)
        if cause := chunk_refusal(config, PolicyFacts.of(policy, serving)):
            raise InputError(cause)
        held.enter_context(eval_mode(policy))
        return policy, serving

    with terminal.stderr.status("Loading the policy"):
        server = PolicyServer(
            load, name=name, contract=contract, seed=config.seed, api_key=key, batch=batch
        )
    for line in (*server.serving.log, *server.serving.caveats):
        terminal.stdout.print(line)
    if batch == 1 and server.can_batch:
        terminal.stdout.print("With --batch 16, this policy would answer 16 episodes in one call.")

    host, port = listener.getsockname()[:2]
    evaluate = _client_command(config, arguments, folders, host, port, batch)
    with (
        held,
        contextlib.closing(server),
        terminal.sigterm_as_interrupt(),
        contextlib.suppress(KeyboardInterrupt),
        server.accepting(listener) as accepting,
    ):
        terminal.stdout.print(f"Serving policy={name} on {host}, port {port}. To evaluate it:")
        terminal.stdout.print(f"  {evaluate}")
        while accepting.is_alive():
            time.sleep(0.1)  # A wait with no end can miss a signal that comes as it begins.
        raise GalahadError(f"The system stopped handing over connections on port {port}.")


def _client_command(
    config: RunConfig, arguments: list[str], folders: list[Path], host: str, port: int, batch: int
) -> str:
    """The command that runs the server's contract and suite, also where an option set them."""
    env_file = f"env/{config.choices['env']}.yaml"
    reachable = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
    return terminal.command(
        *(f"--config-dir={each}" for each in folders if (each / env_file).is_file()),
        "policy=openpi",
        f"policy.host={reachable}",
        f"policy.port={port}",
        *contract_overrides(config, arguments, folders),
        *([f"executor.batch={batch}"] if batch > 1 else []),
    )


def contract_overrides(
    config: RunConfig, arguments: list[str], folders: Sequence[str | Path]
) -> list[str]:
    """Those that give another policy the contract and the suite of `config`."""
    env = [f"env={config.choices['env']}"]
    env += [each for each in arguments if each.lstrip("+").startswith("env.")]
    other = compose(env, folders)
    return [
        *env,
        *_changes(other.env, config.env, "env"),
        *_changes({"suite": other.task.suite}, {"suite": config.task.suite}, "task"),
    ]


def _changes(old: dict[str, Any], new: dict[str, Any], prefix: str) -> list[str]:
    """The overrides that turn the settings `old` into `new`."""
    changes = []
    for key, value in new.items():
        if isinstance(value, dict):
            changes += _changes(old.get(key, {}), value, f"{prefix}.{key}")
        elif key not in old or old[key] != value:
            changes.append(f"{'' if key in old else '+'}{prefix}.{key}={as_override(value)}")
    return changes


def scaffold(file: Path) -> None:
    """Write a policy server that needs no galahad into the new `file`."""
    source = resources.files("galahad.policies.remote") / "standalone.py"
    try:
        with file.open("xb") as opened:
            opened.write(source.read_bytes())
    except OSError as error:
        raise InputError(f"Can't write {file}: {error.strerror}.") from error
