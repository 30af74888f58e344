"""Write the manual's reference from the code: `make reference`."""

from scripts.reference import api, commands, config

PAGES = {
    "reference-api.md": api.parts,
    "reference-commands.md": commands.parts,
    "reference-config.md": config.parts,
}
NOTICE = "<!-- Written by `make reference`. Change the code that it describes, not this file. -->"


def text_of(name: str) -> str:
    return "\n\n".join(filter(None, [NOTICE, *PAGES[name]()])) + "\n"
