"""Addresses within the page. script/address.js reads them, and filters.js has the names."""

from typing import TYPE_CHECKING
from urllib.parse import urlencode

from galahad.analysis.clips import EpisodeKey
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.tasks.goals import goal_words

if TYPE_CHECKING:
    from galahad.reporting.heatmap import HeatmapCell


def to_episodes(**choices: object) -> str:
    return "#episodes?" + urlencode({k: v for k, v in choices.items() if v is not None})


def to_group(group: EpisodeGroup, outcome: str | None = None) -> str:
    """`outcome` is an outcome's words, or its kind."""
    return to_episodes(policy=group.policy_name, condition=group.condition_name, outcome=outcome)


def to_episode(key: EpisodeKey) -> str:
    return to_episodes(open="/".join(key))


def to_square(square: "HeatmapCell", results: GroupedResults) -> str:
    """The ceiling's group may be one step of a curve, under whose name the list has it."""
    whole = next((curve for curve in results.folded if square.group in curve.groups), square.group)
    return to_episodes(
        policy=whole.policy_name,
        condition=whole.condition_name,
        step=None if whole is square.group else square.group.step,
        task=square.task,
        goal=goal_words(square.goal),
    )
