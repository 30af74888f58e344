"""One module for each `galahad NAME` tool, found by its file name.

A module's docstring is its help. It defines `add_arguments(parser)` and `run(args) -> int`.
"""

import ast
from pathlib import Path

_FOLDER = Path(__file__).parent


def command_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.py"))


def describe_commands() -> str:
    """Each tool's name and the first line of its help, read without importing it."""
    modules = {name: ast.parse((_FOLDER / f"{name}.py").read_bytes()) for name in command_names()}
    summaries = {name: ast.get_docstring(module) or "" for name, module in modules.items()}
    return "\n".join(f"{name:11}{text.partition('\n')[0]}" for name, text in summaries.items())
