"""Every planned episode as one flat row, for CSV, data frames and W&B."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from galahad.analysis.episodes import audit_word, why_left_out
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Table
from galahad.records.schema import Identity, Row
from galahad.tasks.goals import format_goal

if TYPE_CHECKING:
    import pandas

_ADDED = ("label", "flags", "run_id", "rated", "left_out", "audit", "drift")
_PLANNED = frozenset(Identity.model_fields)


def episode_records(results: GroupedResults) -> Iterator[dict[str, Any]]:
    """A row's own fields with `_ADDED`. A missing episode has its identity and that status."""
    for group in results.groups:
        flags = ", ".join(group.flags)
        for entry in group.entries:
            plan = entry.plan
            known = entry.row or {name: value for name, value in plan if name in _PLANNED}
            turns = entry.row.turns if entry.row else None
            yield dict(known) | {
                "turns": None if turns is None else [t.model_dump(mode="json") for t in turns],
                "old_goal": format_goal(plan.old_goal),
                "new_goal": format_goal(plan.new_goal) if plan.new_goal else None,
                "status": entry.status,
                "label": group.label,
                "flags": flags,
                "run_id": entry.run.manifest.run_id,
                "rated": entry.rated is not None,
                "left_out": why_left_out(entry.row),
                "audit": audit_word(entry),
                "drift": entry.audit.drift if entry.audit else None,
            }


def _grid(results: GroupedResults) -> tuple[list[str], list[list[Any]]]:
    records = list(episode_records(results))
    reported = (name for record in records for name in record)
    columns = list(dict.fromkeys(["episode_id", *_ADDED, *Row.model_fields, *reported]))
    return columns, [[record.get(name) for name in columns] for record in records]


def episodes_table(results: GroupedResults) -> Table:
    """With `turns` and `tags` as JSON, since a cell holds one plain value."""

    def plain(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

    columns, rows = _grid(results)
    return Table("episodes", "Episodes", columns, [[*map(plain, row)] for row in rows], detail=True)


def episodes_frame(results: GroupedResults) -> "pandas.DataFrame":
    """One row for each planned episode. `turns` holds lists and `tags` dicts."""
    import pandas

    columns, rows = _grid(results)
    frame = pandas.DataFrame(rows, columns=columns)
    # Nullable booleans, so that a mean leaves out a null `rerouted`.
    is_boolean = frame.apply(pandas.api.types.infer_dtype) == "boolean"
    return frame.astype(dict.fromkeys(frame.columns[is_boolean], "boolean"))
