import numpy as np
import pytest

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.errors import InputError
from galahad.experiment.plan import make_plan
from galahad.sim.world import RobotState
from galahad.tasks.catalog import task_names
from tests.policies.remote.spies import OpenpiSpy
from tests.policies.remote.support import option
from tests.run.in_process import play_all
from tests.sim import contract_sides

each_contract = pytest.mark.parametrize("name", contract_sides.CASES)
FAMILIES = [f"libero_{family}" for family in ("spatial", "object", "goal", "10", "90")]
REWORDED = [f"{family}_{kind}" for family in FAMILIES[:4] for kind in ("lan", "task")]


@pytest.mark.simulator
@pytest.mark.long
def test_pixels_state_and_prompt_equal_those_computed_from_unmodified_libero():
    ours, env_seed = contract_sides.from_galahad()
    theirs = contract_sides.from_libero(env_seed)
    for name in contract_sides.CASES:
        *images, state, prompt = ours[name]
        *true_images, true_state, true_prompt = theirs[name]
        assert prompt == true_prompt, name
        np.testing.assert_allclose(state, true_state, rtol=0, atol=1e-15, err_msg=name)
        for image, truth in zip(images, true_images, strict=True):
            assert image.dtype == np.uint8 and image.shape == truth.shape and truth.std() > 10
            difference = abs(image.astype(int) - truth)
            if name == "openvla":  # Two float computations may round a tie apart.
                assert difference.max() <= 1 and difference.mean() < 0.002
            else:
                assert not difference.any(), name


@each_contract
def test_an_asymmetric_marker_is_turned_by_half_a_turn(name):
    contract = option("env", name)
    size = contract.render_size
    frame = np.zeros((size, size, 3), np.uint8)
    frame[: size // 4, : size // 2, 0] = 255  # Red, wide and low, at the first row and column.
    image = contract.image(frame)
    assert image.shape == (contract.image_size, contract.image_size, 3)
    rows, columns, channels = np.nonzero(image > 160)
    assert set(channels) == {0} and rows.max() == columns.max() == len(image) - 1
    assert np.array([rows.min(), columns.min()]) / len(image) == pytest.approx(
        [0.75, 0.5], abs=0.02
    )


@pytest.mark.parametrize(
    ("layout", "pose"),
    [
        ("axis_angle", [1, 2, 3, 4, 0, 0]),
        ("quaternion", [1, 2, 3, np.sin(2), 0, 0, np.cos(2)]),
        ("joints", [*range(7)]),
    ],
)
def test_a_negative_w_is_kept_in_the_state(layout, pose):
    quat = np.array([np.sin(2), 0, 0, np.cos(2)])
    robot = RobotState(np.array([1, 2, 3]), quat, np.array([0.04, -0.04]), np.arange(7))
    state = option("env", "galahad", state_layout=layout).state(robot)
    assert state == pytest.approx([*pose, 0.04, -0.04])


@each_contract
def test_only_openvla_maps_the_gripper(name):
    actions = np.repeat([[0.0], [0.3], [0.8], [1.0]], 7, axis=1)
    sent = option("env", name).to_simulator(actions.copy())
    assert np.array_equal(sent[:, :6], actions[:, :6])
    assert list(sent[:, 6]) == ([1, 1, -1, -1] if name == "openvla" else [0, 0.3, 0.8, 1])


@each_contract
def test_step_budgets(name):
    usual = [220, 280, 300, 520, 400]
    budgets = {"galahad": [400] * 5, "lerobot": [280, *usual[1:]]}.get(name, usual)
    contract = option("env", name)
    assert [contract.step_budget(suite) for suite in FAMILIES] == budgets
    assert contract.step_budget("libero_10_object") == budgets[3]
    assert option("env", name, max_steps=7).step_budget("libero_mine") == 7


def test_a_suite_with_no_budget_is_refused():
    with pytest.raises(InputError, match=r"Set env\.max_steps"):
        option("env", "openpi").step_budget("libero_100")


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        (["policy=openpi"], "openpi"),
        (["policy=vla_eval"], "vla_eval"),
        (["policy=galahad_tcp"], "galahad"),
        (["env=galahad", "policy=openpi"], "galahad"),
    ],
)
def test_a_policy_gets_its_native_contract_unless_another_is_named(overrides, name):
    assert compose(overrides).env["name"] == name


def test_the_record_has_each_effective_value_and_its_source():
    config = compose(["env=lerobot", "env.settle_steps=3"])
    entry = build(config.env, "env").record("libero_goal_lan", 50, set(config.env_overridden))
    keys = "chunk_size", "max_steps", "language", "settle_steps", "render_size"
    assert [(entry["values"][key], entry["sources"][key]) for key in keys] == [
        (50, "policy"),
        (300, "suite"),
        ("bddl", "suite"),
        (3, "override"),
        (360, "contract"),
    ]
    assert entry["sources"].keys() == entry["values"].keys()


def test_the_hash_follows_the_effective_values_alone():
    def hashed(own_chunk_size=10, **changes):
        return option("env", "lerobot", **changes).record("libero_goal", own_chunk_size, {*changes})

    same = [hashed(), hashed(50, chunk_size=10)]
    assert hashed(max_steps=300)["hash"] == hashed(fresh_budget=False)["hash"] != same[0]["hash"]
    others = [hashed(50), hashed(flip="none"), hashed(language="bddl"), hashed(settle_steps=9)]
    assert len({entry["hash"] for entry in same}) == 1
    assert len({entry["hash"] for entry in same + others}) == 1 + len(others)


@pytest.mark.parametrize("override", ["env.setle_steps=3", "+env.colour=red", "env.flip=up"])
def test_an_unknown_key_or_value_is_an_error(override):
    with pytest.raises(InputError, match=override.lstrip("+").partition("=")[0]):
        compose([override])


@each_contract
def test_every_reworded_task_is_planned_with_its_bddl_sentence(name):
    config = compose([f"env={name}", "swap=none"])
    for suite in REWORDED:
        task = config.task.model_copy(update={"suite": suite})
        plan = make_plan(config.model_copy(update={"task": task}))
        assert [each.instruction_A for each in plan] == [
            true_sentence(suite, each) for each in task_names(suite)
        ]


def true_sentence(suite, task):
    from libero.libero import get_libero_path

    return contract_sides.bddl_sentence(f"{get_libero_path('bddl_files')}/{suite}/{task}.bddl")


def heard(suite, task, *overrides):
    with OpenpiSpy() as spy:
        client = "policy=openpi", f"policy.port={spy.port}", "swap=none", "env.max_steps=1"
        (played,) = play_all(*client, f"task.suite={suite}", f"task.names={task}", *overrides)
    assert played.row.status == "ok", played.row.error
    return spy.queries[0].sentence


def test_the_file_named_for_milk_asks_for_butter_unless_the_user_forces_the_name():
    assert "butter" in heard("libero_object_task", "milk", "sim=fake")
    assert "milk" in heard("libero_object_task", "milk", "sim=fake", "env.language=filename")


@pytest.mark.long
@pytest.mark.parametrize("suite", REWORDED)
def test_a_spy_hears_the_bddl_sentence_on_every_reworded_task(suite):
    for task in task_names(suite):
        assert heard(suite, task) == true_sentence(suite, task)


def test_a_suite_with_an_empty_init_file_is_refused_before_any_episode():
    with pytest.raises(InputError, match="holds no states"):
        make_plan(compose(["task.suite=libero_10_with_milk", "swap=none"]))
