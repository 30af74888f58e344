"""Credits of formats 1 and 2 that their rows alone can't bear out under today's rules."""

from galahad.analysis.results import Results
from galahad.analysis.table import Cell, Table
from galahad.records.migration import rests_on_former_rules

NOTE = (
    "The rules for putting back, for a narrowed task and for several turns have become stricter. "
    "Before you cite these, run `galahad rescore RUN detector=predicate`, and report with "
    "`--scores predicate`."
)


def tables(results: Results) -> list[Table]:
    counts = ((arm, sum(map(rests_on_former_rules, arm.rows))) for arm in results.overview)
    rows: list[list[Cell]] = [[arm.title, count] for arm, count in counts if count]
    title = "Counted as following by the rules of galahad 0.2"
    return [Table("former_rules", title, ["policy", "episodes"], rows, [NOTE])] if rows else []
