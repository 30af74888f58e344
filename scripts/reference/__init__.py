"""Write the manual's reference from the code: `make reference`."""

from pathlib import Path

from scripts.reference import api, commands, config

HEAD = Path(__file__).with_name("head.md")
PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
NOTICE = "<!-- Written by `make reference`. Change the code that it describes, not this file. -->"


def text() -> str:
    parts = [NOTICE, HEAD.read_text().strip(), *commands.parts(), *config.parts(), *api.parts()]
    return "\n\n".join(filter(None, parts)) + "\n"
