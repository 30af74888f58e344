"""What the installed LIBERO's model files declare, read without the simulator."""

import functools
import re
from collections import defaultdict
from pathlib import Path


@functools.cache
def model_files() -> dict[str, list[Path]]:
    """By file name, which for nearly all of LIBERO's objects and fixtures is the category."""
    from libero.libero import get_libero_path

    found = defaultdict(list)
    for folder, _, names in Path(get_libero_path("assets")).walk(follow_symlinks=True):
        for name in (each for each in names if each.endswith(".xml")):
            found[name.removesuffix(".xml")].append(folder / name)
    return dict(found)


@functools.cache
def sites_of(category: str) -> frozenset[str] | None:
    """The named places of a category's model. None if no file is named for it."""
    texts = [path.read_text(errors="replace") for path in model_files().get(category, [])]
    names = (re.findall(r'<site\b[^>]*?\bname\s*=\s*"([^"]+)"', text) for text in texts)
    return frozenset().union(*names) if texts else None
