"""Our plain success rate beside the one that was published for the checkpoint."""

from galahad.analysis.episodes import completed
from galahad.analysis.published import PublishedScore, published_scores
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Share, Table

ALWAYS = (
    "The interval is 95 %, clustered by scene. The seeds and the simulator's version are this "
    "run's own, so even an equal recipe gives other episodes."
)


def tables(results: GroupedResults) -> list[Table]:
    found = published_scores(results)
    if not found:
        return []
    rows: list[list[Cell]] = [
        [
            each.group.title,
            each.group.plan.suite,
            each.group.rate(completed),
            None if each.success is None else Share(each.success),
            "; ".join(each.differences) or "nothing",
        ]
        for each in found
    ]
    columns = ["policy", "suite", "succeeded", "published", "differs from the recipe"]
    notes = [ALWAYS, *dict.fromkeys(map(_source, found))]
    return [Table("published", "Beside the published score", columns, rows, notes, keys=2)]


def _source(score: PublishedScore) -> str:
    published = score.published
    parts = [
        f"{published.path}: from {published.source}.",
        None if score.success is not None else "It gives no score for this suite.",
        published.remark,
        None if published.tried else "galahad's authors have not run these weights.",
    ]
    return " ".join(filter(None, parts))
