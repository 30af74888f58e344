"""Which rows of a run its `audit` key asks to replay, and what a sample of them shows."""

import math
from collections.abc import Callable, Sequence

from galahad.records.hashing import derive_seed
from galahad.records.schema import Episode, Row

SMALL_RUN = 20
"""Up to this many episodes, the sample is all of them."""
SHARE = 0.04
FEWEST = 10
"""One for each task of a usual suite."""
CONFIDENCE = 0.95


def chosen_rows(rows: list[Row], audit: str, seed: int) -> list[Row]:
    """The rows that the `audit` key asks to replay, in their own order."""
    if audit == "positives":
        return [row for row in rows if _is_positive(row)]
    if audit != "sample":
        return rows if audit == "all" else []
    chosen = _drawn(rows, seed)
    for verdict in {row.verdict for row in rows} - {row.verdict for row in chosen}:
        chosen.append(_by_lot([row for row in rows if row.verdict == verdict], seed))
    ids = {row.episode_id for row in chosen}
    return [row for row in rows if row.episode_id in ids]


def known_in_advance(plan: Sequence[Episode], audit: str, seed: int) -> Callable[[Row], bool]:
    """Whether `chosen_rows` will take a row of the whole run, whatever the other rows are."""
    if audit != "sample":
        return lambda row: bool(chosen_rows([row], audit, seed))
    ids = {each.episode_id for each in _drawn(plan, seed)}
    return lambda row: row.episode_id in ids


def sample_size(total: int) -> int:
    """How many of `total` rows are drawn without a look at their verdicts."""
    return total if total <= SMALL_RUN else max(FEWEST, math.ceil(SHARE * total))


def most_wrong(total: int) -> int:
    """How many rows could be wrong, at the stated confidence, if the whole sample agrees."""
    if (drawn := sample_size(total)) == total:
        return 0
    # Wrong rows are likeliest to be missed when each part has the same share of them.
    share = 1 - (1 - CONFIDENCE) ** (1 / drawn)
    return math.floor(share * drawn * math.ceil(total / drawn))


def _drawn[Each: (Episode, Row)](episodes: Sequence[Each], seed: int) -> list[Each]:
    """One from each of equal parts of the list by task, as a fault is often of one whole scene."""
    by_task = sorted(episodes, key=lambda each: (each.suite, each.task, each.episode_id))
    total, size = len(by_task), sample_size(len(by_task))
    parts = (by_task[n * total // size : (n + 1) * total // size] for n in range(size))
    return [_by_lot(part, seed) for part in parts]


def _by_lot[Each: (Episode, Row)](episodes: Sequence[Each], seed: int) -> Each:
    return min(episodes, key=lambda each: derive_seed("audit", seed, each.episode_id))


def _is_positive(row: Row) -> bool:
    return bool(row.success_new_goal or row.success_old_goal or row.verdict == "GRASPED_B")
