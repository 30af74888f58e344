"""The words of a clip. All of them come from the record."""

from galahad.analysis.episodes import (
    completed,
    ended_untold,
    has_verdict,
    switch_failure,
    why_left_out,
)
from galahad.analysis.phrasing import count_of
from galahad.analysis.replays import agrees
from galahad.analysis.sentences import interval_words
from galahad.analysis.stats import NOT_SWAPPED
from galahad.analysis.table import left_out_text
from galahad.records.schema import Meta, Row, turn_steps
from galahad.records.words import FAILURES, body_label, outcome_words
from galahad.tasks.goals import command_of
from galahad.video.selection import ClipEpisode, Selection

MAX_STEPS_NAMED = 3
EVENTS = {
    "new": ("switch", "switches"),
    "same": ("said again", "repeats"),
    "nothing": ("no switch", "skipped switches"),
}
"""What a tick marks, and what several do, by what the schedule sends."""
AUDIT_STATES = {True: "audit agrees", False: "AUDIT DISAGREES", None: "not audited"}


def changes(meta: Meta) -> list[int]:
    """The steps from which another instruction was in force."""
    return turn_steps(meta) if meta.sends == "new" else []


def banner(episode: ClipEpisode, step: int) -> tuple[str, str, int]:
    """A heading, the instruction in force at `step`, and its turn's number, or 0 for the first."""
    row, sends = episode.row, episode.arm.plan.sends
    fired = [each for each in turn_steps(row) if each <= step]
    if episode.arm.is_imported:
        return "TASK OF AN IMPORTED EPISODE", row.instruction_A, 0
    if not fired:
        return "FIRST INSTRUCTION" if row.new_goal else "INSTRUCTION", row.instruction_A, 0
    if sends == "nothing":
        return "FIRST INSTRUCTION, NEVER CHANGED", row.instruction_A, 0
    if sends == "same":
        return f"FIRST INSTRUCTION, SENT AGAIN AT STEP {fired[-1]}", row.instruction_A, 0
    heard, sentence, kind = row.swap_step_effective, row.instruction_B, "NEW INSTRUCTION"
    if row.turns:
        turn = row.turns[len(fired) - 1]
        heard, sentence = turn.heard, turn.instruction
        kind = "COMMAND" if command_of(turn.goal) else kind
        kind += f" {len(fired)} OF {len(row.turns)}," if len(row.turns) > 1 else ""
    heading = f"{kind} FROM STEP {fired[-1]}"
    if heard not in (None, fired[-1]):
        wait = "ITS FIRST REPLY RUNS AT" if episode.arm.plan.latency else "QUEUED ACTIONS RUN UNTIL"
        heading += f"; {wait} STEP {heard}"
    return heading, sentence or "", len(fired)


def tick(meta: Meta) -> str:
    steps, (event, events) = turn_steps(meta), EVENTS[meta.sends]
    if len(steps) > MAX_STEPS_NAMED:
        return f"{len(steps)} {events} from {steps[0]}"
    return f"{events if len(steps) > 1 else event} at {', '.join(map(str, steps))}"


def ring(role: str, body: str) -> str:
    """Such as "new: orange juice" for orange_juice_1."""
    return f"{role}: {body_label(body)}"


def subtitle(episode: ClipEpisode) -> str:
    flags = [flag for flag in episode.arm.flags if flag != "audit disagrees"]
    flags = ["geometric detector, known to be wrong" if f == "geometric" else f for f in flags]
    if changed := episode.run.meta(episode.row.episode_id).perturbation:
        level = "" if changed.level is None else f", level {changed.level}"
        flags.append(f"perturbed: {changed.kind}{level}")
    if latency := episode.run.meta(episode.row.episode_id).latency:
        flags.append(latency.words)
    return " · ".join([*flags, AUDIT_STATES[episode.audit_agrees]])


def ending(row: Row, told: bool = True) -> str:
    """A control is not `told` the new instruction."""
    if row.reported_success is not None:  # The picture is of our replay.
        reported = "success" if row.reported_success else "failure"
        return f"{reported} as reported" if agrees(row) else f"replay differs: reported {reported}"
    if ended_untold(row):
        return FAILURES["untold"].words
    if (reason := why_left_out(row)) in NOT_SWAPPED:
        return f"no test: {NOT_SWAPPED[reason]}"
    if row.other_object and row.verdict in ("NEITHER", "FAILURE") and not command_of(row.new_goal):
        return f"{FAILURES['other_object'].words}: {body_label(row.other_object)}"
    if row.verdict == "NEITHER":
        return FAILURES[switch_failure(row) if told else "NEITHER"].words
    if row.verdict == "KEPT_A" and len(row.turns or ()) > 1:
        return "kept to an earlier instruction"
    return outcome_words(str(row.verdict), row.new_goal, told=told)


def base_rates(episode: ClipEpisode) -> tuple[str, str]:
    """A heading, then how often the arm completes and how often it ends as this episode did."""
    arm, row = episode.arm, episode.row
    verdicts = ["COMPLETED_B" if arm.has_new_goal else "SUCCESS", str(row.verdict)]
    parts = []
    for verdict in dict.fromkeys(each for each in verdicts if each != "NOT_SWAPPED"):
        rate = arm.rate(has_verdict(verdict))
        spread = f" ({interval_words(rate)})" if rate.n else ""
        words = outcome_words(verdict, row.new_goal, told=not arm.is_control)
        parts.append(f"{words} {rate.k}/{rate.n}{spread}")
    if left_out := left_out_text(arm.rate(completed)):
        parts.insert(1, left_out)  # Beside completion, which its "if those all failed" is of.
    scenes = count_of(arm.counts.scenes, "scene")
    return f"Rates under this condition, over {scenes}, with 95% intervals:", " · ".join(parts)


def caption(selection: Selection) -> str:
    row = selection.episodes[0].row
    suites = dict.fromkeys(episode.row.suite for episode in selection.episodes)
    scene = f"{' and '.join(suites)}, trial {row.trial}"
    if len(suites) > 1:
        scene += ", each with its own initial state"
    elif row.separation is not None:
        scene += f", objects {row.separation:.3f} m apart"
    text = f"{selection.reason} Replay of {scene}."
    plans = [episode.arm.plan for episode in selection.episodes]
    if len({(plan.settle_steps, plan.settle_action) for plan in plans}) > 1:
        text += " The two runs settle differently, so their first frames differ."
    return text


def user_texts(selection: Selection) -> list[str]:
    """What may be in any script."""
    episodes = selection.episodes
    texts = (
        (episode.arm.plain_label, episode.row.instruction_A, episode.row.instruction_B)
        for episode in episodes
    )
    earlier = (turn.instruction for episode in episodes for turn in (episode.row.turns or ())[:-1])
    return [text for each in (*texts, earlier) for text in each if text]
