"""Each switch beside the episode in which the policy was given the new instruction at step 0."""

from galahad.analysis.arms import Arm, Entry
from galahad.analysis.curves import Curve
from galahad.analysis.pairing import Comparison
from galahad.analysis.results import Results
from galahad.tasks.goals import command_of

_WHEN = frozenset({"swap", "swap.step", "swap.queue"})
"""The factors that say when an instruction takes over, which at step 0 is at once."""


def from_start_arm(curve: Curve, results: Results) -> Arm | None:
    """Of its policy's arms at step 0, the one that has most of the curve's cells."""
    plan = curve.plan
    if plan.sends != "new" or plan.earlier_turns or command_of(plan.new_goal):
        return None
    # A name that the user gave may be all that tells two checkpoints apart.
    found = [
        arm
        for arm in results.arms
        if (arm.step, arm.plan.sends) == (0, "new")
        and _given_name(arm) == _given_name(curve)
        and curve.arms[0].differences(arm).keys() <= _WHEN
    ]
    cells = {entry.plan.cell for entry in curve.entries} if found else set()

    def worth(arm: Arm) -> tuple[int, bool]:
        return len(cells & {entry.plan.cell for entry in arm.entries}), arm in curve.arms

    return max(found, key=worth, default=None)


def _given_name(arm: Arm) -> str:
    return arm.name.replace(f"/{arm.plan.schedule}", "", 1)


def with_start(curve: Curve, start: Arm) -> list[tuple[Entry, Entry | None]]:
    """Each of the curve's episodes after step 0, with its from-start episode if one was planned."""
    pairs: list[tuple[Entry, Entry | None]] = []
    for arm in curve.arms:
        if arm.step != 0:
            partners = {id(ours): theirs for ours, theirs in Comparison(arm, start).matched}
            pairs += [(entry, partners.get(id(entry))) for entry in arm.entries]
    return pairs
