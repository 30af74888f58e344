"""The tools of the `galahad` command, from their parsers."""

import argparse
import re
import textwrap
from collections.abc import Iterator

from galahad.cli.commands import COMMANDS
from scripts.reference.markdown import fenced, prose, table


def parts() -> Iterator[str]:
    yield "# Commands"
    yield (
        "With overrides alone, `galahad` makes a run, and with `-m` a sweep: see\n"
        "[Config](config.md). If its first word is one of these tools, it runs that tool."
    )
    yield table(
        ("tool", "what it does"),
        (
            (f"[`{name}`](#galahad-{name})", each.help.splitlines()[0])
            for name, each in COMMANDS.items()
        ),
    )
    for name, command in COMMANDS.items():
        yield f"## galahad {name}"
        yield from map(_paragraph, command.help.split("\n\n"))
        shown = [
            each
            for each in command.parser()._actions
            if each.dest != "help" and each.help != argparse.SUPPRESS
        ]
        yield table(("argument", "meaning"), map(_row, shown))


def _paragraph(text: str) -> str:
    """Examples are indented, or each of their lines is a command."""
    is_example = text.startswith(" ") or not re.search(r"^(?!galahad )", text, re.M)
    return fenced(textwrap.dedent(text), "text") if is_example else prose(text)


def _row(action: argparse.Action) -> tuple[str, str]:
    value = str(action.metavar or action.dest.upper()) if action.nargs != 0 else ""
    if action.nargs in ("*", "+"):
        value += " ..."
    names = [f"`{f'{flag} {value}'.strip()}`" for flag in action.option_strings or [""]]
    meaning = (action.help or "") % vars(action)
    if action.choices:
        meaning += f" (one of {', '.join(f'`{each}`' for each in action.choices)})"
    return ", ".join(names), meaning + (
        " (required)" * bool(action.required and action.option_strings)
    )
