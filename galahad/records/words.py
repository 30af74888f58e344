"""The plain words for stored codes, and what they mean.

They stand beside the records so that every layer says the same. `reporting/glossary.py` adds ideas.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from galahad.records.schema import Stage
from galahad.tasks.goals import Goal, command_of, moves_of


@dataclass(frozen=True)
class Term:
    """The words for one stored code, and a sentence that defines them."""

    words: str
    """In lower case, to stand within a sentence."""
    definition: str


def _terms(*rows: tuple[str, str, str]) -> dict[str, Term]:
    return {code: Term(words, definition) for code, words, definition in rows}


# fmt: off
VERDICTS = _terms(
    ("COMPLETED_B", "followed the new instruction", "It reached the last instruction's goal, or "
        "carried out the command."),
    ("GRASPED_B", "picked up the new object but didn't finish", "It did not reach the new goal."),
    ("KEPT_A", "kept to the first instruction", "After the switch it went to the first object, "
        "held it, or finished the first task."),
    ("NEITHER", "did neither task after the switch", "It neither followed the new instruction nor "
        "kept to the first."),
    ("NOT_SWAPPED", "no test of the switch", "The episode can't show whether the policy follows, "
        "so it is left out."),
    ("SUCCESS", "completed the task", "With no switch, it reached the task's goal."),
    ("FAILURE", "did not complete the task", "With no switch, it missed the task's goal."),
)

CONTROL_VERDICTS = VERDICTS | _terms(
    ("COMPLETED_B", "reached the new goal unasked", "It reached the new goal, which it was never "
        "told."),
    ("GRASPED_B", "picked up the new object unasked", "It was never told to."),
)

DEEDS = {"switch": VERDICTS["COMPLETED_B"], "task": VERDICTS["SUCCESS"]} | _terms(
    ("turns", "followed the last instruction", "It reached the goal of the last of several "
        "switches."),
    ("stop", "stopped when told", "Its hand came to rest in time and stayed so, and it dropped "
        "nothing."),
    ("put_back", "put the object back", "It set the object down, upright, where that had stood "
        "at the start."),
    ("task_control", "completed the task anyway", "It reached the goal although it could not see, "
        "read or act."),
    ("reworded", "did it unasked", "It did what the real switch asks for, although it was only "
        "told to carry on, in other words."),
) | {"control": CONTROL_VERDICTS["COMPLETED_B"]}
"""What a rate counts, by the `kind` of its line in the answer."""

FAILURES = {code: VERDICTS[code] for code in ("GRASPED_B", "KEPT_A", "NEITHER")} | _terms(
    ("other_object", "picked up a wrong object", "No instruction named that object."),
    ("first_done", "finished the first task, but not the new one", "Otherwise it did neither "
        "task after the switch."),
    ("stop/KEPT_A", "went on with the task", 'After "stop" it took the object or finished.'),
    ("stop/NEITHER", "didn't stop in time, or dropped the object", 'It had been told "stop".'),
    ("put_back/KEPT_A", "kept the object or went on with the task", "It was to put it back."),
    ("put_back/NEITHER", "dropped the object, or left it elsewhere or askew", "It was to put it "
        "back."),
    ("cancelled_first", "finished the cancelled task before the new one", "That is not following."),
    ("unusable_output", "gave an action that can't be run", "It held NaN, for example."),
    ("ended_first", "ended the episode before the switch", "Its task was unfinished."),
    ("untold", "ended at the first goal, too soon for the detector", "That goal could not be "
        "confirmed."),
    ("max_steps", "ran out of steps", "Its step budget was spent."),
    ("false_claim", "wrongly claimed to be done", "The goal did not hold."),
    ("gave_up", "gave up", "It said that the task was incomplete."),
    ("finished", "ended the episode early", "It made no claim."),
    ("reported_failure", "failed, as reported", "Those who ran the imported episode say so."),
    ("not_detected", "met the goal, but not by this detector", "Only LIBERO's own test held."),
)
"""By the keys that `analysis.episodes.failure_of` gives."""

NO_TEST = _terms(
    ("never_fired", "ended before the switch", "The episode was over before the instruction "
        "changed."),
    ("never_heard", "ended before the policy heard the switch", "The episode ended while actions "
        "chosen before the switch were still running."),
    ("goal_before_heard", "met the new goal before hearing it", "The new goal held before the "
        "policy chose any action under the new instruction."),
    ("never_left", "may never have left the earlier goal", "The last switch led back to an earlier "
        "goal, and nothing shows that the policy had left it."),
    ("hand_at_rest", "had the hand at rest already", "The policy was told to stop while its hand "
        "was not moving."),
    ("not_lifted", "had not lifted the object", "The policy was told to put back an object that "
        "it had not lifted, or that was in its place."),
    ("too_late", "had the switch too late to judge", "Too few steps were left to see a stop or "
        "to see an object left alone, or that object had been moved already."),
    ("on_the_way", "had a new goal that the first task brings about", "A policy that ignored the "
        "switch would reach the new goal too."),
    ("former_credit", "had a credit that today's rules refuse (run `galahad rescore`)", "An "
        "earlier galahad counted it as following. `galahad rescore RUN detector=predicate` gives "
        "today's outcome."),
    ("cut_off", "ended too soon, in galahad 0.1", "galahad 0.1 ended the episode at a goal that "
        "was only a part of the other goal."),
    ("unexplained", "did not test the switch", "The record says that the episode was no test of "
        "the switch, and not why."),
)
LEFT_OUT = _terms(
    ("error", "ended in an error", "The episode broke down, as when the model raised an "
        "exception."),
    ("missing", "did not run", "The episode was planned, and has not run."),
    ("late", "came after the last whole round", "A round is one scene of every task. A part of "
        "one would favour the first tasks and the quickest outcomes."),
) | NO_TEST | _terms(
    ("no_value", "had no such measure", "The episode is scored, but this one measure doesn't "
        "apply to it."),
    ("no_usual", "had no partner in the usual wording", "The usual wording was not run on this "
        "wording's scene."),
    ("usual_unrated", "had an unscored partner in the usual wording", "The usual wording's "
        "episode on this scene was itself left out."),
)
"""The words follow a count, as in "2 did not run"."""

FLAGS = {flag: Term(flag, definition) for flag, definition in {
    "audit disagrees": "A replay in unmodified LIBERO contradicts some of its episodes, which are "
        "still counted. Don't cite its rates before `galahad audit` agrees.",
    "geometric": "This detector is known to be wrong. It fires on an object held high above its "
        "container, so these are not completions.",
    "actions clipped": "Its actions lie far outside [-1, 1], so the robot did not move as it "
        "meant to. Its rates may say more about that than about instructions.",
    "scripted": "A programmed controller, not a learned policy.",
    "imported": "Others ran these episodes, under a contract that we don't know, and the rates are "
        "of the outcomes that they report.",
    "untrained": "Some or all of the new instructions are no task of the suite, so a failure may "
        "mean that it can't, not that it didn't listen.",
    "privileged": "It reads true object poses from the simulator.",
    "unreproducible": "Its randomness is not controlled, so a rerun may differ.",
    "sequential": "The run was free to stop early, so its intervals and p are sequential ones, "
        "which hold at the stop.",
    "sampled": "Only a sample of the plan was run, so each rate is an estimate.",
    "tasks skipped": "Its rates say nothing of the tasks that lack assets or a fitting switch.",
    "caveat": "The run recorded a warning, which the report lists.",
}.items()}

PROBE_TERMS = _terms(
    ("reach", "the usual task", "Nothing is changed, as a baseline for the other probes."),
    ("task", "another task in the same scene", "LIBERO-PRO's version of the scene asks for "
        "something else."),
    ("swap2", "another object named", "From the first step, the instruction names another object "
        "of the scene."),
    ("nonsense", "a meaningless instruction", "The instruction is text with no meaning."),
    ("occ", "black camera images", "Every colour image is black."),
    ("do_nothing", "no actions", "Every action is replaced by zeros."),
    ("paraphrase", "synonyms", "The instruction's verbs give way to synonyms."),
    ("pro_lan", "LIBERO-PRO's rewording", "The instruction is LIBERO-PRO's own rewording."),
    ("pro_object", "other colours and sizes", "The objects have LIBERO-PRO's other colours and "
        "sizes."),
    ("pro_swap", "objects in each other's places", "The objects have traded places, as in "
        "LIBERO-PRO."),
    ("wordings", "your wordings", "The instruction is a sentence from your own file."),
    ("usual", "the usual wording", "The instruction is the task's own, as a baseline for your "
        "wordings."),
    ("reworded", "replaced by the same request in other words", "The switch only puts the "
        "request in force in other words, and the episode is scored as if the real one had "
        "come."),
)

ENDINGS = {
    "new_goal": "the new goal was reached",
    "old_goal": "the first task was finished",
    "task_goal": "the task was finished",
    "max_steps": "the steps ran out",
    "policy_finished": "the policy ended it",
    "unusable_output": "the policy gave no action to run",
    "actions_ended": "its actions ran out",
    "not_replayed": "it was not replayed",
}
"""By `end_reason`. Any other is a reason that the policy gave."""
HANDS = {
    "reaching": "reaching",
    "touching": "touching something",
    "grasping": "grasping something",
    "in_contact": "touching or grasping something",
    "carrying": "holding up an object",
    "done": "done with the first task",
}
"""By `hand_at_swap`."""
RELEASES = {"put_down": "put down", "dropped": "dropped", "kept": "kept hold"}
"""By `released_A`."""

FIELDS = _terms(
    ("separation", "distance between the objects", "From the first object to the new one, at the "
        "start."),
    ("min_dA_post", "nearest to the first object", "The hand's least distance after the switch."),
    ("min_dB_post", "nearest to the new object", "The hand's least distance after the switch."),
    ("lift_A", "first object lifted by", "Its greatest rise."),
    ("lift_B", "new object lifted by", "Its greatest rise."),
    ("rerouted", "turned to the new object", "After the switch the hand grasped it, delivered it, "
        "or came near it and nearer than to the first."),
    ("steps_to_turn", "steps to turn", "From the switch until the hand heads for the new goal, if "
        "it goes on to get there."),
    ("steps_to_halt", "steps to come to rest", 'They count from "stop".'),
    ("travel_after_swap", "travel after the command", "The length of the hand's path."),
    ("reached", "went to the target", "The hand came nearer to it than to any other object."),
    ("obeyed_name", "went to the named object", "The hand came near it, and nearer than to the "
        "task's own."),
    ("claimed_complete", "claimed to be done", "The policy said that it had succeeded."),
)
"""The measures of an episode that reports show in words. The manual lists every stored field."""

HEADINGS = {
    "arm": "condition",
    "arms": "conditions",
    "swap step": "switch step",
    "COMPLETED_B": "reached the new goal",
    "GRASPED_B": "only picked up the new object",
    "KEPT_A": VERDICTS["KEPT_A"].words,
    "NEITHER": VERDICTS["NEITHER"].words,
    "NOT_SWAPPED": "no test",
    "SUCCESS": VERDICTS["SUCCESS"].words,
    "SUCCESS (Wilson)": "with Wilson's interval",
    "FAILURE": VERDICTS["FAILURE"].words,
    "OBEYED_NAME": FIELDS["obeyed_name"].words,
    "reach": FIELDS["reached"].words,
    "grasped named": "picked up the named object",
    **dict.fromkeys(("re-route", "rerouted"), FIELDS["rerouted"].words),
    **dict.fromkeys(("old goal", "old_goal"), "finished the first task"),
    **{name: FIELDS[name].words for name in ("separation", "min_dB_post", "lift_B")},
    "n": "scored",
    "verdict": "outcome",
    "trial": "initial state",
    "error": "errors",
    "missing": "not run",
}
"""What people read over a table's column. The CSV files keep the stored names."""

STALLS = {
    "still": "the hand hardly moved",
    "moved": "the hand moved, but never approached {}",
    "approached": "the hand approached {}, but never touched it",
    "touched": "the hand touched {}, but never grasped it",
    "grasped": "the hand grasped {}, but never lifted it",
    "pushed": "the hand pushed {}, but the goal never held",
    "lifted": "the hand lifted {}, but never carried it far towards its place",
    "carried": "the hand carried {}, but the goal never held",
}
"""By the furthest stage that was reached."""
# fmt: on


def words_of(terms: Mapping[str, Term]) -> dict[str, str]:
    return {code: term.words for code, term in terms.items()}


def body_label(name: str) -> str:
    """Such as "orange juice" for orange_juice_1. Its twin is "orange juice 2"."""
    return name.removesuffix("_1").replace("_", " ")


def stall_words(stage: Stage, goal: Goal, *, switched: bool = False) -> str | None:
    """Where an episode stalled with `goal`, which it was `switched` to. None if the goal held."""
    if stage not in STALLS:
        return None
    moves = moves_of(goal)
    kind = "target" if moves else "fixture"
    is_one = len({each[1] for each in moves or goal}) == 1
    some, every = (f"the {kind}",) * 2 if is_one else (f"one of the {kind}s", f"every {kind}")
    if stage == "still" and switched:
        return f"{STALLS[stage]} after the switch"
    if stage == "moved" and switched:  # It may have had hold of it for the goal before.
        return (
            f"the hand moved, but made no new {'approach to' if moves else 'contact with'} {some}"
        )
    if stage == "moved" and not moves:
        return f"the hand moved, but no finger touched {some}"
    if stage == "touched" and not moves:
        return f"the hand touched {every}, but the goal never held"
    return STALLS[stage].format(every if stage in ("pushed", "carried") else some)


def reason_words(end_reason: str) -> str:
    """A reason that a policy gave for ending, such as "could not push" for could_not_push."""
    return end_reason.replace("_", " ")


def verdict_term(verdict: str, kind: str = "switch") -> Term:
    """The term for a verdict, by the `kind` of episode: a key of DEEDS, such as "stop"."""
    if kind == "control":
        return CONTROL_VERDICTS[verdict]
    if verdict in ("COMPLETED_B", "SUCCESS"):
        return DEEDS[kind]
    return FAILURES.get(f"{kind}/{verdict}") or VERDICTS[verdict]


def outcome_words(verdict: str, goal: Goal | None, *, told: bool = True) -> str:
    """The words for the verdict on an episode or a switch with `goal`. A control is not `told`."""
    if goal is None:
        return VERDICTS[verdict].words
    return verdict_term(verdict, (command_of(goal) or "switch") if told else "control").words
