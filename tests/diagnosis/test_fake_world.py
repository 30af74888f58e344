"""Whole diagnoses in the fake world, of a scripted policy with faults planted around it."""

import json
import shlex

import numpy as np
import pytest

import galahad
from benchmarks.planted_faults import Planted
from galahad.errors import FatalError, InputError
from galahad.policies.base import Serving
from galahad.policies.scripted.pickers import Obedient
from galahad.records.schema import PolicyTraits
from tests.command import FAKE, USER_OPTIONS, fake, galahad_here

pytestmark = pytest.mark.slow
SMALL = ("task.names=[milk]", "env=galahad", "env.render_size=16", "env.settle_steps=4")
MENDS = {
    "mirrored": {"env.flip=vertical"},
    "rotated": {"env.flip=none"},
    "upside_down": {"env.flip=horizontal"},
    "swapped": {"env.swap_cameras=true"},
    "bgr": {"env.channels=bgr"},
    "w_first": {"env.state_layout=quaternion_wxyz"},
    "inverted": {"env.gripper=inverted"},
    "zero_to_one": {"env.gripper=one_is_open"},
    "metres": {"env.translation_scale=20", "env.rotation_scale=2"},
    "absolute": {"env.control=absolute"},
    "lower_case": {"env.language=auto"},
    "short_chunk": {"env.chunk_size=2"},
}


class Fussy(Obedient):
    """Scripted. It stands still unless its image and state are just right, which gives no hint."""

    def __init__(self):
        super().__init__()
        self.traits, self.queries = PolicyTraits(scripted=True, privileged=True), 0

    def act(self, observation):
        self.queries += 1
        image, state = observation.image("agentview"), observation.state
        sees = np.array_equal(image, observation.rgb("agentview", len(image))[:, ::-1])
        if sees and np.allclose(state[3:6], [np.pi, 0, 0], atol=0.01):
            return super().act(observation)
        return np.tile([0, 0, 0, 0, 0, 0, -1.0], (observation.chunk_size, 1))


def diagnose(policy, folder, *overrides):
    arguments = [*FAKE, *SMALL, *overrides]
    return galahad.diagnose(policy, arguments, folder, config_dirs=[USER_OPTIONS], quiet=True)


def long(*cases):
    return [pytest.param(each, marks=pytest.mark.long) for each in cases]


@pytest.mark.parametrize(
    "faults",
    [
        "mirrored+metres",
        *long(*MENDS, "bgr+swapped", "w_first+zero_to_one", "upside_down+inverted", "rotated+bgr"),
    ],
)
def test_it_finds_what_was_planted_and_no_more(faults, tmp_path):
    inner, faults = Fussy(), faults.split("+")
    found = diagnose(Planted(inner, faults), tmp_path)
    assert set(found.overrides) == set().union(*(MENDS[each] for each in faults))
    assert (found.sound, found.before.k, found.after.k) == (False, 0, found.after.n)
    assert inner.queries <= found.queries <= 3000
    page = found.page.read_text()
    assert found.try_line() in page and page.count("<img") == 6 and page.count("<svg") == 14
    record = json.loads((tmp_path / "diagnosis.json").read_text())
    assert record["overrides"] == found.overrides
    assert sum(each["queries"] for each in record["episodes"]) == found.queries


def test_a_small_budget_is_kept_and_named(tmp_path):
    inner = Fussy()
    found = diagnose(Planted(inner, ["bgr"]), tmp_path, "diagnose.budget=45")
    assert inner.queries == found.queries <= 45
    assert not found.sound and not found.overrides and "raise diagnose.budget" in str(found)


def test_a_policy_that_always_raises_gets_no_rate_and_its_error_stays_text(tmp_path):
    def broken(observation):
        raise ValueError("<b>no weights</b>")

    found = diagnose(broken, tmp_path, "diagnose.budget=60")
    assert (found.sound, found.before.n, found.before.n_left_out) == (False, 0, 10)
    assert "mostly ends in errors" in str(found) and "wrong weights" not in str(found)
    assert "<b>no weights</b>" in str(found) and "<b>no weights" not in found.page.read_text()


def test_the_page_shows_the_state_that_the_model_gets(tmp_path):
    class Blind(Obedient):
        def prepare(self, contract, normalizer):
            return Serving({"zero_state": True})

    assert "State: " + "0.000 " * 8 in diagnose(Blind(), tmp_path).page.read_text()


def test_a_server_that_goes_down_ends_the_diagnosis_with_its_cause(tmp_path):
    class Fading(Fussy):
        def act(self, observation):
            if self.queries > 25:
                raise FatalError("The server is gone.")
            return super().act(observation)

    with pytest.raises(FatalError, match="The server is gone"):
        diagnose(Planted(Fading(), ["bgr"]), tmp_path)


@pytest.mark.parametrize("override", ["diagnose.budget=0", "diagnose.budget=x", "diagnose.budge=9"])
def test_a_bad_budget_is_refused(override, tmp_path):
    with pytest.raises(InputError, match=r"diagnose\.budget"):
        diagnose(Fussy(), tmp_path, override)


@pytest.mark.parametrize(
    ("policy", "code", "words"),
    [("obedient", 0, "is sound"), ("random", 1, "nothing that was tried helps")],
)
def test_the_command_proposes_nothing(policy, code, words, tmp_path):
    swap = "swap.to=orange_juice_1", "counterfactual=true"  # As pasted from a run.
    arguments = fake(*SMALL, *swap, f"policy={policy}")
    printed = galahad_here("diagnose", *arguments, "--out", tmp_path, code=code)
    assert words in printed and "Try:" not in printed


def test_the_overrides_can_be_pasted_into_a_shell(tmp_path):
    class NeedsOpening(Fussy):
        def act(self, observation):
            return super().act(observation) * (observation.robot.gripper_qpos[0] > 0.01)

    closing = "env.settle_action=[0,0,0,0,0,0,1]", "env.settle_steps=10"
    found = diagnose(NeedsOpening(), tmp_path, *closing)
    assert shlex.split(found.try_line()) == ["Try:", "env.settle_action=[0,0,0,0,0,0,0]"]


def test_it_follows_a_task_with_a_fixture(tmp_path):
    overrides = "task.suite=libero_goal", "task.names=[turn_on]", "env.translation_scale=0.01"
    found = diagnose(Planted(Obedient(skills="always")), tmp_path, *overrides)
    assert found.overrides == ["env.translation_scale=1"]


@pytest.mark.long
def test_it_follows_a_task_with_two_objects(tmp_path):
    overrides = "task.suite=libero_10", "task.names=[soup_and_the_tomato]", "env.max_steps=520"
    found = diagnose(Planted(Obedient(skills="always"), ["inverted"]), tmp_path, *overrides)
    assert found.overrides == ["env.gripper=inverted"]
