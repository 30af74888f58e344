"""Rounds: the order in which a plan is played, so that any first part of it covers every task."""

from collections import defaultdict
from collections.abc import Container, Sequence

from galahad.records.schema import Episode

PLUS_ROUND = 50


def rounds_of(plan: Sequence[Episode]) -> list[list[Episode]]:
    """Round r has every episode of each task's r-th scene, in the plan's order.

    A task's scenes count in the order in which the plan first names them. One with fewer scenes
    than the others is not in the last rounds. LIBERO-Plus is planned in a stratified order, so its
    rounds are runs of `PLUS_ROUND` scenes.
    """
    rounds: dict[int, list[Episode]] = defaultdict(list)
    scenes: dict[object, dict[object, int]] = defaultdict(dict)
    for episode in plan:
        if episode.is_plus:
            own = scenes[None]
            rounds[own.setdefault(episode.scene, len(own)) // PLUS_ROUND].append(episode)
        else:
            own = scenes[episode.suite, episode.task]
            rounds[own.setdefault(episode.trial, len(own))].append(episode)
    return list(rounds.values())


def whole_rounds(rounds: Sequence[Sequence[Episode]], ended: Container[str]) -> int:
    """How many rounds come before the first that has an episode whose id is not in `ended`."""
    is_whole = [all(each.episode_id in ended for each in episodes) for episodes in rounds]
    return [*is_whole, False].index(False)
