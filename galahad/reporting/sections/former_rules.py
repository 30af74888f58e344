"""Credits that must be scored again before they are cited."""

from galahad.analysis.results import Results
from galahad.analysis.table import Cell, Table
from galahad.records.migration import RESCORING_ADVICE, RESCORING_TITLE, needs_rescoring


def tables(results: Results) -> list[Table]:
    counts = ((arm, sum(map(needs_rescoring, arm.rows))) for arm in results.overview)
    rows: list[list[Cell]] = [[arm.title, count] for arm, count in counts if count]
    table = Table("former_rules", RESCORING_TITLE, ["policy", "episodes"], rows, [RESCORING_ADVICE])
    return [table] if rows else []
