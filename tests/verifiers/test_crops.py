import io

import numpy as np
import pytest
from PIL import Image

from galahad.policies.base import Belief
from galahad.tasks.catalog import find_task, select_tasks
from galahad.tasks.phrases import phrase_of
from galahad.verifiers.crops import body_at, examine, grade
from galahad.verifiers.gates import Firing
from tests.verifiers.defaults import CROP


@pytest.fixture(scope="module")
def positions(world):
    world.start(0, 1, 10, [0.0] * 7)
    return dict(zip(world.body_names, world.snapshot().body_pos, strict=True))


def examined(world, phrase, position, **changes):
    firing = Firing(0, ["carried"], Belief(phrase, np.array(position)), declared=True)
    return examine(world, firing, CROP.model_copy(update=changes))


def test_the_crop_is_centred_on_the_binding_whatever_the_phrase(world, positions):
    right, png = examined(world, "milk", positions["milk_1"])
    wrong, same_png = examined(world, "butter", positions["milk_1"])
    crop = np.asarray(Image.open(io.BytesIO(png)), float)
    middle = len(crop) // 2
    red, green, _ = crop[middle - 15 : middle + 15, middle - 15 : middle + 15].mean(axis=(0, 1))

    assert png == same_png
    assert (right.truth, wrong.truth, wrong.body) == ("right", "wrong", "milk_1")
    assert red > 1.5 * green  # The carton is red, and the floor grey.
    assert 0.1 < right.pixels / len(crop) ** 2 < 0.3


def test_the_crop_is_upright_and_unmirrored(world, positions):
    """The camera faces the robot: its right is the world's +y."""

    def carton_in_crop_at(offset):
        png = examined(world, "milk", positions["milk_1"] + offset)[1]
        crop = np.asarray(Image.open(io.BytesIO(png)), float)
        return np.argwhere(crop[..., 0] > 2 * crop[..., 1]).mean(axis=0) / len(crop)

    row, column = carton_in_crop_at([0, -0.05, 0.04])
    assert row > 0.55 and column > 0.65


@pytest.mark.parametrize("position", [(0, 5, 0), (5, 0, 3)])
def test_a_position_out_of_view_has_no_crop(world, positions, position):
    check, png = examined(world, "milk", position)
    assert (png, check.crop, check.pixels, check.body) == (None, None, 0, None)


def test_the_body_at_a_position(world, positions):
    assert [body_at(world, position) for position in positions.values()] == list(positions)
    assert body_at(world, positions["milk_1"] + [0, 0, 0.08]) == "milk_1"
    assert body_at(world, positions["milk_1"] + [0, 0, 0.1]) is None
    assert body_at(world, positions["basket_1"] + [0, 0, 0.1]) == "basket_1"


@pytest.mark.parametrize(
    ("suite", "task", "phrase", "body", "truth"),
    [
        ("libero_object", "milk", "The Milk carton", "milk_1", "right"),
        ("libero_object", "milk", "milk", None, "wrong"),
        ("libero_object", "milk", "the milk by the butter", "butter_1", "wrong"),
        ("libero_object", "milk", "the red thing", "milk_1", "ungraded"),
        ("libero_object", "milk", "bbq sauce", "tomato_sauce_1", "ungraded"),
        ("libero_object", "bbq", "bbq sauce", "tomato_sauce_1", "wrong"),
        ("libero_spatial", "table_center", "black bowl", "akita_black_bowl_2", "right"),
        ("libero_spatial", "table_center", "the left bowl", "akita_black_bowl_2", "ungraded"),
        ("libero_spatial", "table_center", "the left bowl", "plate_1", "wrong"),
    ],
)
def test_grading(suite, task, phrase, body, truth):
    assert grade(phrase, body, find_task(suite, task).problem) == truth


@pytest.mark.parametrize(
    "suite", ["libero_object", "libero_spatial", "libero_goal", "libero_10", "libero_90"]
)
def test_an_objects_own_name_is_right_for_its_kind_alone(suite):
    for problem in (task.problem for task in select_tasks(suite, None)):
        for named in set(problem.objects.values()):
            for body, category in problem.objects.items():
                truth = grade(phrase_of(named), body, problem)
                assert truth == ("right" if category == named else "wrong"), (named, body)
