"""The tools of the `galahad` command, from their parsers."""

from collections.abc import Iterator

from galahad.cli.commands import COMMANDS
from scripts.reference.markdown import entry


def parts() -> Iterator[str]:
    yield "## Commands"
    yield (
        "With overrides alone, `galahad` makes a run, and with `-m` a [sweep](scale.md). If its\n"
        "first word is one of these tools, it runs that tool. Add `--help` to see what a tool's\n"
        "flags mean, with examples."
    )
    yield "\n".join(map(_describe, COMMANDS))


def _describe(name: str) -> str:
    command = COMMANDS[name]
    words = command.parser().format_usage().partition("[-h]")[2].split()
    return entry(f"`{' '.join(['galahad', name, *words])}`", command.help.splitlines()[0])
