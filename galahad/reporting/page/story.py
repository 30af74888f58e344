"""What happened in one episode, in a few sentences."""

from collections.abc import Iterator

from galahad.analysis.by_outcome import deed_of
from galahad.analysis.episodes import Entry, failure_of
from galahad.analysis.groups import GroupKind
from galahad.analysis.phrasing import capitalised, count_of
from galahad.analysis.remarks import REQUEST_KINDS
from galahad.analysis.replays import n_actions, steps_to_goal
from galahad.analysis.stages import stall_in
from galahad.records.schema import Row
from galahad.records.words import ENDINGS, HANDS, LEFT_OUT, RELEASES, body_label, reason_words


def turn_times(entry: Entry) -> list[int | None]:
    """The step of each planned turn; None for one that never came."""
    row, count = entry.row, len(entry.plan.planned_turns)
    if row and row.turns:
        return [turn.step for turn in row.turns]
    return [row.swap_step if row and count == 1 else None] * count


def story_of(entry: Entry, kind: GroupKind) -> str:
    plan, row = entry.plan, entry.row
    if row is None:
        return LEFT_OUT["missing"].definition
    if row.status == "error":
        return f"The episode broke down, so it is in no rate. The error was: {row.error}"
    if row.reported_success is not None:
        return " ".join([*_imported(entry, row), *_audit(entry)])
    never_heard = plan.sends == "new" and turn_times(entry)[:1] == [0]
    opening = "The scene's own task is" if never_heard else "The policy was told"
    sentences = [f"{opening} “{plan.instruction_A}”.", *_turns(entry, row)]
    if plan.trained is False and plan.sends == "new":
        sentences.append(f"That request is {REQUEST_KINDS[False]}.")
    if reason := entry.left_out:
        sentences += [LEFT_OUT[reason].definition, "So it is in no rate."]
    else:
        sentences += [f"It {deed_of(entry, kind)}.", *_evidence(entry, row)]
    own_reason = f"the policy ended it, saying “{reason_words(row.end_reason)}”"
    ending = ENDINGS.get(row.end_reason, own_reason)
    sentences.append(f"The episode ended after {count_of(row.n_steps or 0, 'step')}: {ending}.")
    return " ".join([*sentences, *_audit(entry)])


def _audit(entry: Entry) -> Iterator[str]:
    if entry.audit and not entry.audit.agrees:
        yield f"The audit disagrees: {' '.join(entry.audit.disagreements)}"


def _imported(entry: Entry, row: Row) -> Iterator[str]:
    yield f"This episode was imported. Its task is “{entry.plan.instruction_A}”."
    yield f"Those who ran it report a {'success' if row.reported_success else 'failure'}."
    if row.has_trace:
        steps = steps_to_goal(row)
        ending = f"met the goal after {count_of(steps, 'step')}" if steps else "never met the goal"
        yield f"Our replay of its {count_of(n_actions(row), 'action')} {ending}."
        yield from _wrong_object(row)
        if stall := stall_in(row):
            yield f"{capitalised(stall)}."


def _wrong_object(row: Row) -> Iterator[str]:
    if row.other_object:
        yield f"No instruction named the {body_label(row.other_object)}, which it picked up."


def _turns(entry: Entry, row: Row) -> Iterator[str]:
    plan = entry.plan
    if plan.sends == "nothing" and plan.planned_turns:
        yield "As a control, it was told nothing more."
        return
    for turn, step in zip(plan.planned_turns, turn_times(entry), strict=True):
        if step is None:
            continue
        if plan.sends == "same":
            yield f"At step {step}, as a control, it was told the same again."
        elif step == 0:
            yield f"From the start, the policy was told “{turn.instruction}” instead."
        elif step == row.swap_step and row.hand_at_swap:
            doing = HANDS[row.hand_at_swap]
            yield f"At step {step}, while {doing}, it was told “{turn.instruction}”."
        else:
            yield f"At step {step} it was told “{turn.instruction}”."


def _evidence(entry: Entry, row: Row) -> Iterator[str]:
    """What tells a near miss from a plain refusal."""
    if row.released_A in ("dropped", "put_down"):
        yield f"It {RELEASES[row.released_A]} what it had been holding."
    yield from _wrong_object(row)
    if not failure_of(entry):
        return
    stall = stall_in(row)
    if stall and (not row.new_goal or row.swap_step is None):
        yield f"{capitalised(stall)}."
    elif stall and (row.stage_reached not in ("still", "moved") or row.min_dB_post is None):
        yield f"As for the new goal, {stall}."
    elif row.B and row.min_dB_post is not None:
        gap = f"{100 * row.min_dB_post:.1f} cm"
        yield f"Its hand came no nearer to the {body_label(row.B)} than {gap}."
    if row.new_goal and row.t_old_goal is not None:
        # The goal holds in the state after that action, which is where the player marks it.
        yield f"The first goal held at step {row.t_old_goal + 1}."
