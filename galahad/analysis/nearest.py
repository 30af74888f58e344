"""Credit that turning to the nearest object, whatever was said, would have earned too."""

from collections.abc import Iterator

from galahad.analysis.episodes import completed
from galahad.analysis.groups import EpisodeGroup


def nearest_remarks(group: EpisodeGroup) -> Iterator[str]:
    """What belongs under the group's rate, if some of its successes may be such luck."""
    lucky = sum(completed(row) for row in group.rows if row.new_object_nearest)
    if not lucky or group.is_control:
        return
    others = [completed(row) for row in group.rows if not row.new_object_nearest]
    said = f"in {lucky} of these the new object was the nearest one"
    yield (
        f"{said}; where it wasn't, {sum(others)} of {len(others)}"
        if others
        else f"{said}; swap.control=true tells following from luck"
    )
