"""`galahad serve`, in a thread or as the command."""

import contextlib
import re
import shlex
import subprocess

from galahad.policies.remote.server import PolicyServer, open_listener
from tests.command import command_line, environment
from tests.policies.remote.stateful import Stateful
from tests.policies.remote.support import option


@contextlib.contextmanager
def serving(make=Stateful, env="libero", api_key=None, batch=1, **env_changes):
    """Yields the port."""
    contract = option("env", env, **env_changes)

    def load():
        policy = make()
        return policy, policy.prepare(contract, None)

    server = PolicyServer(
        load, name="stateful", contract=contract, seed=7, api_key=api_key, batch=batch
    )
    listener = open_listener("127.0.0.1", 0)
    with server.accepting(listener):
        yield listener.getsockname()[1]


@contextlib.contextmanager
def serve_command(*arguments):
    """Run `galahad serve`. Yields the overrides of the command that it prints for its client."""
    line = command_line("serve", "--port", 0, *arguments)
    with subprocess.Popen(line, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = (each for each in process.stdout if re.match(r"\s+galahad ", each))
            yield shlex.split(next(printed))[1:]
        finally:
            process.terminate()
    assert process.returncode == 0
