"""Why switches failed."""

from galahad.analysis import causes
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Table


def tables(results: GroupedResults) -> list[Table]:
    makers = (
        *(causes.after_a_switch, causes.by_hand, causes.by_nearness, causes.by_change),
        *(causes.by_training, causes.by_tag, causes.by_turn),
        *(causes.releases, causes.stops, causes.gave_up),
    )
    return [table for make in makers if (table := make(results)).rows]
