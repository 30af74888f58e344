"""How far a run had got, and its rates so far, as its episodes ended."""

import math
from collections import Counter, deque
from collections.abc import Iterator

from galahad.analysis.episodes import Entry, completed
from galahad.analysis.flat import metric_prefixes
from galahad.analysis.results import GroupedResults
from galahad.records.rounds import rounds_of
from galahad.records.run import ATTEMPTS

MAX_POINTS = 200


def running_rates(results: GroupedResults) -> Iterator[dict[str, float]]:
    """For one run, at evenly spaced counts of ended episodes. Rates have their names as metrics.

    A rate is of the rounds that were whole by then. Later episodes add points, and change none.
    """
    (run,) = results.distinct_runs
    attempts = run.attempts() if (run.path / ATTEMPTS).is_file() else []
    order = {attempt.episode_id: number for number, attempt in enumerate(attempts)}
    ended = [
        (entry, prefix + ("COMPLETED_B" if group.has_new_goal else "SUCCESS"))
        for group, prefix in metric_prefixes(results.overview).items()
        for entry in group.entries
        if entry.row
    ]
    ended.sort(key=lambda each: order.get(each[0].plan.episode_id, 0))
    planned = results.counts.planned
    stride = math.ceil(planned / MAX_POINTS)
    scored, reached = Counter[str](), Counter[str]()
    rounds = deque(rounds_of(run.manifest.plan))
    waiting: dict[str, tuple[Entry, str]] = {}
    for count, (entry, name) in enumerate(ended, start=1):
        waiting[entry.plan.episode_id] = entry, name
        while rounds and all(each.episode_id in waiting for each in reversed(rounds[0])):
            for rated, metric in (waiting.pop(each.episode_id) for each in rounds.popleft()):
                if row := rated.rated:
                    scored[metric] += 1
                    reached[metric] += completed(row)
        if count % stride == 0 or count == planned:
            counts = {
                "episodes": count,
                "done": count / planned,
                "left_out": count - len(waiting) - scored.total(),
            }
            yield counts | {name: reached[name] / n for name, n in scored.items()}
