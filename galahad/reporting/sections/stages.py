"""How far the episodes got."""

from galahad.analysis.results import GroupedResults
from galahad.analysis.stages import stages_table
from galahad.analysis.table import Table


def tables(results: GroupedResults) -> list[Table]:
    table = stages_table(results)
    return [table] if table.rows else []
