import numpy as np
import pytest
from scipy import ndimage

from galahad.agents.session import Perception, unproject
from galahad.sim.observation import LiveObservation
from galahad.sim.simulators import FastSimulator
from galahad.sim.world import CAMERAS
from galahad.tasks.catalog import load_task, task_names
from tests.agents.episodes import milk_world

pytestmark = [pytest.mark.simulator, pytest.mark.slow]

SIZE = 512
MIN_PIXELS = 100
# What is drawn and what collides are two models of an object, a few millimetres apart.
TOLERANCE = 0.005


def senses_of(world, depth_noise=0.0):
    world.start(0, 0, 10, [0] * 7)
    observation = LiveObservation("", 0, 1, 1, world, world.snapshot(), None, True, lambda x: x)
    return Perception(lambda: observation, SIZE, depth_noise, seed=0)


def distance_to_shape(points, boxes):
    """The median distance of points to the nearest face of an object's true collision boxes."""
    distances = []
    for box in boxes:
        beyond = np.abs((points - box["center"]) @ box["rotation"]) - box["half_size"]
        outside = np.linalg.norm(np.maximum(beyond, 0), axis=1)
        distances.append(outside - np.minimum(beyond.max(axis=1), 0))
    return np.median(np.min(distances, axis=0))


def unprojection_errors(world, senses, camera, alter=lambda cloud: cloud):
    cloud = alter(unproject(**senses.depth(camera)))
    labels = world.segmentation(camera, SIZE)[::-1]
    masks = {
        name: ndimage.binary_erosion(labels == world.body_names.index(name))
        for name in world.task.problem.objects
    }
    return {
        name: distance_to_shape(cloud[mask], senses.pose(name)["boxes"])
        for name, mask in masks.items()
        if mask.sum() >= MIN_PIXELS
    }


def check_scene(world):
    senses = senses_of(world)
    for camera in CAMERAS:
        errors = unprojection_errors(world, senses, camera)
        print(f"\n{world.task.name} {camera}: {len(errors)} objects, {max(errors.values()):.4f} m")
        assert max(errors.values()) < TOLERANCE, errors


def test_unprojection_agrees_with_true_positions_and_a_centimetre_off_would_not():
    world = milk_world()
    check_scene(world)
    senses = senses_of(world)
    for camera in CAMERAS:
        shifted = unprojection_errors(world, senses, camera, lambda cloud: cloud + 0.01)
        assert max(shifted.values()) > TOLERANCE


@pytest.mark.long
@pytest.mark.parametrize("index", range(10))
@pytest.mark.parametrize("suite", ["libero_goal", "libero_spatial", "libero_object"])
def test_unprojection_agrees_in_every_scene(suite, index):
    world = FastSimulator().open(load_task(suite, task_names(suite)[index]))
    try:
        check_scene(world)
    finally:
        world.close()


def test_locate_finds_the_middle_of_an_object():
    senses = senses_of(milk_world())
    truth = senses.pose("milk_1")
    found = senses.locate("milk_1", "agentview")["center"]
    assert np.linalg.norm(found - (truth["low"] + truth["high"]) / 2) < 0.01


def test_depth_noise_grows_with_the_square_of_the_range_and_cannot_be_averaged_away():
    clean = senses_of(milk_world()).depth("agentview")["depth"]
    noisy = senses_of(milk_world(), depth_noise=0.01)
    error = noisy.depth("agentview")["depth"] - clean
    near = clean < np.median(clean)
    for part in (near, ~near):
        assert np.std(error[part] / clean[part] ** 2) == pytest.approx(0.01, rel=0.02)
    assert np.array_equal(noisy.depth("agentview")["depth"] - clean, error)
