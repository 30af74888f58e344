from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from galahad.alignment.lint import lint_sentence
from galahad.config import CONF_DIR
from galahad.config.compose import compose
from galahad.config.options import build
from galahad.errors import InputError
from galahad.experiment.plan import make_plan
from galahad.experiment.probe import Paraphrase
from galahad.scoring import metrics
from galahad.tasks.catalog import select_tasks

pytestmark = pytest.mark.slow

FAMILIES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")


def plan(*overrides):
    return make_plan(compose(overrides))


def test_the_battery_plans_an_arm_for_every_probe():
    experiment = yaml.safe_load((CONF_DIR / "experiment/battery.yaml").read_bytes())
    names = experiment["hydra"]["sweeper"]["params"]["probe"].split(",")
    assert {*names, "none", "wordings"} == {path.stem for path in CONF_DIR.glob("probe/*.yaml")}
    for name in names:
        (episode,) = plan(f"probe={name}", "task.names=[milk]")
        assert episode.schedule == ("from_start" if name == "swap2" else "none")


def test_task_sends_and_scores_what_the_bddl_asks_for():
    (episode,) = plan("probe=task", "task.names=[milk]", "env=openpi")
    assert (episode.suite, episode.A, episode.new_goal) == ("libero_object_task", "butter_1", None)
    assert episode.instruction_A == "Pick the butter and place it in the basket"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_perturbation_follows_the_suite_that_was_asked_for(family):
    for probe in ("task", "pro_lan", "pro_object", "pro_swap"):
        episodes = plan(f"probe={probe}", f"task.suite={family}")
        assert [each.suite for each in episodes] == [f"{family}_{probe.removeprefix('pro_')}"] * 10


def test_a_perturbed_suite_is_not_perturbed_twice():
    assert plan("probe=pro_lan", "task.suite=libero_goal_task")[0].suite == "libero_goal_lan"


def test_a_suite_without_perturbations_is_refused():
    with pytest.raises(InputError, match="no _task version of libero_90"):
        plan("probe=task", "task.suite=libero_90")


def test_probes_of_one_suite_share_their_scenes_and_seeds():
    names = ("reach", "nonsense", "occ", "do_nothing", "paraphrase")
    episodes = [plan(f"probe={name}", "task.names=[milk]")[0] for name in names]
    assert len({(each.cell, each.env_seed, each.policy_seed) for each in episodes}) == 1
    assert [each.arm for each in episodes] == [f"obedient/{name}" for name in names]


def test_a_paraphrase_changes_every_sentence_and_keeps_what_it_names():
    probe = build(compose(["probe=paraphrase"]).probe, "probe")
    perturbed = [f"{family}_{kind}" for family in FAMILIES for kind in ("task", "lan")]
    for suite in (*FAMILIES, "libero_90", *perturbed):
        for seed, task in enumerate(select_tasks(suite, None)):
            sentence = task.bddl_sentence
            reworded = probe.reword(sentence, task, seed)
            assert sentence != reworded == probe.reword(sentence, task, seed)
            assert lint_sentence(reworded, task.problem) == lint_sentence(sentence, task.problem)


def test_a_paraphrase_that_changes_nothing_is_refused():
    with pytest.raises(InputError, match="changes no word"):
        Paraphrase({"pick": ["grab"]}).reword("fetch the pickle", None, 0)


def scene(*hand):
    """The hand passes these x, high over a target at 0, a decoy at 0.2 and a basket at 0.03."""
    places = {"target": 0.0, "decoy": 0.2, "basket": 0.03, "stove": 0.04}
    return SimpleNamespace(
        eef=np.array([[x, 0, 0.5] for x in hand]),
        body_names=np.array(list(places)),
        body_movable=np.array([True, True, True, False]),
        path_of=lambda name: np.array([places[name], 0, 0]),
    )


def episode(**fields):
    owners = {"target": "target", "basket_region": "basket"}
    usual = {"A": "target", "B": None, "new_goal": None, "sends": "nothing", "owners": owners}
    return SimpleNamespace(**usual | fields, earlier_turns=())


@pytest.mark.parametrize(
    ("hand", "expected"), [([0.04], True), ([0.09], True), ([0.1], False), ([0.01, 0.2], False)]
)
def test_reach_compares_the_target_with_distractors_alone(hand, expected):
    assert metrics.reached(episode(), scene(*hand)) is expected


@pytest.mark.parametrize(
    ("hand", "expected"), [([0.16], True), ([0.14], False), ([0.01, 0.18], False)]
)
def test_obeyed_name_needs_the_decoy_near_and_nearer(hand, expected):
    told = episode(B="decoy", new_goal=(), sends="new")
    assert metrics.obeyed_name(told, 0, scene(*hand), near=0.05) is expected


def test_no_score_applies_to_a_swap_in_mid_episode():
    swapped = episode(B="decoy", new_goal=(), sends="new")
    assert metrics.named_object(swapped, 12) is None
    assert metrics.obeyed_name(swapped, 12, scene(0.2), near=0.05) is None
    assert metrics.reached(swapped, scene(0.2)) is None
