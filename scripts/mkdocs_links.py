"""A hook of MkDocs. The docs link to source files, which a checkout has and the site doesn't."""

import logging
import re
from pathlib import Path
from typing import Any

LINK_OUT_OF_DOCS = re.compile(r"\[([^]]+)\]\(\.\./([^)#]+)[^)]*\)")
ROOT = Path(__file__).parent.parent


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    def as_path(link: re.Match[str]) -> str:
        text, path = link.groups()
        if not (ROOT / path).exists():  # A warning fails the strict build.
            logging.getLogger("mkdocs.hooks").warning(f"{page.file.src_uri}: there is no {path}.")
        return f"`{path}`" if path.endswith(text.strip("`")) else f"{text} (`{path}`)"

    return LINK_OUT_OF_DOCS.sub(as_path, markdown)
