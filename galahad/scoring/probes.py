"""The grounding battery's scores. Each is None where its question does not arise."""

from galahad.records.episode import Trace
from galahad.records.schema import Episode
from galahad.scoring.metrics import lateral_distance


def named_object(episode: Episode, swap_step: int | None) -> str | None:
    """The object that the instruction asks for, if it asks for the same one all through."""
    if episode.new_goal is None:
        return episode.A
    from_start = episode.sends == "new" and swap_step == 0
    return episode.B if from_start and not episode.earlier_turns else None


def reached(episode: Episode, trace: Trace) -> bool | None:
    """Whether the hand came nearer to A than to any movable object that the goal leaves out."""
    movable = trace.body_names[trace.body_movable].tolist()
    distractors = [name for name in movable if name not in episode.owners.values()]
    if episode.new_goal is not None or episode.A is None or not distractors:
        return None
    nearest_distractor = min(_least_distance(trace, name) for name in distractors)
    return _least_distance(trace, episode.A) < nearest_distractor


def obeyed_name(episode: Episode, swap_step: int | None, trace: Trace, near: float) -> bool | None:
    """Whether the hand came within `near` of a decoy named from step 0, and nearer than to A."""
    named = named_object(episode, swap_step)
    if named is None or episode.A in (None, named):
        return None
    assert episode.A is not None
    return _least_distance(trace, named) < min(near, _least_distance(trace, episode.A))


def _least_distance(trace: Trace, name: str) -> float:
    """Lateral, over all rows."""
    return float(lateral_distance(trace.eef, trace.path_of(name)).min())
