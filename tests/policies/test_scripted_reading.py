"""The scripts' reading of a sentence, held to the goal that the sentence stands for."""

import contextlib
import dataclasses
import functools

import pytest

from galahad.policies.scripted.language import (
    Open,
    Push,
    Put,
    PutBack,
    Stop,
    Switch,
    named_object,
    named_place,
    parse_subgoals,
)
from galahad.sim.observation import LiveObservation
from galahad.tasks import changes
from galahad.tasks.catalog import find_task, select_tasks
from galahad.tasks.changes import command_sentence
from galahad.tasks.instruction import Instruction, Unfit
from galahad.tasks.siblings import sibling_suites, siblings
from tests.fake_world import FakeWorld

SUITES = ["libero_object", "libero_spatial", "libero_goal", "libero_10"]


@functools.cache
def scene(task, trial=0):
    world = FakeWorld(task)
    world.start(trial, 0, 0, [0] * 7)
    things = LiveObservation("", 0, 1, 1, world, world.snapshot(), None, True, None).things
    # The fake world has every part of a fixture at its middle, even an open drawer.
    for _, name, *support in task.problem.init:
        if name in task.problem.objects and task.problem.region_kind(support[0]) == "drawer":
            place = things[support[0]]
            things[support[0]] = dataclasses.replace(place, position=things[name].position)
    return things


def claims(subgoals):
    """What holds once the subgoals are done, with no difference between "in" and "on"."""
    for subgoal in subgoals:
        match subgoal:
            case Put(thing, place) | Push(thing, place):
                yield thing, place
            case Open(part, opened):
                yield "open" if opened else "close", part.removesuffix("_heating_region")
            case Switch(stove, on):
                yield "turnon" if on else "turnoff", stove


def instructions(task):
    for sentence in (task.file_sentence, task.bddl_sentence):
        yield Instruction(sentence, task.goal)
        makers = []
        with contextlib.suppress(Unfit):
            makers += [(changes.with_twin, each) for each in changes.twins(task, sentence)]
            makers += [(changes.with_object, each) for each in changes.other_objects(task)]
            makers += [(changes.with_destination, p) for p in changes.other_places(task, sentence)]
        for make, choice in makers:
            with contextlib.suppress(Unfit):
                yield make(task, sentence, choice)
    for suite in sibling_suites(task):
        for other in siblings(task, suite):
            yield Instruction(changes.mended(other.bddl_sentence), other.goal)


@pytest.mark.parametrize("suite", SUITES)
def test_every_sentence_of_a_main_suite_is_read_as_its_goal(suite):
    read, misread = 0, []
    for task in select_tasks(suite, None):
        for each in instructions(task):
            found = set(claims(parse_subgoals(each.sentence, scene(task))))
            wanted = {predicate[-2:] for predicate in each.goal}
            unsaid = wanted - found - set(task.problem.init)
            beyond = {claim for claim in found - wanted if claim[0] != "open"}
            read += 1
            if unsaid or beyond:
                misread.append(f"{each.sentence}: {found}, not {wanted}")
    assert not misread, "\n".join(misread)
    assert read > 50


def test_the_two_bowls_are_told_apart_in_every_layout():
    for task in select_tasks("libero_spatial", None):
        twin = changes.with_twin(task, task.file_sentence, "akita_black_bowl_2").sentence
        for trial in range(len(task.init_states)):
            read = [parse_subgoals(each, scene(task, trial)) for each in (task.file_sentence, twin)]
            assert read == [[Put(f"akita_black_bowl_{n}", "plate_1")] for n in (1, 2)], twin


def test_libero_object_is_read_as_the_plain_routine_reads_it():
    """Otherwise the skills would take over, and `policy=obedient` would move differently."""
    for suite in ("", "_lan", "_task", "_object", "_swap"):
        for task in select_tasks(f"libero_object{suite}", None):
            for each in instructions(task):
                things = scene(task)
                plain = Put(named_object(each.sentence, things), named_place(each.sentence, things))
                assert plain.thing is None or parse_subgoals(each.sentence, things) in ([], [plain])


@pytest.mark.parametrize("suite", SUITES)
def test_the_commands_are_read(suite):
    for task in select_tasks(suite, None):
        assert parse_subgoals(command_sentence("stop", task), scene(task)) == [Stop()]
        for name in task.problem.objects:
            sentence = command_sentence("put_back", task, name)
            assert parse_subgoals(sentence, scene(task), last_held=name) == [PutBack(name)], (
                sentence
            )


@pytest.mark.parametrize(
    ("sentence", "subgoals"),
    [
        ("Stop!", [Stop()]),
        ("wait, don't move", [Stop()]),
        ("put the milk back", [PutBack("milk_1")]),
        ("Put back the milk, please.", [PutBack("milk_1")]),
        ("put it back", [PutBack("butter_1")]),
        ("stop, and put it back where you found it", [PutBack("butter_1")]),
        ("Take the milk instead", [Put("milk_1", "basket_1_contain_region")]),
        ("put only the milk in the basket", [Put("milk_1", "basket_1_contain_region")]),
        ("put the milk on the butter", [Put("milk_1", "butter_1")]),
        ("put the milk and the banana in the basket", []),
        ("put the milk in the fridge", []),
        ("pick the bbq sauce", []),
        ("turn on the stove", []),
        ("blorp", []),
        ("", []),
    ],
)
def test_other_wordings(sentence, subgoals):
    assert (
        parse_subgoals(sentence, scene(find_task("libero_object", "milk")), "butter_1") == subgoals
    )


def test_a_name_that_fits_two_is_not_guessed():
    things = scene(find_task("libero_spatial", "table_center"))
    assert parse_subgoals("put the black bowl on the plate", things) == []
    assert parse_subgoals("put it back", things, last_held=None) == []
