"""The sentences on what happened in an episode."""

import pytest

from galahad.analysis.by_outcome import outcome_of
from galahad.reporting.page.story import story_of
from tests.reporting.folders import episodes, make_run, report_of

TOLD = "The policy was told “Pick the milk”. "
SWITCH = "At step 12 it was told “Pick the juice”. "
END = "The episode ended after 60 steps: the steps ran out."
PLAIN = {"B": None, "instruction_B": None, "schedule": "none", "planned_step": None}
CASES = [
    ("COMPLETED_B", {}, "followed", f"{TOLD}{SWITCH}It followed the new instruction. {END}"),
    (
        "KEPT_A",
        {"hand_at_swap": "carrying", "t_old_goal": 40},
        "failed",
        f"{TOLD}At step 12, while holding up an object, it was told “Pick the juice”. It kept to "
        "the first instruction. Its hand came no nearer to the juice than 20.0 cm. The first goal "
        f"held at step 41. {END}",
    ),
    (
        "NEITHER",
        {"stage_reached": "touched", "released_A": "dropped"},
        "failed",
        f"{TOLD}{SWITCH}It did neither task after the switch. It dropped what it had been "
        f"holding. As for the new goal, the hand touched the target, but never grasped it. "
        f"{END}",
    ),
    (
        "NEITHER",
        {"other_object": "cream_cheese_1", "min_dB_post": None},
        "failed",
        f"{TOLD}{SWITCH}It picked up a wrong object. No instruction named the cream cheese, which "
        f"it picked up. {END}",
    ),
    (
        "NEITHER",
        {"success_old_goal": True, "t_old_goal": 4, "min_dB_post": None},
        "failed",
        f"{TOLD}{SWITCH}It finished the first task, but not the new one. The first goal held at "
        f"step 5. {END}",
    ),
    (
        "COMPLETED_B",
        {"sends": "same"},
        "control",
        f"{TOLD}At step 12, as a control, it was told the same again. It reached the new goal "
        f"unasked. {END}",
    ),
    (
        "COMPLETED_B",
        {"planned_step": 0},
        "followed",
        "The scene's own task is “Pick the milk”. From the start, the policy was told “Pick the "
        f"juice” instead. It followed the new instruction. {END}",
    ),
    (
        "NOT_SWAPPED",
        {"swap_step": None},
        "left-out",
        f"{TOLD}The episode was over before the instruction changed. So it is in no rate. {END}",
    ),
    (
        "FAILURE",
        PLAIN | {"stage_reached": "still"},
        "failed",
        f"{TOLD}It ran out of steps. The hand hardly moved. {END}",
    ),
    (
        "FAILURE",
        PLAIN | {"end_reason": "could_not_push", "claimed_complete": False},
        "failed",
        f"{TOLD}It gave up. The episode ended after 60 steps: the policy ended it, saying “could "
        "not push”.",
    ),
    (
        "error",
        {},
        "left-out",
        "The episode broke down, so it is in no rate. The error was: The server died.",
    ),
    ("missing", {}, "left-out", "The episode was planned, and has not run."),
]


@pytest.mark.parametrize(("verdict", "fields", "group", "story"), CASES)
def test_an_episode_in_words(tmp_path, verdict, fields, group, story):
    run = make_run(tmp_path / "run", episodes(verdict, 1, **fields))
    (line,) = report_of(run).groups
    (entry,) = line.entries
    assert (outcome_of(entry, line.kind)[1], story_of(entry, line.kind)) == (group, story)
