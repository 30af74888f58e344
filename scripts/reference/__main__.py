from pathlib import Path

from scripts.reference import PAGES, text_of

for name in PAGES:
    (Path(__file__).parents[2] / "docs" / name).write_text(text_of(name))
