"""report.html: one page that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

import galahad
from galahad.analysis.arms import completed
from galahad.analysis.caveats import FLAG_MEANINGS
from galahad.analysis.table import left_out_text, lines_of, printable
from galahad.reporting.page.data import clip_sources, episode_data

if TYPE_CHECKING:
    from galahad.reporting.plots import Plot
    from galahad.reporting.report import Report

HERE = Path(__file__).parent
MAX_TABLE_ROWS = 300


def render_page(report: "Report", plots: "Sequence[Plot]", folder: Path) -> str:
    """The page, as it is to be saved in `folder`."""
    results = report.results
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "lines": lines_of,
        "left_out": left_out_text,
        "printable": printable,
        "unflagged": _unflagged,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = (HERE / "page.js").read_text(encoding="utf-8")
    own_clips, other_clips = clip_sources(results, folder)
    data, damage = episode_data(results, own_clips)
    drawn = [(plot, base64.b64encode(plot.render("svg")).decode()) for plot in plots]
    return environment.get_template("page.html").render(
        report=report,
        counts=results.counts,
        bars=[(arm, arm.rate(completed, clustered=True)) for arm in results.overview],
        tables=[table.head(MAX_TABLE_ROWS).explained() for table in report.tables],
        heatmaps=[(plot, svg) for plot, svg in drawn if plot.leads],
        plots=[(plot, svg) for plot, svg in drawn if not plot.leads],
        clips=other_clips,
        caveats=[*report.caveats, *damage],
        data=data,
        style=(HERE / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=galahad.__version__,
    )


def _unflagged(text: str) -> tuple[str, list[str]]:
    """An arm's title as its label and its flags. Any other text is left whole."""
    label, _, tail = text.rpartition(" [")
    flags = tail.removesuffix("]").split(", ")
    is_title = label and tail.endswith("]") and set(flags) <= {*FLAG_MEANINGS, "caveat"}
    return (label, flags) if is_title else (text, [])
