"""A task of LIBERO-PRO differs from its base task in the one thing that its suite changes."""

import random

import numpy as np
import pytest

from galahad.analysis.caveats import pairing_caveats
from galahad.analysis.comparisons import Pairing
from galahad.analysis.results import load_results
from galahad.config.compose import compose
from galahad.experiment.plan import make_plan
from galahad.records.hashing import derive_seed
from galahad.records.migration import upgrade_config
from galahad.records.run import Run
from galahad.reporting.page.data import episode_data
from galahad.tasks.catalog import find_task, load_task, suite_names, task_names
from galahad.tasks.variants import base_suite, variant_kind, variant_of, with_base
from tests.command import fake, galahad_here, inline_run

SUITES = [name for name in suite_names() if base_suite(name)]


def planned(*overrides):
    return make_plan(compose(list(overrides)))


def variants(suite):
    bases = (load_task(base_suite(suite), name) for name in task_names(base_suite(suite)))
    return [variant_of(task) for base in bases if (task := with_base(suite, base))]


def test_every_suite_that_varies_one_is_known():
    assert len(SUITES) == 45
    assert sum(len(variants(suite)) for suite in SUITES) == 448  # Two have no init states.


@pytest.mark.parametrize("suite", SUITES)
def test_the_files_differ_as_the_manual_says(suite):
    kind = variant_kind(suite)
    for each in variants(suite):
        ours, theirs = each.task.problem, each.base.problem
        assert (set(each.own_goal(theirs.goal)) != set(ours.goal)) == (kind == "task")
        assert (set(each.own_goal(theirs.init)) <= set(ours.init)) == (kind != "swap")
        assert len(ours.objects) - len(theirs.objects) == (kind == "with")
        assert bool(each.names) == (kind == "object")
        # Reports say that no pair shares a layout. The arm starts otherwise in every one.
        rows = len(each.task.init_states)
        arms = each.task.init_states[:, 1:8], each.base.init_states[:rows, 1:8]
        assert np.abs(arms[0] - arms[1]).max(axis=1).min() > 1e-6


@pytest.mark.parametrize("suite", SUITES)
def test_a_plan_differs_from_its_base_plan_in_one_thing(suite):
    draw, kind = random.Random(suite), variant_kind(suite)
    common = f"seed={draw.randrange(1000)}", f"task.trials=[{draw.randrange(10)}]"
    common += ("swap.unfit=skip", f"env={draw.choice(['libero', 'galahad'])}")
    # The only two of its tasks that have a default switch have no init states.
    common += (f"swap.untrained={suite == 'libero_10_with_milk'}",)
    names = ",".join(each.task.name for each in variants(suite))
    for swap in ("swap=none", "swap=at_step"):
        bases = {e.scene: e for e in planned(f"task.suite={base_suite(suite)}", swap, *common)}
        for ours in planned(f"task.suite={suite}", f"task.names=[{names}]", swap, *common):
            theirs = bases.get(ours.base_cell[:3])
            if theirs is None:  # The base task has no default switch.
                assert kind in ("task", "swap") and ours.new_goal
                continue
            assert (ours.max_steps, ours.env_seed) == (theirs.max_steps, theirs.env_seed)
            assert kind in ("lan", "task") or ours.instruction_A == theirs.instruction_A
            if ours.base_cell != theirs.cell:
                assert kind in ("task", "swap") and ours.new_goal
                continue
            assert (ours.policy_seed, ours.trained) == (theirs.policy_seed, theirs.trained)
            assert kind == "lan" or ours.instruction_B == theirs.instruction_B


def test_a_switch_is_in_the_suites_own_words_and_names():
    (base,), (lan,), (looks,) = (
        planned(f"task.suite=libero_object{end}", "task.names=[milk]")
        for end in ("", "_lan", "_object")
    )
    other = find_task("libero_object_lan", base.B.removesuffix("_1"))
    assert lan.instruction_B == other.bddl_sentence != base.instruction_B
    assert looks.new_goal == (("in", base.B, "red_basket_1_contain_region"),)


def test_words_that_rest_on_where_things_stand_are_not_carried_into_a_swap():
    for family, part in (("libero_goal", "front_of_the_stove"), ("libero_spatial", "between")):
        base = find_task(family, part)
        for kind, is_kept in (("swap", False), ("lan", True)):
            variant = variant_of(with_base(f"{family}_{kind}", base))
            assert variant.keeps_meaning(base.file_sentence, base.goal) is is_kept


@pytest.mark.parametrize("suite", ["libero_goal_with_red_box", "libero_object_object"])
def test_a_sample_is_that_of_the_base_suite(suite):
    ours, theirs = (
        planned(f"task.suite={name}", "task.trials=5", "sample=7")
        for name in (suite, base_suite(suite))
    )
    assert {each.base_cell for each in ours} == {each.cell for each in theirs}


def test_a_stored_config_keeps_the_variants_own_sentence_and_seeds():
    assert upgrade_config({"task": {}}, 3)["task"]["as_base"] is False
    (each,) = planned(
        "task.suite=libero_object_swap", "task.names=[milk]", "task.as_base=false", "swap=none"
    )
    assert (each.base, each.instruction_A) == (None, "Pick the milk and place it in the basket")
    assert each.env_seed == derive_seed("env", each.seed, each.suite, each.task, 0)


def test_a_report_pairs_each_variant_with_its_base_and_with_no_other(tmp_path):
    runs = {
        "mug": ["task.suite=libero_object_with_mug"],
        "looks": ["probe=pro_object"],
        "base": [],
        "plain": ["probe=reach"],
        "apart": ["task.suite=libero_object_with_mug", "task.as_base=false"],
    }
    for name, own in runs.items():
        inline_run(tmp_path / name, *fake("task.names=[milk]", "task.trials=2", *own))
    groups = load_results([tmp_path / name for name in runs]).groups
    pairing = Pairing(groups)
    pairs = [each for each in pairing.comparisons if each.variant]
    assert len(groups) == 5
    assert sorted(e.what_differs.words for e in pairs) == ["how objects look", "one added object"]
    assert all(each.is_fully_matched and len(each.matched) == 2 for each in pairs)
    assert any("other initial states" in each.text for each in pairing_caveats(pairing, ()))


MILK = ("task.names=[milk]", "task.trials=2")


@pytest.mark.parametrize("ours, theirs", [("_with_mug", ""), ("", "_object"), ("_lan", "")])
def test_until_and_the_page_pair_a_variant_with_its_base(tmp_path, ours, theirs):
    other, own = tmp_path / "other", tmp_path / "own"
    inline_run(other, *fake(*MILK, f"task.suite=libero_object{theirs}"))
    inline_run(own, *fake(*MILK, f"task.suite=libero_object{ours}", f"until.differs_from={other}"))
    until = Run(own).manifest.until
    assert (until.reason, len(until.other)) == ("exhausted", 2)
    data, _ = episode_data(load_results([other, own]), {})
    cells = [each[data["columns"].index("cell")] for each in data["episodes"]]
    assert sorted(cells) == [0, 0, 1, 1]


def test_two_jobs_take_turns_only_if_one_runs_the_base(tmp_path):
    def sweep(name, suites, **options):
        rule = "until.differs_from=other_job", f"hydra.sweep.dir={tmp_path / name}"
        return galahad_here("-m", *fake(*MILK, f"task.suite={suites}"), *rule, **options)

    sweep("paired", "libero_object,libero_object_object")
    assert [Run(tmp_path / "paired" / job).manifest.until.scenes for job in "01"] == [2, 2]
    sweep("apart", "libero_object_with_mug,libero_object_object", code=2)
    assert not list((tmp_path / "apart").glob("*/episodes.jsonl"))


@pytest.mark.simulator
@pytest.mark.long
def test_a_clip_shows_a_variant_with_other_objects_beside_its_base(tmp_path):
    from galahad.sim.replay import Replayer
    from galahad.video.labels import caption
    from galahad.video.rendering import EpisodeFrames, render_frames
    from galahad.video.selection import select

    runs = [tmp_path / suite for suite in ("libero_object", "libero_object_object")]
    for run in runs:
        short = "policy=hover", "env.max_steps=3", "swap.step=1", "audit=none"
        inline_run(run, f"task.suite={run.name}", "task.names=[milk]", *short)
    results = load_results(runs)
    chosen = select(results, [each.address for each in select(results).episodes])
    assert all(run.name in caption(chosen).replace(",", " ").split() for run in runs)
    sides = [EpisodeFrames.of(each, tmp_path / str(n)) for n, each in enumerate(chosen.episodes)]
    views = render_frames(Replayer(), sides, 64, {0}).views
    assert sorted(name for view in views for name in view.spheres if "basket" in name) == [
        "basket_1",
        "red_basket_1",
    ]
