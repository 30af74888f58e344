"""The `galahad NAME` commands. Each parses its arguments, calls the API, and prints.

To add one, put a function under `@command` in one of these modules. It imports the API inside its
body, so that no command waits for the imports of another.
"""

import importlib

from galahad.cli.arguments import Command
from galahad.cli.commands import policies, results, runs

_FOUND = [each for module in (policies, results, runs) for each in vars(module).values()]
for _name in ("alignment", "review", "verify"):
    _module = importlib.import_module(f"{__name__}.{_name}")
    _FOUND.append(
        Command(_name, (_module.__doc__ or "").strip(), (_module.add_arguments,), _module.run)
    )
COMMANDS = dict(sorted((each.name, each) for each in _FOUND if isinstance(each, Command)))


def describe_commands() -> str:
    """Each command's name and the first line of its help."""
    return "\n".join(f"{name:11}{each.help.splitlines()[0]}" for name, each in COMMANDS.items())
