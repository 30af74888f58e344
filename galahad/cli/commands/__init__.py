"""The `galahad NAME` commands. Each parses its arguments, calls the API, and prints.

To add one, put a function under `@command` in one of these modules. It reaches the API only inside
its body, so that no command waits for the imports of another.
"""

from galahad.cli.arguments import Command
from galahad.cli.commands import claims, policies, results, runs

_FOUND = [each for module in (claims, policies, results, runs) for each in vars(module).values()]
COMMANDS = dict(sorted((each.name, each) for each in _FOUND if isinstance(each, Command)))


def describe_commands() -> str:
    """Each command's name and the first line of its help."""
    return "\n".join(f"{name:11}{each.help.splitlines()[0]}" for name, each in COMMANDS.items())
