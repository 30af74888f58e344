"""Read the code in the README and the docs as a user would paste it."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
SHELLS = ("bash", "sh", "console")
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
HEREDOC = re.compile(r"^cat > (\S+) <<'?(\w+)'?\n(.*?)^\2$", re.M | re.S)
ECHO = re.compile(r"^echo '([^']*)' > (\S+)$", re.M)
NAMED_FILE = re.compile(r"# ([\w/]+\.(?:py|yaml))\n")


@dataclass(frozen=True)
class Command:
    words: list[str]
    """Those after the program's name."""
    is_whole: bool
    """False in a sentence, which may name a tool and a flag without their arguments."""


class Page:
    def __init__(self, text):
        self.text = text

    def blocks(self, *languages):
        found = FENCE.findall(self.text)
        return [re.sub(f"(?m)^{pad}", "", code) for pad, kind, code in found if kind in languages]

    def files(self):
        """What the reader is told to save: by the shell, or in a block that begins with a path."""
        shell = "".join(self.blocks(*SHELLS))
        blocks = self.blocks("python", "yaml")
        return (
            {name[1]: code for code in blocks if (name := NAMED_FILE.match(code))}
            | {path: code for path, _, code in HEREDOC.findall(shell)}
            | {path: f"{line}\n" for line, path in ECHO.findall(shell)}
        )

    def python(self):
        saved = [code for path, code in self.files().items() if path.endswith(".py")]
        return {*self.blocks("python"), *saved}

    def commands(self, program):
        shell = HEREDOC.sub("", "".join(self.blocks(*SHELLS))).replace("\\\n", " ")
        spans = re.findall(r"`([^`]+)`", FENCE.sub("", self.text))
        start = re.compile(rf"(?:^|\$ |&& |\|\| |; )\s*(?:[A-Z_]+=\S+ )*(?:\S*/)?{program}\s")
        for lines, is_whole in ((shell.splitlines(), True), (spans, False)):
            for line in lines:
                for found in start.finditer(line):
                    yield Command(_words(line[found.end() :]), is_whole)


def _words(line):
    """Up to the next command, and less the optional parts of a synopsis, such as [NAME ...]."""
    words = shlex.split(re.sub(r"(?:^|\s)\[[^]]*\]", " ", line), comments=True)
    ends = [n for n, word in enumerate(words) if word in ("|", "||", "&", "&&", ">", ";")]
    return [word for word in words[: min(ends, default=None)] if word not in ("...", "OVERRIDES")]
