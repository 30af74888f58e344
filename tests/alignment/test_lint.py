from dataclasses import replace

import pytest

from galahad.alignment.lint import lint_sentence, lint_start, lint_words
from galahad.tasks.catalog import find_task, select_tasks
from tests.command import galahad_here

REVISED_IN_THE_STUDY = {
    "libero_spatial": [4],
    "libero_object": [0, 4],
    "libero_goal": [0, 5, 9],
    "libero_10": [5, 6, 7],
}


@pytest.mark.parametrize(
    ("suite", "part", "sentence", "expected"),
    [
        ("object", "milk", "pick up the milk and place it in the basket", None),
        ("object", "milk", "put the butter in the basket", ("unmentioned", "milk_1")),
        ("object", "tomato", "put the sauce in the basket", ("ambiguous", "bbq_sauce_1")),
        ("spatial", "on_the_stove", "put the bowl on the plate", ("ambiguous", "bowl_2")),
        ("spatial", "on_the_stove", "put the bowl on the stove on the plate", None),
        (
            "spatial",
            "drawer",
            "put the bowl on the cabinet on the plate",
            ("unmentioned", "bowl_1"),
        ),
        ("goal", "middle", "open the drawer", ("ambiguous", "bottom_region")),
        ("goal", "middle", "open the top drawer", ("unmentioned", "middle_region")),
        ("goal", "middle", "close the middle drawer", ("unmentioned", "open(")),
        ("goal", "push", "push the plate in front of the stove", ("unmentioned", "8 by 8 cm")),
        ("10", "moka_pots", "put both moka pots on the stove", ("unmentioned", "turnon(")),
    ],
)
def test_each_kind_of_gap_is_found(suite, part, sentence, expected):
    findings = lint_sentence(sentence, find_task(f"libero_{suite}", part).problem)
    if expected is None:
        assert findings == []
    else:
        (finding,) = findings
        assert finding.check == expected[0]
        assert expected[1] in finding.detail


def test_other_words_for_the_same_things_are_no_difference():
    assert [f for task in select_tasks("libero_object_lan", None) for f in lint_words(task)] == []


@pytest.mark.simulator
def test_a_goal_that_holds_at_the_start_is_found():
    task = find_task("libero_spatial", "on_the_ramekin")
    already = (("on", "akita_black_bowl_1", "glazed_rim_porcelain_ramekin_1"),)
    (finding,) = lint_start(replace(task, problem=replace(task.problem, goal=already)))
    assert finding.check == "holds at start"
    assert lint_start(task) == []


def test_the_documented_counts_hold():
    flagged = [
        index in revised
        for suite, revised in REVISED_IN_THE_STUDY.items()
        for index, task in enumerate(select_tasks(suite, None))
        if lint_words(task)
    ]
    assert (flagged.count(True), flagged.count(False)) == (2, 3)


@pytest.mark.simulator
@pytest.mark.long
def test_the_command_names_what_differs():
    printed = galahad_here("tasks", "libero_object_task", "--lint")
    assert "only the file name has milk_1; only the BDDL has butter_1" in printed
    assert "Flagged: 10 of 10" in printed
