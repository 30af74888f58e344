"""Credits that must be scored again before they are cited."""

from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Table
from galahad.records.migration import RESCORING_ADVICE, RESCORING_TITLE, needs_rescoring


def tables(results: GroupedResults) -> list[Table]:
    counts = ((group, sum(map(needs_rescoring, group.rows))) for group in results.overview)
    rows: list[list[Cell]] = [[group.title, count] for group, count in counts if count]
    table = Table("former_rules", RESCORING_TITLE, ["policy", "episodes"], rows, [RESCORING_ADVICE])
    return [table] if rows else []
