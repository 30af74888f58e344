"""The `perturb` group: what is planned, and that a run's records follow it."""

import pytest

from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.plan import make_plan
from galahad.records.schema import Episode
from tests.manual import ROOT, Page

KINDS = ("camera", "light", "texture", "noise", "robot")


def plan(*overrides, folders=()):
    return make_plan(compose(["task.names=[milk]", "task.trials=4", *overrides], folders))


@pytest.mark.parametrize("kind", KINDS)
def test_a_draw_follows_from_the_scene_and_pairs_with_the_unperturbed_episode(kind):
    plain, changed = plan(), plan(f"perturb={kind}")
    for one, other in zip(plain, changed, strict=True):
        assert (other.perturbation.kind, other.perturbation.level) == (kind, 3)
        assert other.episode_id != one.episode_id
        assert other.model_copy(update={"perturbation": None, "episode_id": one.episode_id}) == one
        assert Episode.model_validate_json(other.model_dump_json()) == other
    draws = {each.trial: each.perturbation for each in changed}
    assert len(set(draws.values())) > 1
    crossed = plan(f"perturb={kind}", "policy=stubborn", "counterfactual=true", "repeats=2")
    assert all(each.perturbation == draws[each.trial] for each in crossed)


def test_level_0_changes_no_byte():
    plain = [each.model_dump_json() for each in plan()]
    assert [each.model_dump_json() for each in plan("perturb=robot", "perturb.level=0")] == plain
    assert "perturbation" not in plain[0]


@pytest.mark.parametrize(
    "overrides", [("perturb=light", "perturb.level=6"), ("perturb.level=2",), ("+perturb.level=2",)]
)
def test_a_level_that_means_nothing_is_refused(overrides):
    with pytest.raises(InputError, match=r"perturb\.level"):
        plan(*overrides)


def test_the_manuals_own_kind(tmp_path):
    for name, text in Page((ROOT / "docs/robustness.md").read_text()).files().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for episode in plan("perturb=bumped", folders=[tmp_path / "my_options"]):
        assert episode.perturbation.kind == "bumped"
        assert 0 < abs(episode.perturbation.camera.pan) <= 4
