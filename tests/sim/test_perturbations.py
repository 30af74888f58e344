"""Perturbed worlds, against LIBERO with the same change written into its scene's XML."""

import contextlib
import dataclasses
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from galahad.experiment import perturb
from galahad.records.perturbation import Perturbation
from galahad.sim.simulators import FastSimulator, StockSimulator
from galahad.tasks.catalog import find_task
from tests.sim.episodes import Script, assert_same_bits, play_in_libero, play_in_world

pytestmark = pytest.mark.simulator

START = (0, 7, 3, [0, 0, 0, 0, 0, 0, -1])
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (4, 7))
VISUAL = (perturb.Camera, perturb.Light, perturb.Texture, perturb.SensorNoise)


def drawn(*kinds, level=4, seed=0):
    random = np.random.default_rng(seed)
    changes = {key: value for kind in kinds for key, value in kind(level).draw(random).items()}
    return Perturbation(kind="test", level=level, **changes)


@pytest.fixture(scope="module")
def world():
    with contextlib.closing(FastSimulator().open(find_task("libero_object", "milk"))) as world:
        yield world


def play(world, perturbation, frames=range(0, 5, 4)):
    world.use_perturbation(perturbation)
    return play_in_world(world, Script(world.task, START, ACTIONS, frames))


def written_into(xml, perturbation, folder):
    from galahad.sim.camera_moves import moved_camera
    from galahad.sim.textures import SURFACES, blend_png

    def numbers(text):
        return tuple(map(float, text.split()))

    def put(element, key, values):
        element.set(key, " ".join(repr(float(each)) for each in values))

    root, light = ET.fromstring(xml), perturbation.light
    camera = root.find(".//camera[@name='agentview']")
    pose = numbers(camera.get("pos")), numbers(camera.get("quat"))
    position, matrix = moved_camera(*pose, perturbation.camera)
    put(camera, "pos", position)
    put(camera, "quat", np.roll(Rotation.from_matrix(matrix.reshape(3, 3)).as_quat(), 1))
    own = {"ambient": "0.1 0.1 0.1", "diffuse": "0.4 0.4 0.4", "specular": "0.5 0.5 0.5"}
    headlight = ET.SubElement(ET.SubElement(root, "visual"), "headlight", own)
    for lamp in (headlight, *root.iter("light")):
        for key in own.keys() & lamp.keys():
            put(lamp, key, np.float32(numbers(lamp.get(key))) * np.float32(light.gain))
        if lamp is not headlight:
            put(lamp, "pos", np.add(numbers(lamp.get("pos")), light.shift))
    for blend in perturbation.textures:
        for texture in root.iter("texture"):
            if texture.get("name") in SURFACES[blend.surface]:
                file = folder / f"{texture.get('name')}.png"
                file.write_bytes(blend_png(texture.get("file"), blend))
                texture.set("file", str(file))
    return ET.tostring(root, encoding="unicode")


@pytest.mark.parametrize(
    ("suite", "name", "simulator"),
    [
        ("libero_object", "milk", FastSimulator),
        pytest.param("libero_goal", "turn_on_the_stove", FastSimulator, marks=pytest.mark.long),
        pytest.param("libero_10", "book", FastSimulator, marks=pytest.mark.long),
        pytest.param("libero_goal", "turn_on_the_stove", StockSimulator, marks=pytest.mark.long),
    ],
)
def test_pixels_equal_liberos_with_the_change_in_its_xml(suite, name, simulator, tmp_path):
    task, perturbation = find_task(suite, name), drawn(*VISUAL[:3])
    script = Script(task, START, ACTIONS, range(0, 5, 4))
    expected = play_in_libero(script, lambda xml: written_into(xml, perturbation, tmp_path))
    with contextlib.closing(simulator().open(task)) as world:
        # The same view in other textures first, whose frames must not be reused.
        other = drawn(perturb.Texture, seed=5).textures
        play(world, perturbation.model_copy(update={"textures": other}))
        assert_same_bits(play(world, perturbation), expected)


def test_a_visual_kind_changes_the_pixels_alone_and_leaves_nothing_behind(world):
    plain = play(world, None)
    for kind in VISUAL:
        assert_same_bits(play(world, drawn(kind), frames=()), plain)
        assert not np.array_equal(world.render("agentview", 256), plain[-1]["agentview"])
    assert_same_bits(play(world, None), plain)


def test_the_arm_stays_at_its_offsets_and_is_not_taken_for_a_settled_scene(world):
    plain, moved = play(world, None, ()), drawn(perturb.Robot)
    rows = play(world, moved, ())
    assert rows[0]["joint_pos"] - plain[0]["joint_pos"] == pytest.approx(
        moved.joint_offsets, abs=0.01
    )
    assert_same_bits(play(world, None, ()), plain)


@pytest.mark.long
@pytest.mark.parametrize("field", ["rest_angles", "joint_offsets"])
def test_both_simulators_and_the_audit_agree_on_a_moved_arm(world, field):
    from galahad.audit.replay import ReplaySpec, StockReplayer

    values = np.full(7, 0.1) + (field == "rest_angles") * np.array([0, 0, 0, -2.4, 0, 2.2, 0.8])
    change = {field: tuple(values.tolist())}
    moved = Perturbation(kind="robot", level=1, **change)
    plain, rows = play(world, None, ()), play(world, moved, ())
    assert not np.array_equal(rows[-1]["state"], plain[-1]["state"])
    with contextlib.closing(StockSimulator().open(world.task)) as stock:
        assert_same_bits(play(stock, moved, ()), rows)
    spec = ReplaySpec(world.task.suite, world.task.name, *START, ACTIONS.tobytes())
    replay = StockReplayer().replay((dataclasses.replace(spec, **change), set()))
    assert np.array_equal(replay.arrays["final_state"], rows[-1]["state"])


def test_calibration_and_depth_follow_the_camera(world):
    """The floor's pixels, carried back into the world, lie at the floor's height."""
    places = []
    for perturbation in (None, drawn(perturb.Camera, level=5)):
        play(world, perturbation, ())
        camera, depth = world.calibration("agentview", 128), world.depth("agentview", 128)[::-1]
        rays = np.linalg.solve(camera.intrinsics, [range(128), [127] * 128, [1] * 128])
        points = camera.camera_to_world @ np.vstack([rays * depth[127], np.ones(128)])
        assert np.median(points[2]) == pytest.approx(0, abs=0.01)
        places.append(camera.camera_to_world[:3, 3])
    assert abs(np.degrees(np.arctan2(places[1][1], places[1][0]))) == pytest.approx(30, abs=0.01)


def test_noise_follows_from_the_seed_the_step_and_the_camera(world):
    plain, noisy = play(world, None), drawn(perturb.SensorNoise, level=1)

    def added(rows):
        frames = [(row, camera) for row in (0, 4) for camera in ("agentview", "wrist")]
        return [(rows[n][name].astype(int) - plain[n][name]).ravel() for n, name in frames]

    first, other = added(play(world, noisy)), drawn(perturb.SensorNoise, level=1, seed=1)
    assert np.array_equal(first, added(play(world, noisy, frames=range(5))))
    assert np.std(first, axis=1) == pytest.approx(10, abs=0.5)
    assert np.corrcoef(first + added(play(world, other))) == pytest.approx(np.eye(8), abs=0.02)
