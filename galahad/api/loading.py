"""Load an option of the `policy` group as a Python object."""

from collections.abc import Sequence

from galahad import terminal
from galahad.api.arguments import AnyPath, absolute, as_guest, compose_with_policy
from galahad.config.options import build
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.policies.loaded import LoadedPolicy
from galahad.run.loading import prepare_policy


def load_policy(
    name: str,
    overrides: Overrides = (),
    *,
    config_dirs: Sequence[AnyPath] = (),
    quiet: bool = False,
) -> LoadedPolicy:
    """Load, connect and check the policy that `policy=NAME` and these overrides would run.

    Pass the result to `evaluate`, alone or inside a function or an object of your own, or to
    `make_env` as `policy`. Each then has the policy's contract, and these overrides before its
    own. `act(observation)` gives its chunk, and `close()` ends its connection to a server.
    """
    if not isinstance(name, str):
        raise InputError(f'load_policy takes a name, such as "tiny_vla", not {name!r:.60}.')
    with as_guest(quiet):
        arguments = as_arguments(overrides)
        values, launch = compose_with_policy(name, arguments, config_dirs)
        config = RunConfig.check(values, launch.config_dirs)
        contract = build(config.env, "env")
        with terminal.stderr.status("Loading the policy"):
            policy, serving = prepare_policy(config, contract)
        for line in (*serving.log, *serving.caveats):
            terminal.stdout.print(line)
    arguments = [*as_arguments({"policy": name}), *arguments]
    folders = [str(absolute(each)) for each in config_dirs]
    return LoadedPolicy(policy, serving, contract, config, arguments, folders)
