"""What someone whose policy is a Python object meets on the way to a paper."""

import numpy as np
import pytest

import galahad
from galahad.config.compose import compose
from galahad.diagnosis.policy_check import check_policy
from galahad.errors import InputError
from galahad.policies.base import Serving
from galahad.records.run import Run
from galahad.records.schema import PolicyTraits
from galahad.reporting.screen import in_full
from tests.api.test_evaluate import FAKE, OPTIONS
from tests.command import DEMO_CELL, USER_OPTIONS, galahad_here
from tests.reporting.folders import report_of

pytestmark = pytest.mark.slow


class Reads:
    """Scripted: its actions follow the sentence, and it declares chunks of 8."""

    fingerprint = "no weights"
    asked = 0

    def prepare(self, contract, normalizer):
        return Serving(chunk_size=8)

    def act(self, observation):
        self.asked += 1
        return np.tile([len(observation.instruction) / 100, 0, 0, 0, 0, 0, -1], (20, 1))


def test_doctor_asks_the_object_itself(tmp_path):
    config = compose([*DEMO_CELL, "sim=fake", "env.render_size=16"], [USER_OPTIONS])
    policy = Reads()
    levels = {e.topic: e.level for e in check_policy(config, tmp_path, True, policy)}
    assert (levels["instruction"], levels["agentview"]) == ("ok", "warning")
    assert policy.asked and (tmp_path / "wrist.png").exists()


@pytest.mark.parametrize(
    ("keys", "size"),
    [({"env.chunk_size": None}, 8), ({"env.chunk_size": 10}, 10), ({"env": "openpi"}, 5)],
)
def test_a_declared_chunk_size_gives_way_only_to_one_that_the_user_chose(tmp_path, keys, size):
    with pytest.raises(InputError, match=r"env\.chunk_size=null.* env\.chunk_size=10"):
        galahad.evaluate(Reads(), FAKE, tmp_path, **OPTIONS)
    folder = galahad.evaluate(Reads(), FAKE | keys, tmp_path, **OPTIONS).folder
    assert Run(folder).manifest.contract["values"]["chunk_size"] == size


def test_a_server_does_not_cut_a_declared_chunk_either(monkeypatch):
    monkeypatch.setattr("galahad.api.serving.prepare_policy", lambda *_: (Reads(), Serving({}, 8)))
    monkeypatch.delattr("galahad.api.serving._client_command")  # So that it never serves.
    with pytest.raises(InputError, match=r"env\.chunk_size=null"):
        galahad.serve(["policy=random", "env=libero"], port=0)


def test_black_images_are_refused_if_it_is_told_where_objects_are_but_a_pin_runs(tmp_path):
    policy, keys = Reads(), FAKE | {"probe": "occ", "env.chunk_size": 8}
    galahad.evaluate(policy, keys, tmp_path / "run", **OPTIONS)
    galahad_here("pin", tmp_path / "run", "--out", tmp_path / "pin.yaml")
    policy.traits = PolicyTraits(privileged=True)
    with pytest.raises(InputError, match="probe=occ would not blind"):
        galahad.evaluate(policy, keys, tmp_path / "refused", **OPTIONS)
    again = galahad.reproduce(
        tmp_path / "pin.yaml", policy, out=tmp_path / "again", trust=True, **OPTIONS
    )
    assert again.complete and "OCC means nothing" in Run(again.folder).manifest.caveats[0]


def test_a_plain_run_adds_no_pair_of_instructions_and_the_pin_is_run_from_python(tmp_path):
    runs = tmp_path / "plain", tmp_path / "switch"
    plain = {"swap": "none", "task.names": ["milk", "butter"], "task.trials": 2}
    switch = {"task.names": ["milk"], "swap.to": "butter_1", "swap.step": 5}
    unswitched = {key: value for key, value in FAKE.items() if not key.startswith("swap")}
    for keys, folder in zip((plain, switch), runs, strict=True):
        galahad.evaluate(Reads(), unswitched | keys | {"env.chunk_size": 8}, folder, **OPTIONS)
    summary = report_of(*map(Run, runs))
    assert [when for when, _ in summary.told] == ["First told", "Then told"]
    assert summary.told_among == ""
    assert "\n\nSwitch at step 5" in in_full(summary)
    assert report_of(Run(runs[0])).told_among == "one of 2 instructions"
    assert "galahad.reproduce(" in galahad_here("pin", *runs, "--out", tmp_path / "pin.yaml")
