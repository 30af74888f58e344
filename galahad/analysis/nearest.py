"""Credit that turning to the nearest object, whatever was said, would have earned too."""

from collections.abc import Iterator

from galahad.analysis.arms import Arm, completed


def nearest_remarks(arm: Arm) -> Iterator[str]:
    """What belongs under the arm's rate, if some of its successes may be such luck."""
    lucky = sum(completed(row) for row in arm.rows if row.new_object_nearest)
    if not lucky or arm.is_control:
        return
    others = [completed(row) for row in arm.rows if not row.new_object_nearest]
    said = f"in {lucky} of these the new object was the nearest one"
    yield (
        f"{said}; where it wasn't, {sum(others)} of {len(others)}"
        if others
        else f"{said}; swap.control=true tells following from luck"
    )
