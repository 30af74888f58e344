"""Several suites in one run give what a run of each suite alone gives."""

import json
import shutil
from collections import Counter

import pytest

import galahad
from galahad.analysis.results import results_of
from galahad.config.compose import amend, compose, compose_values
from galahad.config.options import build
from galahad.diagnosis.scenes import Scenes
from galahad.errors import InputError
from galahad.experiment.plan import plan_of
from galahad.policies.checkpoints import check_suite, require_suite
from galahad.records.run import Run
from galahad.video.rendering import PolicyCameras
from tests.command import DRIFTER, USER_OPTIONS, fake_run, galahad_here, tree_bytes
from tests.records.pins import pin_text
from tests.run.in_process import plan

pytestmark = pytest.mark.slow

TWO = "task.suite=[libero_object,libero_goal]"
SWEEP = "-m task.suite=libero_object,libero_goal"
# The second has the first's task names, other goals and the BDDL's sentences.
SUITES = ("libero_object", "libero_object_task", "libero_goal")
NAMES = dict(zip(SUITES, ("milk", "milk", "wine_bottle_on_the_rack"), strict=True))
KEYS = (
    *DRIFTER,
    *("counterfactual=true", "swap.step=3", "swap.untrained=true", "env.settle_steps=2"),
    *("env.suite_steps.libero_object=8", "env.suite_steps.libero_goal=11", "arm=ours"),
)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The run of all, and the run of each suite alone."""
    folder = tmp_path_factory.mktemp("suites")
    for suite, name in NAMES.items():
        fake_run(folder / suite, *KEYS, f"task.suite={suite}", f"task.names=[{name}]")
    names = f"task.names=[milk,{NAMES['libero_goal']}]"
    fake_run(folder / "all", *KEYS, f"task.suite=[{','.join(SUITES)}]", names)
    return Run(folder / "all"), {suite: Run(folder / suite) for suite in SUITES}


def test_each_episode_has_the_bytes_of_its_suites_own_run(runs):
    whole, alone = runs
    parts = [tree_bytes(run.path) for run in alone.values()]
    rows = b"".join(part["episodes.jsonl"] for part in parts)
    expected = {name: data for part in parts for name, data in part.items()}
    assert tree_bytes(whole.path) == expected | {"episodes.jsonl": rows}
    assert len(whole.rows()) == 9


def test_the_manifest_has_each_suites_contract_and_no_false_one(runs):
    whole, alone = runs
    assert not {"max_steps", "language"} & whole.manifest.contract["values"].keys()
    for suite, run in alone.items():
        assert whole.manifest.contract_on(suite) == run.manifest.contract
    assert PolicyCameras.of(whole) == PolicyCameras.of(alone[SUITES[0]])


def test_its_groups_pool_with_those_of_the_lone_runs(runs):
    whole, alone = runs
    groups = results_of([whole, *alone.values()]).groups
    assert [len(group.runs) for group in groups] == [2] * 9
    budgets = {group.plan.suite: group.settings["env.max_steps"] for group in groups}
    assert budgets == dict(zip(SUITES, ("8", "8", "11"), strict=True))


def test_it_resumes_and_reproduces(runs, tmp_path):
    whole = runs[0].path
    cut = shutil.copytree(whole, tmp_path / "cut")
    rows = (cut / "episodes.jsonl").read_text().splitlines(keepends=True)
    (cut / "episodes.jsonl").write_text("".join(rows[:3]))
    for row in rows[3:]:
        shutil.rmtree(cut / "episodes" / json.loads(row)["episode_id"])
    galahad_here("resume", cut)
    assert tree_bytes(cut) == tree_bytes(whole)
    (pin := tmp_path / "pin.yaml").write_text(pin_text(whole))
    options = {"config_dirs": [USER_OPTIONS], "trust": True, "quiet": True}
    again = galahad.reproduce(pin, None, {"executor": "inline"}, out=tmp_path / "again", **options)
    assert again.identical and tree_bytes(again.folder) == tree_bytes(whole)


def test_the_benchmark_is_the_four_usual_suites_unless_one_is_named():
    budgets = {
        (each.suite, each.max_steps) for each in plan("experiment=benchmark", "task.trials=1")
    }
    usual = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520}
    assert budgets == set(usual.items())
    one = plan("experiment=benchmark", "task.suite=libero_goal")
    assert Counter(each.suite for each in one) == {"libero_goal": 500}


@pytest.mark.parametrize(
    ("names", "suites"),
    [
        ("[cream_cheese]", ["libero_object", "libero_goal"]),
        ("[libero_goal/cream_cheese]", ["libero_goal"]),
        ("[turn_on,milk]", ["libero_object", "libero_goal"]),
    ],
)
def test_a_name_counts_in_each_suite_that_has_it(names, suites):
    assert [each.suite for each in plan(TWO, "swap=none", f"task.names={names}")] == suites


def test_each_suite_gets_its_share_of_a_sample_as_if_alone():
    keys = ("swap=none", "task.trials=3")
    alone = [plan(f"task.suite={each}", *keys, "sample=7") for each in SUITES[::2]]
    assert plan(TWO, *keys, "sample=14") == alone[0] + alone[1]
    assert len(plan(TWO, *keys, "sample=1")) == 1


def test_a_skipped_task_counts_against_its_own_suite_alone(tmp_path):
    keys = ("swap.command=put_back", "swap.unfit=skip", "env.max_steps=14", "swap.control=false")
    fake_run(tmp_path, *DRIFTER, TWO, "task.names=[milk,turn_on,on_the_rack]", *keys)
    skipped = {each.plan.suite: list(each.skipped) for each in results_of([Run(tmp_path)]).groups}
    assert skipped == {"libero_object": [], "libero_goal": ["turn_on_the_stove"]}
    assert len(plan(TWO, "task.names=[milk,turn_on]", *keys)) == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task.suite=[]"], "a suite's name"),
        (["task.suite=[libero_goal,libero_goal]"], "listed twice"),
        (["task.suite=[libero_goal,libero_gaol]"], "Unknown suite"),
        ([TWO, "task.names=[libero_goal/milk]"], "No task of libero_object, libero_goal"),
        ([TWO, "task.names=[bowl]"], "tasks of libero_goal"),
        ([TWO, "sample=21"], "20 pairs"),
        ([TWO, "policy=lerobot_groot"], SWEEP),
        ([TWO, "policy=lerobot", "policy.path=ckpt/${task.suite}"], SWEEP),
        (
            [TWO, "policy=openpi", "policy.host='${oc.select:${policy.suite},x}-${policy.suite}'"],
            SWEEP,
        ),
        ([TWO, "policy=vla_eval"], SWEEP),
        ([TWO, "policy=openvla", "policy.suite=${task.suite}_no_noops"], SWEEP),
        ([TWO, "+policy.suite=${task.suite}"], SWEEP),
    ],
)
def test_what_one_run_cant_do_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        plan_of(compose(overrides))


def test_a_checkpoint_for_one_suite_is_refused_on_several():
    both = ["libero_object", "libero_goal"]
    config = compose([TWO, "policy=openvla"])
    for refused in (
        lambda: check_suite("libero_object", both),
        lambda: require_suite(None, both, "It doesn't say."),
        lambda: build(config.policy, "policy").prepare(build(config.env, "env"), None),
    ):
        with pytest.raises(InputError, match=SWEEP):
            refused()
    check_suite("any", both)
    check_suite("libero_goal", ["libero_goal", "libero_goal_task"])


def test_a_list_of_one_is_that_suite():
    keys = ("policy=openvla", "arm=on-${task.suite}")
    assert compose([*keys, "task.suite=[libero_goal]"]) == compose(
        [*keys, "task.suite=libero_goal"]
    )


def test_a_stored_policy_is_told_of_the_suites_that_it_now_runs():
    stored, _ = compose_values(["policy=openvla", "task.suite=libero_goal"])
    assert amend(stored, [TWO])["policy"]["suite"] == ["libero_object", "libero_goal"]
    assert amend(stored, ["policy=groot"])["policy"]["suite"] == "libero_goal"


def test_a_diagnosis_takes_the_suites_in_turn():
    scenes = Scenes(compose([TWO]))
    assert [scenes.episode({}, each).max_steps for each in range(3)] == [280, 300, 280]
