import json

import pytest
import yaml

from galahad.api.reproducing import reproduce
from galahad.errors import InputError
from galahad.records.pin import Expected, PinnedEpisode, pin_of
from galahad.run.reproduction import (
    DIFFERENT,
    IDENTICAL,
    NOT_COMPARED,
    ROUNDING,
    SAME_TRACK,
    SAME_VERDICT,
    compare,
)
from tests.command import USER_OPTIONS, galahad_here, tree_bytes
from tests.records.pins import pin_text

pytestmark = pytest.mark.slow

TRUSTED = ("executor=inline", "--trust", "--config-dir", USER_OPTIONS)


@pytest.fixture
def pin(whole_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pin.yaml").write_text(pin_text(whole_run))
    return tmp_path / "pin.yaml"


def again(pin, policy=None, overrides=None):
    overrides = {"executor": "inline", **(overrides or {})}
    return reproduce(pin, policy, overrides, config_dirs=[USER_OPTIONS], trust=True, quiet=True)


def edit(pin, change):
    values = yaml.safe_load(pin.read_text())
    change(values, values["jobs"][0])
    pin.write_text(yaml.safe_dump(values))


def test_a_pin_comes_out_the_same_in_silence_and_without_its_wandb(whole_run, pin, capfd):
    edit(pin, lambda _, job: job["config"]["wandb"].update(mode="offline"))
    results = again(pin)
    assert results.identical and results.differences == [] and "6 of 6" in repr(results)
    assert {each.episode_id for each in results.comparisons} == set(results.episodes.episode_id)
    assert tree_bytes(results.folder) == tree_bytes(whole_run)
    manifest = json.loads((results.folder / "manifest.json").read_text())
    assert manifest["config"]["wandb"]["mode"] == "disabled"
    assert capfd.readouterr() == ("", "")


def test_outside_code_needs_trust(pin):
    with pytest.raises(InputError, match=r"my_policies\.Drifter"):
        reproduce(pin)


@pytest.mark.parametrize(
    "field", [*sorted(PinnedEpisode.model_fields.keys() - {"expected"}), *Expected.model_fields]
)
def test_no_edited_field_of_an_episode_passes_for_the_same(whole_run, field):
    (real,) = pin_of(whole_run).jobs
    values = real.model_dump()
    episode = values["episodes"][2]
    part = episode if field in episode else episode["expected"]
    if field == "turns":
        part, field = episode["turns"][0], "step"
    if field == "beginning":
        part, field = part[field], "state"
    if field == "tags":
        part[field] = {"kind": "x"}
    else:
        part[field] += 1 if isinstance(part[field], int) else "x"
    results = [each.result for each in compare(real.model_validate(values), real)]
    assert [number for number, result in enumerate(results) if result != IDENTICAL] == [2]


def test_an_edited_sentence_and_a_removed_episode_fail_the_command(pin):
    def change(values, job):
        job["episodes"][2]["instruction_B"] = "dance"
        del job["episodes"][5]
        values["n_episodes"] = 5

    edit(pin, change)
    shown = galahad_here("reproduce", pin, *TRUSTED, code=1)
    assert "instruction_B: was dance" in shown and "the pin doesn't list it" in shown
    assert f"4 of 6 episodes came out the same, bit for bit; 2 {DIFFERENT}" in shown


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pin, job: pin.update(n_episodes=600), "n_episodes is 600, but it lists 6"),
        (lambda pin, job: job["episodes"].__setitem__(0, job["episodes"][1]), "episode twice"),
        (lambda pin, job: job.update(environment={}), "has no environment"),
        (lambda pin, job: pin.update(jobs=[job, job], n_episodes=12), "sweep is false"),
        (lambda pin, job: pin.update(jobs=[job, job], n_episodes=12, sweep=True), "same folder"),
    ],
)
def test_a_pin_that_contradicts_itself_is_refused(pin, change, cause):
    edit(pin, change)
    with pytest.raises(InputError, match=cause):
        again(pin)


def as_from_another_processor(_, job):
    for episode in job["episodes"]:
        episode["expected"] = {
            key: episode["expected"][key] for key in ("status", "verdict", "n_steps")
        }
        episode["expected"]["track"] = "0" * 32
    job["environment"]["versions"]["numpy"] = "1.0"


def test_another_machines_rounding_is_no_failure_but_another_verdict_is(pin):
    edit(pin, as_from_another_processor)
    shown = galahad_here("reproduce", pin, *TRUSTED, "--out", "first")
    assert "6 of 6 episodes came out the same, 0 bit for bit and 6 but for rounding." in shown
    results = again(pin)
    assert results.same and not results.identical
    edit(pin, lambda _, job: job["episodes"][0]["expected"].update(verdict="GRASPED_B"))
    shown = galahad_here("reproduce", pin, *TRUSTED, "--out", "second", code=1)
    assert f"5 but for rounding; 1 {DIFFERENT}" in shown


@pytest.mark.parametrize(
    "change",
    [
        lambda job: job["config"]["policy"].update(speed=0.123),
        lambda job: job["environment"]["versions"].update(mujoco="3.3.1"),
        lambda job: job["environment"]["serving"].update(weights_sha256="0"),
    ],
)
def test_another_track_is_not_put_down_to_rounding_if_anything_else_differs(whole_run, change):
    (real,) = pin_of(whole_run).jobs
    values = real.model_dump()
    as_from_another_processor(None, values)
    change(values)
    assert {each.result for each in compare(real.model_validate(values), real)} <= {SAME_VERDICT}


@pytest.mark.parametrize(
    ("state", "offset", "result"),
    [("other", 1e-12, ROUNDING), ("other", 1e-3, SAME_VERDICT), (None, 0, SAME_VERDICT)],
)
def test_rounding_shows_at_once_and_starts_small(whole_run, state, offset, result):
    (real,) = pin_of(whole_run).jobs
    values = real.model_dump()
    expected = values["episodes"][0]["expected"]
    began = expected["beginning"]
    began.update(state=state or began["state"], hand=[each + offset for each in began["hand"]])
    expected["track"] = "0" * 32
    assert compare(real.model_validate(values), real)[0].result == result


def test_a_part_of_a_pin_is_not_the_whole(pin):
    results = again(pin, overrides={"task.trials": [1], "arm": "renamed"})
    assert [each.result for each in results.comparisons] == [NOT_COMPARED] * 3 + [IDENTICAL] * 3
    assert not results.identical and "3 not compared" in repr(results)


def test_another_option_is_named_among_the_differences(pin):
    results = again(pin, "idle")
    assert not results.identical and results.differences[0] == "policy: was drifter, is idle"


def test_a_sweep_of_which_no_job_starts_is_refused(pin):
    edit(pin, lambda values, _: values.update(sweep=True))
    with pytest.raises(InputError, match=r"No job.*trials"):
        again(pin, overrides={"task.trials": 999})


OLD_FOLDER_HASH = "sha256:aa+sha256:bb"


@pytest.mark.parametrize(
    ("part", "name", "then", "now"),
    [
        ("versions", "policy.path", OLD_FOLDER_HASH, "sha256:all-cc"),
        ("versions", "policy.path", "sha256:aa", "sha256:cc"),
        ("versions", "policy.checkpoint", None, "sha256:cc"),
        ("serving", "weights", None, "sha256:cc"),
        ("serving", "protocol", "openpi", "openpi"),  # A server that doesn't state its weights.
    ],
)
def test_weights_that_differ_or_cant_be_checked_never_pass_for_rounding(
    whole_run, part, name, then, now
):
    (real,) = pin_of(whole_run).jobs
    old, new = real.model_dump(), real.model_dump()
    as_from_another_processor(None, old)
    old["environment"][part] |= {name: then} if then else {}
    new["environment"][part][name] = now
    compared = compare(real.model_validate(old), real.model_validate(new))
    assert {each.result for each in compared} == {SAME_VERDICT}


def test_an_old_pins_track_with_a_verdict_of_former_rules_is_called_that(pin):
    def credited(_, job):
        expected = job["episodes"][2]["expected"]
        del expected["beginning"]
        expected["verdict"] = "COMPLETED_B"

    edit(pin, credited)
    results = again(pin)
    (other,) = (each for each in results.comparisons if each.result != IDENTICAL)
    assert other.result == SAME_TRACK and "rules of scoring" in other.detail
    assert not results.same and f"1 {SAME_TRACK}" in repr(results)
