"""Which of a recorded episode's turns had been made, or heard, by a step."""

from galahad.records.schema import Meta, Row, Turn


def turn_heard_at(meta: Meta, step: int) -> Turn | None:
    """The turn under whose sentence action `step` was chosen; None for the task's own."""
    if meta.sends != "new":
        return None
    timed = zip(meta.planned_turns, meta.turn_times, strict=True)
    heard = [turn for turn, time in timed if time.heard is not None and time.heard <= step]
    return heard[-1] if heard else None


def turn_steps(record: Meta | Row) -> list[int]:
    """The step of each turn that fired. A row of format 1 has no `turns`, and at most one."""
    times = record.turn_times if isinstance(record, Meta) else record.turns
    steps = [time.step for time in times] if times else [record.swap_step]
    return [step for step in steps if step is not None]
