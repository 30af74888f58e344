"""LIBERO-Plus, on a small stand-in in its layout that is made from LIBERO's own files."""

import csv
import pickle
import re
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from galahad.analysis.results import load_results
from galahad.analysis.summary import Summary
from galahad.config.compose import compose
from galahad.config.options import build
from galahad.errors import InputError
from galahad.experiment.libero_plus import NOISES
from galahad.experiment.plan import make_plan, plan_of
from galahad.experiment.suites import suite_of
from galahad.records.perturbation import Noise
from galahad.records.rounds import PLUS_ROUND, rounds_of
from galahad.records.run import Run
from galahad.sim import corruptions
from galahad.sim.noise import with_noise
from galahad.sim.world import start_episode
from galahad.tasks.catalog import load_task
from galahad.tasks.libero_plus import KIND, VARIANT
from tests.command import fake_run, galahad_here

MILK = "pick_up_the_milk_and_place_it_in_the_basket"
USUAL = "_view_0_0_100_0_0_initstate_"
ANGLES = (0.1, -0.2, 0.0, -2.4, 0.0, 2.2, 0.8)
COIN = ("policy=coin", "env.settle_steps=0")
BRICK = """<mujoco model="brick"><worldbody><body name="object">
<geom type="box" size="0.02 0.02 0.02" group="0"/>
<geom type="box" size="0.02 0.02 0.02" group="1" conaffinity="0" contype="0" rgba="0 1 0 1"/>
</body><body>
<site name="bottom_site" pos="0 0 -0.02" size="0.001" rgba="0 0 0 0"/>
<site name="top_site" pos="0 0 0.02" size="0.001" rgba="0 0 0 0"/>
<site name="horizontal_radius_site" pos="0.02 0.02 0" size="0.001" rgba="0 0 0 0"/>
</body></worldbody></mujoco>"""
SCENES = """
class Libero_Floor_Manipulation(Base):
    given = {"scene_xml": "scenes/floor.xml", "floor_style": "pale", "wall_style": "pale"}
class Libero_Floor_Manipulation_Dim(Libero_Floor_Manipulation):
    given = {"scene_xml": "scenes/dim.xml"}
class Libero_Floor_Manipulation_Blue(Libero_Floor_Manipulation):
    given = {"floor_style": "blue"}
"""
STYLES = """
FLOOR_STYLE = {"pale": "light-gray-floor-tile.png", "blue": "dark_blue_wall.png"}
WALL_STYLE = {"pale": "light-gray-plaster.png"}
"""


def stand_in(root, cameras=2, assets=False):
    """A copy with variants of one task, of every kind. Gives the overrides that run it."""
    from libero.libero import get_libero_path

    task = load_task("libero_object", MILK)
    text, state = task.bddl_path.read_text(), task.init_states[0]
    endings = [f"_view_{n}_15_120_2_352_initstate_0" for n in range(cameras)]
    endings += [f"{USUAL}1", f"{USUAL}0_noise_37", f"_language_1{USUAL}0"]
    endings += ["_level1_sample1", "_add_1", "_light_1", "_table_1"]
    with_brick = text.replace("(:objects", "(:objects brick__1_1 - brick__1")
    files = {
        "benchmark/libero_suite_task_map.py": '{"libero_object": %s}' % [MILK + e for e in endings],
        "envs/robots/mounted_panda.py": "",
        "envs/robots/on_the_ground_panda.py": "class OnTheGroundPanda1(Panda):\n"
        f"    init_qpos = np.array({list(ANGLES)})",
        "envs/problems/floor.py": SCENES,
        "envs/arenas/style.py": STYLES,
        "envs/objects/custom_objects.py": 'class Brick_1(Own): at = "assets/new_objects/b.xml"',
    }
    problems = {
        "": text,
        "_language_1": re.sub(r"\(:language [^)]*", "(:language Put the Milk away", text),
        "_level1_sample1": text,
        "_add_1": with_brick.replace("(:init", "(:init (On brick__1_1 floor_far_region)").replace(
            "(:regions", "(:regions (far_region (:target floor) (:ranges ((0.2 0.1 0.3 0.2))))"
        ),
        "_light_1": text.replace("Floor_Manipulation", "Floor_Manipulation_Dim"),
        "_table_1": text.replace("Floor_Manipulation", "Floor_Manipulation_Blue"),
    }
    files |= {f"bddl_files/libero_object/{MILK}{k}.bddl": v for k, v in problems.items()}
    stock = Path(get_libero_path("assets"))
    if assets:
        floor = (stock / "scenes/libero_floor_base_style.xml").read_text()
        files["assets/scenes/floor.xml"] = floor
        files["assets/scenes/dim.xml"] = floor.replace('diffuse=".8 .8 .8"', 'diffuse=".1 .1 .1"')
        files["assets/new_objects/b.xml"] = BRICK
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    if assets:
        (root / "assets/textures").symlink_to(stock / "textures")
        (root / "assets/scenes/living_room").symlink_to(stock / "scenes/living_room")
    brick = np.r_[state[:10], 0.25, 0.15, 0.03, 1, 0, 0, 0, state[10:], np.zeros(6)]
    for name, states in {
        f"libero_object/{MILK}": task.init_states[:2],
        f"libero_newobj/libero_object/{MILK}_level1_sample1": task.init_states[3],
        f"libero_newobj/libero_object/{MILK}_add_1": brick,
    }.items():
        path = root / "init_files" / f"{name}.pruned_init"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(states))
    return "experiment=libero_plus", "task.suite=libero_object", f"task.folder={root}"


def by_kind(overrides):
    return {each.tags[KIND]: each for each in make_plan(compose(overrides))}


def test_each_name_gives_its_change_and_a_clean_prompt(tmp_path):
    plan = by_kind(stand_in(tmp_path, cameras=1))
    move, noise = plan["camera"].perturbation.camera, plan["noise"].perturbation.noise
    assert (move.elevation, move.distance, move.pan, move.tilt) == (15, 1.2, 2, 352)
    assert (noise.kind, noise.strength, noise.cameras) == ("fog", 7, ("agentview",))
    assert plan["robot"].perturbation.rest_angles == ANGLES
    assert plan.pop("language").instruction_A == "Put the Milk away"
    assert {each.instruction_A for each in plan.values()} == {MILK.replace("_", " ")}
    assert {each.max_steps for each in plan.values()} == {280}


def test_published_prompts_are_the_names(tmp_path):
    plan = by_kind([*stand_in(tmp_path), "task.prompts=published"])
    assert plan["robot"].instruction_A.endswith("basket view 0 0 100 0 0 initstate 1")
    assert plan["language"].instruction_A == "put the milk away"


def test_variants_of_one_world_are_one_task_at_its_first_init_state(tmp_path):
    task = suite_of(compose(stand_in(tmp_path))).load(MILK)
    assert np.array_equal(task.init_states, load_task("libero_object", MILK).init_states[[0] * 5])


def test_a_missing_asset_is_named(tmp_path):
    overrides = stand_in(tmp_path, assets=True)
    assert not plan_of(compose(overrides)).skipped
    (tmp_path / "assets/scenes/dim.xml").unlink()
    ((kind, why),) = plan_of(compose(overrides)).skipped.items()
    assert kind == "light" and "dim.xml" in why


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task.trials=2", "run once"),
        ("perturb=camera", "its own"),
        ("task.folder=null", "task.folder=DIR"),
        ("task.folder=tests", "no copy"),
        ("task.suite=libero_90", "suite of LIBERO-Plus"),
    ],
)
def test_it_refuses_what_would_be_another_benchmark(tmp_path, override, cause):
    with pytest.raises(InputError, match=cause):
        make_plan(compose([*stand_in(tmp_path), override]))


def test_samples_are_nested_and_every_round_has_its_share_of_each_kind(tmp_path):
    overrides = stand_in(tmp_path, cameras=100)
    listing = tmp_path / "benchmark/libero_suite_task_map.py"
    noises = "".join(f"'{MILK}{USUAL}0_noise_{n}', " for n in range(1, 48) if n != 37)
    listing.write_text(listing.read_text().replace("[", f"[{noises}"))
    plan = make_plan(compose(overrides))
    assert make_plan(compose([*overrides, "sample=20"])) == plan[:20]
    assert list(map(len, rounds_of(plan))) == [PLUS_ROUND] * 3
    for episodes in rounds_of(plan):
        kinds = Counter(each.tags[KIND] for each in episodes)
        assert abs(kinds["camera"] - 100 / 3) < 2 and abs(kinds["noise"] - 47 / 3) < 2


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("size", [64, 300])
def test_noise_is_seeded_and_grows_at_any_size(kind, size):
    ramp = np.add.outer(np.arange(size), 2 * np.arange(size))
    frame = np.dstack([127 + 120 * np.sin(ramp / 6)] * 3).astype(np.uint8)

    def noisy(strength):
        return with_noise(frame, Noise(kind=kind, strength=strength, seed=1), "agentview", 4)

    assert np.array_equal(noisy(10), noisy(10))
    weak, strong = (np.abs(noisy(each) - frame.astype(int)).mean() for each in (1, 10))
    assert 0 < weak < strong


def test_glass_blur_moves_only_the_pixels_that_libero_plus_does():
    frame = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    first, second = (corruptions.glass_blur(frame, 1, np.random.default_rng(n)) for n in (1, 2))
    assert np.array_equal(first[230:], second[230:]) and (first != second)[:220, :220].mean() > 0.9


@pytest.mark.slow
def test_the_table_has_both_totals_and_is_not_the_standard_one(tmp_path):
    fake_run(tmp_path / "run", *stand_in(tmp_path / "copy", cameras=8, assets=True), *COIN)
    summary, outcomes = Summary(load_results([tmp_path / "run"])), {}
    for row in Run(tmp_path / "run").rows():
        kind = {"added": "layout", "moved": "layout"}.get(row.tags[KIND], row.tags[KIND])
        outcomes.setdefault(kind, []).append(row.success_old_goal)
    rates = {kind: np.mean(own) for kind, own in outcomes.items()}
    rates["mean_of_kinds"] = np.mean(list(rates.values()))
    rates["total"] = np.concatenate(list(outcomes.values())).mean()
    assert len(rates) == 9 and rates["total"] != rates["mean_of_kinds"]
    assert {name: summary.metrics[f"libero_plus/{name}"] for name in rates} == pytest.approx(rates)
    galahad_here("report", tmp_path / "run", "--out", tmp_path / "out")
    tables = tmp_path / "out/tables"
    (row,) = csv.DictReader((tables / "libero_plus.csv").read_text("utf-8-sig").splitlines())
    assert row["Total"] and not (tables / "standard.csv").exists()
    assert "clean prompts" in next((tmp_path / "out").rglob("main_table.tex")).read_text()


@pytest.mark.slow
def test_without_assets_there_is_no_total_and_prompts_keep_runs_apart(tmp_path):
    overrides = stand_in(tmp_path / "copy")
    for prompts in ("clean", "published"):
        fake_run(tmp_path / prompts, *overrides, *COIN, f"task.prompts={prompts}")
    metrics = Summary(load_results([tmp_path / "clean"])).metrics
    shown = {name.removeprefix("libero_plus/") for name in metrics if "libero_plus/" in name}
    assert shown == {"camera", "robot", "language", "noise"}
    both = Summary(load_results([tmp_path / "clean", tmp_path / "published"]))
    assert sorted(table.prompts for table in both.answer_tables) == ["clean", "published"]


@pytest.mark.slow
def test_a_run_that_fills_no_column_still_gives_its_count(tmp_path):
    only = f"task.names=[{MILK}]", "sample=2", "policy.rate=0"
    fake_run(tmp_path / "run", *stand_in(tmp_path / "copy"), *COIN, *only)
    (table,) = Summary(load_results([tmp_path / "run"])).answer_tables
    assert "succeeded in 0 of the 2 episodes" in table.notes[0]


@pytest.mark.slow
def test_until_stops_after_a_round_and_a_sample_grows(tmp_path):
    overrides = (*stand_in(tmp_path / "copy", cameras=60), *COIN, "policy.rate=0")
    fake_run(tmp_path / "until", *overrides, "until.width=0.2")
    assert len(Run(tmp_path / "until").rows()) == PLUS_ROUND
    fake_run(tmp_path / "grown", *overrides, "sample=3")
    galahad_here("resume", tmp_path / "grown", "sample=5")
    assert len({row.tags[VARIANT] for row in Run(tmp_path / "grown").rows()}) == 5


@pytest.mark.long
@pytest.mark.simulator
def test_scenes_and_objects_are_built_from_the_copys_assets(tmp_path):
    config = compose([*stand_in(tmp_path, assets=True), "env.settle_steps=1"])
    plan = {each.tags[KIND]: each for each in make_plan(config)}
    colours, bodies = {}, {}
    for kind in ("language", "light", "background", "added"):
        task = suite_of(config).load(plan[kind].task)
        with closing(build(config.sim, "sim").open(task)) as world:
            start_episode(world, plan[kind])
            colours[kind] = world.render("agentview", 64).mean(axis=(0, 1))
            bodies[kind] = set(world.body_names)
    assert (colours["light"] < 0.9 * colours["language"]).all()
    assert colours["background"][0] < 0.8 * colours["language"][0]
    assert bodies["added"] - bodies["language"] == {"brick__1_1"}
