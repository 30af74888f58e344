"""Which rows of a run its `audit` key asks to replay, and what a sample of them shows."""

import math
from collections.abc import Callable, Sequence

from galahad.records.hashing import derive_seed
from galahad.records.schema import Episode, Row

SHARE = 0.04
FEWEST = 20
OF_EACH_VERDICT = 2
CONFIDENCE = 0.95


def chosen_rows(rows: list[Row], audit: str, seed: int) -> list[Row]:
    """The rows that the `audit` key asks to replay, in their own order."""
    if audit == "positives":
        return [row for row in rows if _is_positive(row)]
    if audit != "sample":
        return rows if audit == "all" else []
    by_lot = _by_lot(rows, seed)
    chosen = by_lot[: sample_size(len(rows))]
    for verdict in {row.verdict for row in rows}:
        chosen += [row for row in by_lot if row.verdict == verdict][:OF_EACH_VERDICT]
    ids = {row.episode_id for row in chosen}
    return [row for row in rows if row.episode_id in ids]


def known_in_advance(plan: Sequence[Episode], audit: str, seed: int) -> Callable[[Row], bool]:
    """Whether `chosen_rows` will take a row of the whole run, whatever the other rows are."""
    if audit != "sample":
        return lambda row: bool(chosen_rows([row], audit, seed))
    ids = {each.episode_id for each in _by_lot(plan, seed)[: sample_size(len(plan))]}
    return lambda row: row.episode_id in ids


def sample_size(total: int) -> int:
    """How many of `total` rows are drawn without a look at their verdicts."""
    return min(total, max(FEWEST, math.ceil(SHARE * total)))


def most_wrong(total: int) -> int:
    """How many rows could be wrong, at the stated confidence, if the whole sample agrees."""
    drawn, chance_of_missing_all = sample_size(total), 1.0
    for wrong in range(total - drawn):
        chance_of_missing_all *= (total - drawn - wrong) / (total - wrong)
        if chance_of_missing_all < 1 - CONFIDENCE:
            return wrong
    return total - drawn


def _by_lot[Each: (Episode, Row)](episodes: Sequence[Each], seed: int) -> list[Each]:
    return sorted(episodes, key=lambda each: derive_seed("audit", seed, each.episode_id))


def _is_positive(row: Row) -> bool:
    return bool(row.success_new_goal or row.success_old_goal or row.verdict == "GRASPED_B")
