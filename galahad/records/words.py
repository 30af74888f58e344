"""The plain words for every stored code and field, and what each means in one sentence.

They stand beside the records so that every layer says the same. `reporting/glossary.py` lists them.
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
IDEAS = _terms(
    ("policy", "policy", "The model or program that chooses the robot's actions."),
    ("episode", "episode", "One try by one policy, from the reset of the scene to its end."),
    ("swap", "switch", "A change of the instruction in the middle of an episode."),
    ("turn", "turn", "One of the switches of an episode that has several."),
    ("arm", "condition", "What was done to a policy, such as a switch at step 12; episodes are "
        "pooled only if they share the policy and every setting that can change a result."),
    ("scene", "scene", "A task with one of its initial layouts, which is the unit that intervals "
        "and tests count."),
    ("cell", "case", "A scene with a seed and a new goal, on which two conditions are paired."),
    ("decoy", "decoy", "An object in the scene that the first instruction doesn't ask for, "
        "and the new one may."),
    ("A", "first object", "The object that the first instruction asks the robot to move."),
    ("B", "new object", "The object that the new instruction asks the robot to move."),
    ("target", "target", "An object that a goal asks the robot to move or, if there is none, the "
        "fixture that it asks to open, close or turn."),
    ("grasp", "grasped", "Touched by both fingers at once, whether or not it is raised."),
    ("pick_up", "picked up", "Grasped and raised by 3 cm, which the stages call lifted."),
    ("control", "control", "A condition in which the policy should not reach the goal, as it is "
        "never told it or can't act on it, which shows what happens by chance."),
    ("hold", "nothing new said", "The control in which the new goal is watched and never asked "
        "for."),
    ("placebo", "same instruction again", "The control in which the first instruction is sent "
        "again at the switch, and the queued actions are dropped as for a real one."),
    ("flush", "dropping queued actions", "Throwing away, at a switch, the actions that the policy "
        "had chosen before it."),
    ("rated", "scored", "Counted in a rate, as every episode is that ran without an error and was "
        "a test of its last instruction."),
    ("left_out", "left out", "Planned but in no rate, for a reason that is shown beside the rate."),
    ("if_all_failed", "if those all failed", "The rate over the whole plan, with every episode "
        "that was left out counted as a failure."),
    ("interval", "95% interval", "The range of true rates that fit the results, where all the "
        "episodes of one scene count as one."),
    ("established_by_task", "established by task", "Said of an established difference that also "
        "passes the test in which each task counts once. It supports a claim about other tasks "
        "like these, and needs at least six."),
    ("established", "established", "Said of a difference whose interval excludes zero and whose p "
        "by scene is under 0.05, after Holm's correction for the other pairs of policies under "
        "that condition, and of which both still hold if every episode that is left out goes "
        "against it. "
        "Between methods, the test counts training seeds as well as scenes."),
    ("training_seed", "training seed", "One of several checkpoints that were trained in the same "
        "way. Together they are a method, whose rate is the mean of theirs."),
    ("points", "points", "Percentage points, so that 60% leads 40% by 20 points."),
    ("steerability", "steerability", "How often a policy follows a switch, over every ordered "
        "pair of tasks and every switch step."),
    ("audit", "audit", "A replay of an episode's actions in unmodified LIBERO, which checks its "
        "score with no policy."),
    ("detector", "detector", "The rule that decides whether a goal was reached."),
    ("env", "contract", "The settings under which a policy sees and acts, such as its image size "
        "and how many of its actions run between queries."),
    ("probe", "probe", "One deliberate change to the instruction, the images, the actions or the "
        "scene."),
)

VERDICTS = _terms(
    ("COMPLETED_B", "followed the new instruction", "It reached the last instruction's goal, or "
        "carried out the command."),
    ("GRASPED_B", "picked up the new object but didn't finish", "It lifted the new object after "
        "the switch, and did not reach the new goal."),
    ("KEPT_A", "kept to the first instruction", "After the switch it went to the first object, "
        "held it, or finished the first task."),
    ("NEITHER", "did neither task after the switch", "It neither followed the new instruction nor "
        "kept to the first, which it may have finished before the switch."),
    ("NOT_SWAPPED", "no test of the switch", "The episode can't show whether the policy follows, "
        "as when it ended before the switch, so it is in no rate."),
    ("SUCCESS", "completed the task", "With no switch, it reached the task's goal."),
    ("FAILURE", "did not complete the task", "With no switch, it did not reach the task's goal."),
)

CONTROL_VERDICTS = VERDICTS | _terms(
    ("COMPLETED_B", "reached the new goal unasked", "It reached the new goal, which it was never "
        "told."),
    ("GRASPED_B", "picked up the new object unasked", "It lifted the new object, which it was "
        "never told to."),
)

DEEDS = {"switch": VERDICTS["COMPLETED_B"], "task": VERDICTS["SUCCESS"]} | _terms(
    ("turns", "followed the last instruction", "It reached the goal of the last of several turns."),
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
    ("other_object", "picked up a wrong object", "It did neither task after the switch, and "
        "picked up an object that no instruction named."),
    ("first_done", "finished the first task, but not the new one", "It reached the first "
        "goal, and otherwise did neither task after the switch."),
    ("stop/KEPT_A", "went on with the task", 'After "stop" it took the object or finished the '
        "task."),
    ("stop/NEITHER", "didn't stop in time, or dropped the object", 'After "stop" its hand was not '
        "at rest in time, or what it held fell."),
    ("put_back/KEPT_A", "kept the object or went on with the task", "Told to put the object back, "
        "it still held it at the end, or finished the task."),
    ("put_back/NEITHER", "dropped the object, or left it elsewhere or askew", "It let the object "
        "fall, or the object did not end upright in its first place."),
    ("cancelled_first", "finished the cancelled task before the new one", "It reached the new "
        "goal, but only after going on with one that had been called off."),
    ("unusable_output", "gave an action that can't be run", "The policy's output was no action, "
        "as when it held NaN."),
    ("ended_first", "ended the episode before the switch", "The policy gave up or claimed to be "
        "done, with its task unfinished."),
    ("untold", "ended at the first goal, too soon for the detector", "The first task's goal ended "
        "the episode before the detector could confirm it."),
    ("max_steps", "ran out of steps", "The step budget was spent before the goal was reached."),
    ("false_claim", "wrongly claimed to be done", "The policy said that the task was complete, "
        "and it wasn't."),
    ("gave_up", "gave up", "The policy ended the episode, and said that the task was incomplete."),
    ("finished", "ended the episode early", "The policy ended the episode with no claim."),
    ("reported_failure", "failed, as reported", "Those who ran the imported episode report a "
        "failure."),
    ("not_detected", "met the goal, but not by this detector", "LIBERO's own test held, and the "
        "chosen detector's did not."),
)
"""By the keys that `analysis.episodes.failure_of` gives."""

NO_TEST = _terms(
    ("never_fired", "ended before the switch", "The episode was over before the instruction "
        "changed."),
    ("never_heard", "ended before the policy heard the switch", "The episode ended while actions "
        "chosen before the switch were still running."),
    ("goal_before_heard", "met the new goal before hearing it", "The new goal held before the "
        "policy chose any action under the new instruction."),
    ("never_left", "may never have left the earlier goal", "The last turn led back to an earlier "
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
    ("late", "came after the last whole round", "A round is one scene of every task. A run that "
        "ends early is rated on its first whole rounds, since the other episodes favour the first "
        "tasks and the quickest outcomes."),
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
    ("reworded", "replaced by the same request in other words", "The turn only puts the request "
        "in force in other words, and the episode is scored as if the real one had come."),
)

ENDINGS = _terms(
    ("new_goal", "the new goal was reached", "The episode ended soon after the new goal held."),
    ("old_goal", "the first task was finished", "The episode ended as the first goal held."),
    ("task_goal", "the task was finished", "The episode ended soon after the task's goal held."),
    ("max_steps", "the steps ran out", "The episode spent its step budget."),
    ("policy_finished", "the policy ended it", "The policy said that it had no more to do."),
    ("unusable_output", "the policy gave no action to run", "Its output was no action, as when "
        "it held NaN."),
    ("actions_ended", "its actions ran out", "The replay of an imported episode had no action "
        "left."),
    ("not_replayed", "it was not replayed", "The imported episode came without actions."),
)
HANDS = _terms(
    ("reaching", "reaching", "At the switch, no finger touched anything."),
    ("touching", "touching something", "At the switch, a finger touched an object or a fixture, "
        "and nothing was grasped."),
    ("grasping", "grasping something", "At the switch, both fingers were on an object or a "
        "fixture, and nothing was picked up."),
    ("in_contact", "touching or grasping something", "An older run doesn't tell these two apart "
        "until it is rescored."),
    ("carrying", "holding up an object", "At the switch, an object was picked up."),
    ("done", "done with the first task", "At the switch, the goal before it had been reached."),
)
RELEASES = _terms(
    ("put_down", "put down", "The object held at the switch was let go without a fall."),
    ("dropped", "dropped", "The object held at the switch fell when it was let go."),
    ("kept", "kept hold", "The object held at the switch was never let go."),
)
VALUES = ENDINGS | HANDS | RELEASES
"""Of `end_reason`, `hand_at_swap` and `released_A`."""

FIELDS = _terms(
    ("episode_id", "episode", "The episode's name, which is also that of its folder."),
    ("suite", "suite", "The set of tasks that the task is from."),
    ("task", "task", "The task with which the episode began."),
    ("task_hash", "task fingerprint", "A hash of a task that LIBERO doesn't ship."),
    ("trial", "trial", "Which of the task's initial states the episode began in."),
    ("seed", "seed", "The run's seed, which places the fixtures and draws the new instructions."),
    ("old_goal", "first goal", "What must hold for the first instruction to be carried out."),
    ("new_goal", "new goal", "What must hold for the last instruction to be carried out."),
    ("schedule", "trigger", "The rule that says when the instruction changes."),
    ("queue", "queued actions", "Whether actions chosen before the switch were dropped or run."),
    ("planned_step", "planned switch step", "The step at which the last switch was to come."),
    ("repeat", "repeat", "Which try at the same case it was, each with its own policy seed."),
    ("parent_id", "shares its start with", "The control episode whose first actions it replays."),
    ("instruction_A", "first instruction", "The sentence with which the episode began."),
    ("instruction_B", "new instruction", "The last turn's sentence, which a control never hears."),
    ("change", "what changes", "Whether the new instruction changes the object, the destination, "
        "the twin or the task, or is a command."),
    ("trained", "a task of the suite", "Whether the new instruction asks for one of the suite's "
        "own tasks, which a model is trained on."),
    ("reported_success", "reported success", "The outcome of an imported episode, by those who "
        "ran it."),
    ("tags", "your columns", "The further columns of the file that the sentence or the imported "
        "episode came from."),
    ("usual_instruction", "usual wording", "The sentence that your wording stands in for."),
    ("format_version", "record format", "The version of the format in which the row is stored."),
    ("status", "status", "Whether the episode ran to its end, broke down, or has not run."),
    ("error", "error", "Why the episode broke down."),
    ("end_reason", "why it ended", "What ended the episode."),
    ("claimed_complete", "claimed to be done", "Whether the policy said that it had succeeded."),
    ("swap_step", "switch step", "The step at which the last switch came."),
    ("swap_step_effective", "heard at step", "The first step at which a reply to the last "
        "instruction ran."),
    ("scripted", "scripted", "Whether the policy is a programmed controller."),
    ("privileged", "privileged", "Whether the policy may read true object poses."),
    ("reproducible", "reproducible", "Whether the policy's randomness was controlled."),
    ("verdict", "outcome", "What the policy did about its last instruction."),
    ("success_old_goal", "finished the first task", "Whether the first goal was reached."),
    ("success_new_goal", "reached the new goal", "Whether the last goal was reached."),
    ("success_wide_on", "reached it with the wider 'on'", "Whether the new goal held, with one "
        "object allowed farther off another's centre."),
    ("t_old_goal", "first goal reached at step", "The first action after which that goal held."),
    ("t_new_goal", "new goal reached at step", "The first action after which that goal held."),
    ("separation", "distance between the objects", "From the first object to the new one at the "
        "start, in metres, seen from above."),
    ("d_A_at_swap", "hand to first object at the switch", "In metres, seen from above."),
    ("min_dA_post", "nearest to the first object", "The hand's least distance to it after the "
        "switch, in metres, seen from above."),
    ("min_dB_post", "nearest to the new object", "The hand's least distance to it after the "
        "switch, in metres, seen from above."),
    ("approaching", "was nearing the first object", "Whether the hand was moving towards it just "
        "before the switch."),
    ("rerouted", "turned to the new object", "Whether, after the switch, the hand grasped the new "
        "object, brought it to its goal, or came near it and nearer than to the first."),
    ("steps_to_turn", "steps to turn", "The steps from the switch until the hand heads for the new "
        "goal, if it goes on to get there."),
    ("min_height_above_B", "lowest over the new object", "The hand's least height above it while "
        "near it, in metres."),
    ("lift_A", "first object lifted by", "Its greatest rise, in metres."),
    ("lift_B", "new object lifted by", "Its greatest rise, in metres."),
    ("grip_cmd_max", "strongest grip command", "The largest gripper action, where +1 closes."),
    ("n_steps", "steps", "How many actions the episode had."),
    ("reached", "went to the target", "Whether the hand came nearer to the task's object than to "
        "any other."),
    ("obeyed_name", "went to the named object", "Whether the hand came near the object that was "
        "named, and nearer than to the task's own."),
    ("grasped_named", "picked up the named object", "Whether it picked up the object that was "
        "named."),
    ("not_swapped_reason", "why it was no test", "Why the episode is in no rate."),
    ("turns", "turns", "Each switch's step, sentence, goal and outcome."),
    ("hand_at_swap", "hand at the switch", "What the hand was doing when the last switch came."),
    ("released_A", "the held object was", "How an object held at the switch was given up."),
    ("steps_to_halt", "steps to come to rest", 'How long the hand took to be still after "stop".'),
    ("travel_after_swap", "travel after the command", "The length of the hand's path after "
        '"stop", in metres.'),
    ("action_max", "largest action", "The largest motion asked for, where LIBERO's limit is 1."),
    ("actions_out_of_range", "steps with clipped actions", "The share of steps at which LIBERO "
        "clipped a motion."),
    ("stage_reached", "how far it got", "The furthest stage that it reached with its last goal, "
        "from a still hand to a placed object or an operated fixture."),
    ("stages_seen", "stages", "Each stage that it was seen to reach with its last goal."),
    ("other_object", "wrong object picked up", "The first object that it picked up and that no "
        "instruction named."),
    ("cancelled_goal_first", "finished the cancelled task first", "Whether it reached the new goal "
        "only after one that had been called off."),
    ("new_object_nearest", "the new object was the nearest", "Whether, at the switch, no other "
        "object that the first goal leaves out was nearer to the hand."),
    ("checksum", "checksum", "A hash of the episode's files."),
    ("n_actions", "imported actions", "How many actions came with an imported episode."),
    ("drift", "drift in the audit", "How far the replay strayed from the record, in metres."),
)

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
    "grasped named": FIELDS["grasped_named"].words,
    **dict.fromkeys(("re-route", "rerouted"), FIELDS["rerouted"].words),
    **dict.fromkeys(("old goal", "old_goal"), FIELDS["success_old_goal"].words),
    **{name: FIELDS[name].words for name in ("verdict", "separation", "min_dB_post", "lift_B")},
    "n": IDEAS["rated"].words,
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
    if stage == "moved" and switched:  # It may have had hold of it for the goal before.
        return (
            f"the hand moved, but made no new {'approach to' if moves else 'contact with'} {some}"
        )
    if stage == "moved" and not moves:
        return f"the hand moved, but no finger touched {some}"
    if stage == "touched" and not moves:
        return f"the hand touched {every}, but the goal never held"
    return STALLS[stage].format(every if stage in ("pushed", "carried") else some)


def field_term(name: str) -> Term:
    """The term for a row's field. One that a policy or a verifier added keeps its name."""
    return FIELDS.get(name) or IDEAS.get(name) or Term(name, "Reported by the policy or verifier.")


def verdict_term(verdict: str, kind: str = "switch") -> Term:
    """The term for a verdict, by the `kind` of episode: a key of DEEDS, such as "stop"."""
    if kind == "control":
        return CONTROL_VERDICTS[verdict]
    if verdict in ("COMPLETED_B", "SUCCESS"):
        return DEEDS[kind]
    return FAILURES.get(f"{kind}/{verdict}") or VERDICTS[verdict]


def outcome_words(verdict: str, goal: Goal | None, *, told: bool = True) -> str:
    """The words for the verdict on an episode or a turn with `goal`. A control is not `told`."""
    if goal is None:
        return VERDICTS[verdict].words
    return verdict_term(verdict, (command_of(goal) or "switch") if told else "control").words
