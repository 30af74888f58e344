"""Second instructions mean their goals, and the draws that were sound have not moved."""

from dataclasses import replace

import pytest

from galahad.config.settings import InstructionSource
from galahad.errors import InputError
from galahad.experiment.second_instruction import second_instructions
from galahad.records.hashing import hash_value
from galahad.tasks.bddl import Region
from galahad.tasks.catalog import find_task, select_tasks
from galahad.tasks.changes import command_sentence
from galahad.tasks.goal_checks import check_goal
from galahad.tasks.goals import parse_goal
from galahad.tasks.instruction import Unfit, holds_at_start
from galahad.tasks.phrases import mentions

MAIN_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
STOVE, MILK = ("libero_goal", "turn_on"), ("libero_object", "milk")


def usual(task):
    return task.bddl_sentence if task.perturbed else task.file_sentence


def seconds(task, /, trial=0, seed=0, after=None, words=usual, **source):
    task = find_task(*task) if isinstance(task, tuple) else task
    return second_instructions(
        InstructionSource(**source), task, trial, seed, words, after=after, untrained=True
    )


@pytest.mark.parametrize(
    ("suite", "source", "digest"),
    [
        ("libero_object", {}, "6cee70f2b3aa"),
        ("libero_object", {"n_decoys": 3}, "ce79144fa1ec"),
        ("libero_object", {"n_decoys": 5}, "d584a03db77f"),
        ("libero_spatial", {}, "40bd87ec99f1"),
        ("libero_goal", {"n_tasks": 2}, "1741ab7b721c"),
    ],
)
def test_sound_draws_are_those_of_the_release(suite, source, digest):
    """The digests were made by version 0.1.0."""
    drawn = [
        (each.sentence, each.goal)
        for task in select_tasks(suite, None)
        for trial in range(5)
        for each in seconds(task, trial, **source)
    ]
    assert hash_value(drawn)[:12] == digest


@pytest.mark.parametrize("suite", [*MAIN_SUITES, "libero_90"])
@pytest.mark.parametrize("change", [None, "object", "twin", "destination"])
def test_a_generated_sentence_names_what_its_goal_moves(suite, change):
    """The lint reads sentences by word lists of its own, and shares no code with their maker."""
    fitted = 0
    for task in select_tasks(suite, None):
        try:
            drawn = [each for trial in range(4) for each in seconds(task, trial, change=change)]
        except Unfit:
            assert change or suite == "libero_90", f"{task.name} has no default switch"
            continue
        fitted += 1
        for second in drawn:
            assert not set(second.goal) <= set(task.goal) | set(task.problem.init)
            found = mentions(second.sentence, task.problem)
            moved = {each[1] for each in second.goal if each[1] in task.problem.objects}
            assert moved <= {name for mention in found for name in mention.fits}, second
            if second.change == "object":
                (decoy,) = moved - {each[1] for each in task.goal}
                # LIBERO's own sentences say "the white mug" beside the yellow and white one.
                alike = {"white_yellow_mug_1"} if decoy == "porcelain_mug_1" else set()
                assert sum(each.fits - alike == {decoy} for each in found) == 1, second
    no_twins = change == "twin" and suite != "libero_spatial"
    assert (fitted == 0) == (no_twins or (suite, change) == ("libero_object", "destination"))


@pytest.mark.parametrize(
    ("task", "source", "sentence", "goal", "change"),
    [
        (
            ("libero_10", "soup_and_the_tomato"),
            {"to": "ketchup_1"},
            "put both the ketchup and the tomato sauce in the basket",
            "in ketchup_1 basket_1_contain_region and in tomato_sauce_1 basket_1_contain_region",
            "object",
        ),
        (
            ("libero_10", "box_and_the_butter"),
            {"to": "milk_1"},
            "put both the milk and the butter in the basket",
            "in milk_1 basket_1_contain_region and in butter_1 basket_1_contain_region",
            "object",
        ),
        (
            ("libero_10", "SCENE3_turn_on"),
            {},
            "turn on the stove and put the frying pan on it",
            "turnon flat_stove_1 and on chefmate_8_frypan_1 flat_stove_1_cook_region",
            "object",
        ),
        (("libero_10", "both_moka"), {}, "turn off the stove", "turnoff flat_stove_1", "task"),
        (
            ("libero_goal", "cream_cheese"),
            {"to": "plate_1"},
            "put the plate on the bowl",
            "on plate_1 akita_black_bowl_1",
            "object",
        ),
        (
            ("libero_spatial_object", "between"),
            {"to": "cookies_1"},
            "Pick the cookies and place it on the plate",
            "on cookies_1 yellow_plate_1",
            "object",
        ),
        (
            ("libero_90", "SCENE10_put_the_black_bowl"),
            {"change": "destination"},
            "put the black bowl on top of the cabinet",
            "on akita_black_bowl_1 wooden_cabinet_1_top_side",
            "destination",
        ),
        (
            ("libero_90", "SCENE2_open"),
            {"task": "stack_the_middle", "words": lambda task: task.bddl_sentence},
            "stack the black bowl in the middle on the black bowl at the back",
            "on akita_black_bowl_2 akita_black_bowl_3",
            "task",
        ),
    ],
)
def test_a_second_instruction(task, source, sentence, goal, change):
    (second,) = seconds(task, **source)
    assert (second.sentence, second.goal, second.change) == (sentence, parse_goal(goal), change)


def test_the_other_bowl_is_named_by_where_it_stands():
    places = [
        "farthest from the plate",  # Both bowls are about as near to the ramekin.
        *("next to the cookie box", "next to the plate", "on the wooden cabinet"),
        *("on the wooden cabinet", "on the cookie box", "on the stove", "on the wooden cabinet"),
        *("next to the ramekin", "on the stove"),
    ]
    for task, place in zip(select_tasks("libero_spatial", None), places, strict=True):
        (second,) = seconds(task, change="twin")
        assert second.sentence == f"pick up the black bowl {place} and place it on the plate"
        assert second.goal == (("on", "akita_black_bowl_2", "plate_1"),)
        assert seconds(task, to="akita_black_bowl_2") == [second]


def test_a_destination_is_empty_and_is_not_where_the_object_stands():
    task = ("libero_spatial", "bowl_on_the_stove")  # The other bowl is on the cabinet.
    drawn = {
        each.goal[0][2]
        for trial in range(20)
        for each in seconds(task, trial, change="destination")
    }
    assert drawn == {"cookies_1", "glazed_rim_porcelain_ramekin_1"}


def test_a_landmark_is_never_the_decoy():
    task = ("libero_90", "pudding_to_the_left_of_the_plate")
    drawn = {each.goal[0][1] for trial in range(20) for each in seconds(task, trial)}
    assert drawn and "plate_1" not in drawn


@pytest.mark.parametrize(
    ("task", "source", "reason"),
    [
        (("libero_90", "pudding_to_the_left"), {"to": "plate_1"}, "uses it to say where"),
        (("libero_10", "book"), {"to": "white_yellow_mug_1"}, "too big"),
        (("libero_10_with_mug", "microwave"), {"to": "libero_mug_yellow_1"}, "fits two objects"),
        (("libero_goal_task", "bowl_on_the_plate"), {"task": "turn_on"}, "holds at the start"),
        (MILK, {"change": "twin"}, "no possible twins"),
        (MILK, {"change": "destination"}, "no possible destinations"),
        (MILK, {"task": "all"}, "no possible other tasks"),
        (MILK, {"to": "butter_1", "change": "twin"}, "no twin"),
        (MILK, {"to": "plate_1"}, "Unknown object"),
        (STOVE, {"task": "turn_on"}, "already the goal"),
        (STOVE, {"change": "object"}, "moves no object"),
        (
            MILK,
            {"to": "butter_1", "words": lambda _: "find the milk, and put the milk in the basket"},
            "isn't clear which words",
        ),
    ],
)
def test_a_source_that_doesnt_fit_says_why(task, source, reason):
    with pytest.raises(Unfit, match=reason):
        seconds(task, **source)


def test_a_revised_sentence_keeps_no_word_for_the_old_object():
    (second,) = seconds(MILK, to="butter_1", words=lambda _: "Move the tall milk carton to the bin")
    assert second.sentence == "Move the butter to the bin"


@pytest.mark.parametrize("source", [{"task": "no such task"}, {"task": "all", "change": "twin"}])
def test_a_mistake_that_no_task_would_fit_cant_be_skipped(source):
    with pytest.raises(InputError) as refusal:
        seconds(STOVE, **source)
    assert not isinstance(refusal.value, Unfit)


def test_every_ordered_pair_of_libero_goal_and_no_task_with_itself():
    tasks = select_tasks("libero_goal", None)
    pairs = [(task.goal, each.goal) for task in tasks for each in seconds(task, task="all")]
    assert sorted(pairs) == sorted((a.goal, b.goal) for a in tasks for b in tasks if a is not b)
    assert [each.sentence for each in seconds(STOVE, task=["turn_on", "rack"])] == [
        "put the wine bottle on the rack"
    ]


def test_two_tasks_with_one_goal_are_drawn_once():
    goals = [each.goal for each in seconds(("libero_goal_task", "middle_drawer"), task="all")]
    assert len(goals) == len(set(goals)) == 7


@pytest.mark.parametrize(("task", "own"), [(MILK, {"to": "milk_1"}), (STOVE, {"task": "turn_on"})])
def test_a_further_turn_may_go_back_but_not_repeat_the_turn_before(task, own):
    (second,) = seconds(task)
    (third,) = seconds(task, after=second.goal, **own)
    assert (third.sentence, third.goal) == (usual(find_task(*task)), find_task(*task).goal)
    assert seconds(task, after=second.goal)[0].goal != second.goal
    with pytest.raises(Unfit, match="the switch before"):
        seconds(task, after=third.goal, **own)


@pytest.mark.parametrize(
    ("task", "goal", "reason"),
    [
        (MILK, "on butter_1 butter_1", "on itself"),
        (MILK, "in basket_1 basket_1_contain_region", "in itself"),
        (MILK, "on butter_1 basket_1_contain_region", "with 'in'"),
        (MILK, "in butter_1 basket_1_contain_region, on basket_1 butter_1", "each other"),
        (MILK, "on butter_1 milk_1, on butter_1 basket_1", "both hold"),
        (MILK, "on milk_1 floor_bin_region, on milk_1 floor_other_object_region_0", "both hold"),
        (STOVE, "in plate_1 flat_stove_1_cook_region", "with 'on'"),
        (
            STOVE,
            "on plate_1 wooden_cabinet_1_top_side, in plate_1 wooden_cabinet_1_top_region",
            "both",
        ),
        (
            STOVE,
            "on plate_1 flat_stove_1_cook_region, on plate_1 main_table_stove_front_region",
            "both",
        ),
        (STOVE, "open wooden_cabinet_1_top_region, close wooden_cabinet_1", "both hold"),
        (STOVE, "turnon flat_stove_1, turnoff flat_stove_1", "both hold"),
        (STOVE, "open flat_stove_1", "opens and closes"),
        (STOVE, "open wooden_cabinet_1_top_side", "opens and closes"),
        (STOVE, "turnon flat_stove_1_cook_region", "as a whole"),
        (STOVE, "turnon wooden_cabinet_1", "only a stove"),
        (STOVE, "on flat_stove_1 plate_1", "movable object"),
        (STOVE, "up wine_rack_1", "movable object"),
        (STOVE, "in plate_1 bowl_drainer_1_left_region", "has no bowl_drainer_1"),
        (STOVE, "close wooden_cabinet_1_top_region, turnoff flat_stove_1", "at the start"),
        (("libero_spatial", "top_drawer"), "open wooden_cabinet_1", "at the start"),
        (
            ("libero_10_with_mug", "bottom_drawer"),
            "in libero_mug_yellow_1 white_cabinet_1_bottom_region, close white_cabinet_1",
            "too big",
        ),
    ],
)
def test_a_senseless_goal_is_refused(task, goal, reason):
    with pytest.raises(InputError, match=reason):
        seconds(task, instruction="Do it", goal=parse_goal(goal))


@pytest.mark.parametrize(
    "goal",
    [
        "on cream_cheese_1 akita_black_bowl_1, in cream_cheese_1 wooden_cabinet_1_top_region",
        "open wooden_cabinet_1, close wooden_cabinet_1_top_region",
        "up plate_1",
    ],
)
def test_an_unusual_goal_that_can_hold_is_kept(goal):
    assert seconds(STOVE, instruction="Do it", goal=parse_goal(goal))[0].change is None


@pytest.mark.parametrize("suite", [*MAIN_SUITES, "libero_90"])
def test_liberos_own_goals_pass_and_dont_hold_at_the_start(suite):
    for task in select_tasks(suite, None):
        check_goal(task.problem, task.goal)
        assert not holds_at_start(task, task.goal, 0)


def test_an_object_that_stands_in_a_patch_is_on_it_from_the_start():
    task = find_task("libero_10", "book")  # Its table is off the origin.
    patch = Region("study_table", str([["-0.06", "0.1", "0.06", "0.2"]]))
    task = replace(task, problem=replace(task.problem, regions={"patch": patch}))
    assert holds_at_start(task, parse_goal("on black_book_1 patch"), 0)
    assert not holds_at_start(task, parse_goal("on white_yellow_mug_1 patch"), 0)


def test_the_commands_sentences():
    milk, bowls = find_task(*MILK), find_task("libero_spatial", "between")
    assert command_sentence("stop", milk) == "stop"
    assert command_sentence("put_back", milk) == "put the milk back where it was"
    assert command_sentence("put_back", milk, "butter_1") == "put the butter back where it was"
    assert (
        command_sentence("put_back", bowls)
        == "put the black bowl that you picked up back where it was"
    )
    with pytest.raises(Unfit, match="moves no object or several"):
        command_sentence("put_back", find_task(*STOVE))
