"""Each switch beside the episode in which the policy was given the new instruction at step 0."""

from galahad.analysis.comparisons import Comparison
from galahad.analysis.episodes import Entry
from galahad.analysis.groups import Curve, EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.tasks.goals import command_of

_WHEN = frozenset({"swap", "swap.step", "swap.queue"})
"""The factors that say when an instruction takes over, which at step 0 is at once."""


def from_start_group(curve: Curve, results: GroupedResults) -> EpisodeGroup | None:
    """Of its policy's groups at step 0, the one that has most of the curve's cells."""
    plan = curve.plan
    if plan.sends != "new" or plan.earlier_turns or command_of(plan.new_goal):
        return None
    # A name that the user gave may be all that tells two checkpoints apart.
    found = [
        group
        for group in results.groups
        if (group.step, group.plan.sends) == (0, "new")
        and _given_name(group) == _given_name(curve)
        and curve.groups[0].differences(group).keys() <= _WHEN
    ]
    cells = {entry.plan.cell for entry in curve.entries} if found else set()

    def worth(group: EpisodeGroup) -> tuple[int, bool]:
        return len(cells & {entry.plan.cell for entry in group.entries}), group in curve.groups

    return max(found, key=worth, default=None)


def _given_name(group: EpisodeGroup) -> str:
    return group.name.replace(f"/{group.plan.schedule}", "", 1)


def with_start(curve: Curve, start: EpisodeGroup) -> list[tuple[Entry, Entry | None]]:
    """Each of the curve's episodes after step 0, with its from-start episode if one was planned."""
    pairs: list[tuple[Entry, Entry | None]] = []
    for group in curve.groups:
        if group.step != 0:
            partners = {id(ours): theirs for ours, theirs in Comparison(group, start).matched}
            pairs += [(entry, partners.get(id(entry))) for entry in group.entries]
    return pairs
