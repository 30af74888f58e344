"""Each option runs its project's own experiment, or is refused with the line that mends it."""

import pytest

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import Serving
from galahad.policies.checkpoints import suite_in
from tests.policies.remote.served import serving
from tests.policies.remote.spies import SPIES, OpenpiSpy, OpenVlaSpy, StarVlaSpy, VlaEvalSpy
from tests.policies.remote.stateful import Stateful
from tests.policies.remote.support import MadeUpObservation, option, prepared, started

pytestmark = pytest.mark.slow

SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")


def prepare(protocol, port, *overrides):
    config = compose([f"policy={protocol}", f"policy.port={port}", *overrides])
    return build(config.policy, "policy").prepare(build(config.env, "env"), None)


def test_a_suite_is_read_from_the_start_of_a_name():
    names = "libero_10_no_noops", "libero_spatial_object", "libero_100", "libero_all", None
    assert [suite_in(name) for name in names] == ["libero_10", "libero_spatial", None, None, None]


@pytest.mark.parametrize(
    ("protocol", "greeting"),
    [("openvla_oft", {}), ("groot", {}), ("vla_eval", {"model_server": "OFTModelServer"})],
)
def test_a_server_of_one_suite_runs_only_the_suite_that_is_declared(protocol, greeting):
    declared = "policy.checkpoint_suite=libero_goal"
    with SPIES[protocol](greeting=greeting) as spy:
        with pytest.raises(InputError, match=f"add {declared}"):
            prepare(protocol, spy.port, "task.suite=libero_goal")
        with pytest.raises(InputError, match=r"for libero_goal, but task\.suite is libero_object"):
            prepare(protocol, spy.port, declared)
        prepare(protocol, spy.port, declared, "task.suite=libero_goal_task")
        prepared(protocol, spy.port, checkpoint_suite="any", suite="libero_10")


@pytest.mark.parametrize(
    ("protocol", "greeting", "changes"),
    [
        ("openvla", {}, {"unnorm_key": "libero_10_no_noops"}),
        ("starvla", {"training_data_mix": "libero_10"}, {}),
        ("starvla", {"default_unnorm_key": "libero_10_no_noops"}, {}),
    ],
)
def test_statistics_that_are_named_after_another_suite_are_refused(protocol, greeting, changes):
    with SPIES[protocol](greeting=greeting) as spy:
        with pytest.raises(InputError, match=r"Set task\.suite=libero_10"):
            prepared(protocol, spy.port, **changes)
        prepared(protocol, spy.port, suite="libero_10", **changes)
        prepared(protocol, spy.port, checkpoint_suite="any", **changes)


def test_a_served_checkpoint_of_one_suite_is_refused_on_another():
    class ForTen(Stateful):
        def prepare(self, contract, normalizer):
            return Serving({"checkpoint_suite": "libero_10"})

    with serving(ForTen, env="openpi") as port:
        with pytest.raises(InputError, match=r"Set task\.suite=libero_10"):
            prepare("openpi", port)
        prepare("openpi", port, "task.suite=libero_10")


def holding(key):
    def answer(spy, to):
        if spy.messages[-1]["unnorm_key"] in (key, None):
            return spy.reply(to, [0.0] * 7)
        return spy.send_raw(to, b'"error"')

    return answer


@pytest.mark.parametrize("tried", [["libero_goal"], ["libero_goal", "libero_goal_no_noops"]])
def test_openvla_is_asked_for_the_suites_statistics_under_either_name(tried):
    with OpenVlaSpy(holding(tried[-1])) as spy:
        client = started("openvla", spy.port, suite="libero_goal_lan")
        for _ in range(2):
            client.act(MadeUpObservation(chunk_size=1))
    assert [each["unnorm_key"] for each in spy.messages] == [*tried, tried[-1]]


def test_openvla_never_acts_with_another_suites_statistics_unless_told_to():
    with OpenVlaSpy(holding("libero_10")) as spy:
        with pytest.raises(GalahadError, match=r"task\.suite that its checkpoint is for"):
            started("openvla", spy.port).act(MadeUpObservation(chunk_size=1))
        client = started("openvla", spy.port, checkpoint_suite="any")
        assert client.act(MadeUpObservation(chunk_size=1)).shape == (1, 7)


def test_starvlas_released_pi_checkpoint_runs_only_once_its_flag_is_declared():
    path = "models/StarVLA/Qwen3-VL-{}-LIBERO-4in1/checkpoints/steps_100000_pytorch_model.pt"
    with StarVlaSpy(greeting={"ckpt_path": path.format("PI")}) as spy:
        with pytest.raises(InputError, match=r"--config_override \S+use_canonical_forward=false"):
            prepare("starvla", spy.port)
        prepare("starvla", spy.port, "policy.use_canonical_forward=false")
    with StarVlaSpy(greeting={"ckpt_path": path.format("OFT")}) as spy:
        prepared("starvla", spy.port)


def test_starvla_is_refused_images_of_another_size_than_it_was_trained_on():
    with StarVlaSpy(greeting={"training_obs_image_size": [256, 256]}) as spy:
        with pytest.raises(InputError, match=r"Set env\.resize=256"):
            prepared("starvla", spy.port)
        prepared("starvla", spy.port, option("env", "starvla", resize=256))
        prepared("starvla", spy.port, check_image_size=False)


@pytest.mark.parametrize("has_answered", [False, True])
def test_an_openpi_server_for_another_robot_stops_the_run_at_once(has_answered):
    with OpenpiSpy() as spy:
        client = started("openpi", spy.port)
        if has_answered:
            client.act(MadeUpObservation())
        spy.fault = lambda spy, to: spy.send_error(to, "Traceback ...\nKeyError: 'state'")
        with pytest.raises(GalahadError, match="KeyError") as raised:
            client.act(MadeUpObservation())
        client.close()
    stops = isinstance(raised.value, FatalError)
    assert stops == ("--env LIBERO" in str(raised.value)) == (not has_answered)


def test_a_budget_that_a_vla_eval_server_asks_for_is_not_ignored():
    with VlaEvalSpy(greeting={"observation_params": {"max_steps": 600}}) as spy:
        with pytest.raises(InputError, match=r"\+\+env\.suite_steps\.libero_object=600"):
            prepare("vla_eval", spy.port)
        prepare("vla_eval", spy.port, "++env.suite_steps.libero_object=600")
        prepare("vla_eval", spy.port, "env.max_steps=20")


@pytest.mark.parametrize("name", ["cosmos3_edge_10", "cosmos3_nano_10", "lingbot_va"])
def test_an_option_for_libero_10_runs_libero_10(name):
    config = compose([f"policy=lerobot_{name}"])
    suites = config.task.suite, config.policy["suite"], config.policy["checkpoint_suite"]
    assert suites == ("libero_10",) * 3


@pytest.mark.parametrize(("name", "steps"), [("groot", 720), ("lerobot_xvla", 800)])
def test_a_recipes_budget_is_the_suites_and_not_a_total(name, steps):
    contract = build(compose([f"policy={name}"]).env, "env")
    assert contract.max_steps is None
    assert {contract.step_budget(suite) for suite in SUITES} == {steps}


def test_each_contract_finds_collisions_as_its_projects_mujoco_does():
    before_3_3 = [
        "openpi",
        "starvla",
        "vla_eval",
        "resteer",
        "xvla",
        "openvla",
        "openvla_base",
        "openvla_oft",
    ]
    expected = dict.fromkeys(before_3_3, "libccd") | {"lerobot": "native", "groot": "native"}
    assert {name: option("env", name).collisions for name in expected} == expected
