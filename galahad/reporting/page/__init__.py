"""report.html: one page that needs no network.

`templates/` lays it out, `style/` dresses it, and `script/` lists and plays the episodes.
"""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

import galahad
from galahad.analysis import sentences
from galahad.analysis.clips import EpisodeKey
from galahad.analysis.groups import shared_flags
from galahad.analysis.phrasing import capitalised, count_of, whole_percent
from galahad.analysis.summary import Summary
from galahad.analysis.table import lines_of, printable
from galahad.records import words
from galahad.reporting import glossary
from galahad.reporting.page import links, saving
from galahad.reporting.page.data import embedded_clips, episode_data
from galahad.reporting.page.traces import deflated
from galahad.reporting.palette import looks_of
from galahad.reporting.paper.latex import BRACKETED_FLAGS

if TYPE_CHECKING:
    from galahad.reporting.plots import Plot

HERE = Path(__file__).parent
MAX_TABLE_ROWS = 300
STYLES = ("theme", "layout", "answer", "tables", "episodes", "player", "print")
SCRIPTS = (
    *("dom", "theme", "data", "terms", "traces", "address", "labels", "scene"),
    *("series", "player", "episode"),
    *("filters", "list", "downloads", "print", "start"),
)
"""They are joined into one module, so each may use what those before it define."""


def render_page(summary: Summary, plots: "Sequence[Plot]", folder: Path) -> str:
    """The page, as it is to be saved in `folder`."""
    results = summary.results
    clips = [(clip, source, clip.shows()) for clip, source in embedded_clips(results, folder)]
    clips_of: dict[EpisodeKey, list[int]] = defaultdict(list)
    for number, (_, _, shown) in enumerate(clips):
        for key in shown:
            clips_of[key].append(number)
    data, damage = episode_data(results, clips_of, folder)
    traces = data.pop("traces")
    filmed = {
        key: group
        for group in results.groups
        for entry in group.entries
        if (key := (entry.run.manifest.run_id, entry.plan.episode_id)) in clips_of
    }
    caveats = [caveat.removeprefix("Warning: ") for caveat in summary.caveats]
    script = _joined("script", SCRIPTS, "js")
    return _template().render(
        summary=summary,
        counts=results.counts,
        looks=looks_of(results),
        to_square=partial(links.to_square, results=results),
        plots=plots,
        clips=clips,
        filmed=filmed,
        caveats=[*caveats, *damage],
        stride=data["stride"],
        data=deflated(json.dumps(data, separators=(",", ":")).encode()),
        traces=" ".join(traces),
        style=_joined("style", STYLES, "css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        max_rows=MAX_TABLE_ROWS,
        version=galahad.__version__,
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {"glossary": glossary, "words": words, "links": links, "say": sentences}
    environment.globals |= {"saving": saving, "shared_flags": shared_flags}
    environment.filters |= {
        "lines": lines_of,
        "count_of": count_of,
        "capitalised": capitalised,
        "whole_percent": whole_percent,
        "split_at_flags": BRACKETED_FLAGS.split,
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    return environment.get_template("page.html")


def _joined(folder: str, names: Sequence[str], suffix: str) -> str:
    return "\n".join((HERE / folder / f"{name}.{suffix}").read_text("utf-8") for name in names)
