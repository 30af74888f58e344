"""The best of several checkpoints, in the fake world."""

import json
import shutil

import pytest

import galahad
from galahad.api.endings import RunStopped
from galahad.errors import InputError
from galahad.records.run import Run, find_runs
from galahad.tasks.catalog import find_task
from tests.command import USER_OPTIONS, fake, galahad_here, rows_of, tree_bytes
from tests.user_options.patchy import Patchy

pytestmark = pytest.mark.slow

SCENES = {"task.names": ["milk", "butter"], "task.trials": 5, "swap": "none"}
FAKE = SCENES | {"sim": "fake", "executor": "inline", "audit": "none", "env.settle_steps": 2}


def select(policies, out, **more):
    return galahad.select(policies, FAKE | more, out, config_dirs=[USER_OPTIONS], quiet=True)


def three():
    return {"idle": Patchy(0), "half": {"policy": "patchy", "policy.skill": 0.4}, "all": Patchy(1)}


def trials_of(folder):
    return {row["trial"] for row in rows_of(folder)}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return select(three(), tmp_path_factory.mktemp("selection") / "run")


def test_it_chooses_the_best_and_every_view_has_only_scenes_that_did_not_choose_it(whole):
    idle, half, best = (trials_of(run.path) for run in find_runs(whole.folder / "candidates"))
    assert whole.best == "all" and idle < best and half <= best
    held_out = set(range(5)) - best
    for results in (whole, galahad.load(whole.folder), galahad.load(whole.folder.parent)):
        assert set(results.episodes.trial) == held_out and set(results.episodes.arm) == {"all"}
        assert results.metrics["n"] == 2 * len(held_out) > 0
    record = json.loads((whole.folder / "selection.json").read_text())
    assert set(record["measured_on_trials"]) == held_out
    assert all(run.manifest.caveats for run in find_runs(whole.folder / "candidates"))
    assert not Run(whole.folder).manifest.caveats


def test_the_winners_run_never_grows_onto_the_scenes_that_chose_it(whole):
    with pytest.raises(InputError, match="keeps its size"):
        galahad.resume(whole.folder, Patchy(1), {"task.trials": 5}, quiet=True)
    with pytest.raises(InputError, match="finished selection"):
        select(three(), whole.folder)


class Mortal(Patchy):
    """Ctrl-C comes in the first episode that begins once `path` exists."""

    def __init__(self, path):
        super().__init__()
        self.path = path

    def act(self, observation):
        if self.path and self.path.exists() and len(rows_of(self.path.parent)) == self.rows:
            raise KeyboardInterrupt
        return super().act(observation)


@pytest.mark.parametrize(("run", "rows"), [("candidates/2", 3), (".", 1)])
def test_it_goes_on_after_a_stop_with_the_same_result(whole, tmp_path, run, rows):
    mortal = Mortal(tmp_path / run / "manifest.json")
    mortal.rows = rows
    with pytest.raises(KeyboardInterrupt):
        select(three() | {"all": mortal}, tmp_path)
    mortal.path = None
    with pytest.raises(InputError, match="other checkpoints or settings"):
        select(three() | {"all": mortal}, tmp_path, seed=1)
    mortal.fingerprint, stated = "trained further", mortal.fingerprint
    with pytest.raises(InputError, match="trained further"):
        select(three() | {"all": mortal}, tmp_path)
    mortal.fingerprint = stated
    again = select(three() | {"all": mortal}, tmp_path, **{"executor.workers": 2})
    assert again.best == whole.best and again.complete
    for place in (".", "candidates/0", "candidates/1", "candidates/2"):
        ours, theirs = (rows_of(each.folder / place) for each in (again, whole))
        assert [(e["task"], e["trial"], e["n_steps"]) for e in ours] == [
            (e["task"], e["trial"], e["n_steps"]) for e in theirs
        ]
    assert tree_bytes(tmp_path / "candidates/1") == tree_bytes(whole.folder / "candidates/1")


def test_the_winner_is_measured_with_the_weights_that_won(tmp_path):
    class Retrained(Patchy):
        def prepare(self, contract, normalizer):
            self.fingerprint = str("best" in json.loads((tmp_path / "selection.json").read_text()))
            return super().prepare(contract, normalizer)

    with pytest.raises(InputError, match="weights"):
        select({"idle": Patchy(0), "moving": Retrained()}, tmp_path)
    with pytest.raises(InputError, match="galahad select"):
        galahad.resume(tmp_path, quiet=True)


def test_a_crash_is_no_better_than_a_failure_and_a_function_needs_no_fingerprint(tmp_path):
    steady = Patchy(1)

    def function(observation):
        if observation.step == 0:
            steady.reset(observation.seed)
        return steady.act(observation)

    function.traits = steady.traits
    crashing = Patchy(0.6, crashes=True)
    assert select({"crashing": crashing, "steady": function}, tmp_path).best == "steady"
    assert {row["verdict"] for row in rows_of(tmp_path / "candidates/0")} == {"SUCCESS", None}


def test_errors_that_could_change_the_winner_must_be_run_again(tmp_path):
    # "all" would succeed everywhere, but for the episodes in which the network is down.
    policies = {"half": Patchy(0.6), "all": Patchy(0.3, crashes=True)}
    with pytest.raises(RunStopped, match=r"resume \S+candidates/1 --retry-errors"):
        select(policies, tmp_path)
    assert not (tmp_path / "manifest.json").exists()
    policies["all"].skill = 1
    galahad.resume(tmp_path / "candidates/1", policies["all"], retry_errors=True, quiet=True)
    assert select(policies, tmp_path).best == "all"


@pytest.mark.parametrize("batch", [1, 2])
def test_only_one_checkpoint_is_loaded_at_a_time(tmp_path, batch):
    large = {"policy": "patchy", "policy._target_": "patchy.Large"}
    keys = {"executor": "local", "executor.batch": batch, "task.names": "milk"}
    assert select({"first": large, "second": large}, tmp_path, **keys).complete


def test_the_command_takes_a_sweep_and_concludes_once(tmp_path):
    keys = ("policy=patchy", "policy.skill=0,1", "task.names=[milk]", "task.trials=5", "swap=none")
    printed = galahad_here("select", *fake(*keys, "wandb=offline"), "--out", tmp_path)
    assert printed.count("95% interval") == 1 and "Best: policy.skill=1." in printed
    assert [each.parent for each in tmp_path.rglob("report.html")] == [tmp_path]
    assert [each.parent.parent for each in tmp_path.rglob("offline-run-*")] == [tmp_path]


@pytest.mark.parametrize(
    ("policies", "more", "cause"),
    [
        ({"a": "obedient"}, {}, "two or more"),
        (["obedient", "idle"], {}, "by name"),
        ({100: "obedient", 200: "idle"}, {}, "some text"),
        ({"a": "obedient", "b": "idle"}, {"task.trials": 4}, "at least 5"),
        ({"a": "obedient", "b": "idle"}, {"sample": 6}, "remove sample"),
        ({"a": "obedient", "b": "idle"}, {"deadline": 60}, "remove deadline"),
        ({"a": "obedient", "b": {"seed": 1}}, {}, "different episodes"),
        ({"a": "obedient", "b": ["policy.skils=never"]}, {}, "policy.skills"),
    ],
)
def test_it_refuses_before_any_episode(tmp_path, policies, more, cause):
    with pytest.raises(InputError, match=cause):
        select(policies, tmp_path / "run", **more)
    assert not (tmp_path / "run").exists()


@pytest.mark.long
@pytest.mark.simulator
def test_it_refuses_layouts_that_would_be_drawn_anew_for_each_stage(tmp_path):
    shutil.copy(find_task("libero_object", "milk").bddl_path, tmp_path / "mine.bddl")
    own = {"task.folder": tmp_path, "task.names": None, "sim": "fast"}
    with pytest.raises(InputError, match="write-init"):
        select(three(), tmp_path / "run", **own)


def test_it_leaves_a_used_folder_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        select(three(), tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]
