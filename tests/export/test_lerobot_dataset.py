import shutil

import numpy as np
import pytest

pytest.importorskip("lerobot.datasets")  # On collection: its triton crashes after a GL context.

from lerobot.datasets import LeRobotDataset
from lerobot.utils.constants import DONE, REWARD, SUCCESS
from lerobot.utils.feature_utils import dataset_to_policy_features
from torch.utils.data import DataLoader

from galahad import export_dataset, import_episodes
from galahad.errors import InputError
from galahad.records.run import Run
from galahad.sim.simulators import FastSimulator
from galahad.tasks.catalog import load_task
from tests.command import DEMO_CELL, QUIET, galahad, run_into

pytestmark = pytest.mark.extras

EVERY_EPISODE = ("--format", "lerobot", "--outcome", "all")
SLOTS = ["basket", "butter", "chocolate_pudding", "cream_cheese", "milk", "orange_juice"]


@pytest.fixture(scope="module")
def drained(tmp_path_factory):
    """Six steps. The swap is at step 2, and action 4 is the first that is chosen under it."""
    folder = tmp_path_factory.mktemp("drained")
    swap = ("swap.step=2", "swap.queue=drain", "env.chunk_size=4")
    run_into(folder, *DEMO_CELL, *swap, "env.settle_steps=2", "env.max_steps=6")
    return Run(folder)


def export(folder, out, **options):
    export_dataset(folder, out, cameras=False, **options)


def test_lerobot_reads_each_action_with_what_came_before_it(drained, tmp_path):
    out = tmp_path / "data"
    printed = galahad("export", drained.path, *EVERY_EPISODE, "--objects", "--out", out)
    assert "policy.objects=[basket_1,butter_1," in printed and "1 of 1 agree" in printed
    frames = LeRobotDataset("any/name", root=out, video_backend="pyav")[:]
    (row,) = drained.rows()
    meta, trace = drained.meta(row.episode_id), drained.trace(row.episode_id)

    def column(name):
        return np.stack([frame[name] for frame in frames])

    assert [frame["task"] for frame in frames] == [row.instruction_A] * 4 + [row.instruction_B] * 2
    np.testing.assert_array_equal(column("action"), trace.actions.astype(np.float32))
    np.testing.assert_allclose(column("observation.state")[:, :3], trace.eef[:-1], atol=1e-7)
    milk = column("observation.environment_state").reshape(6, -1, 4)[:, SLOTS.index("milk")]
    np.testing.assert_allclose(milk[:, :3], trace.path_of("milk_1")[:-1], atol=1e-7)

    world = FastSimulator().open(load_task(row.suite, row.task))
    world.start(meta.trial, meta.env_seed, meta.settle_steps, meta.settle_action)
    for action in trace.actions[:-1]:
        world.step(action)
    for name, camera in {"image": "agentview", "image2": "wrist"}.items():
        rotated = world.render(camera, 256)[::-1, ::-1].transpose(2, 0, 1) / 255
        video = column(f"observation.images.{name}")
        errors = np.abs(video - rotated).mean(axis=(1, 2, 3))
        assert errors[-1] < 0.02 < np.abs(video[-1, :, :, ::-1] - rotated).mean()
        assert errors.argmin() == 5
    world.close()


def test_a_failure_is_exported_only_on_request_and_is_marked(tmp_path, capsys):
    sweep = tmp_path / "sweep"
    galahad("-m", "policy=obedient,stubborn", *DEMO_CELL, *QUIET, f"hydra.sweep.dir={sweep}")
    obedient, stubborn = Run(sweep / "0"), Run(sweep / "1")
    export(sweep, tmp_path / "data")
    assert '1 "kept to the first instruction"' in capsys.readouterr().out
    dataset = LeRobotDataset("any/name", root=tmp_path / "data")
    assert (dataset.num_episodes, dataset.num_frames) == (1, obedient.rows()[0].n_steps)
    assert "observation.environment_state" not in dataset.features
    with pytest.raises(InputError, match='No episode has the outcome "followed"'):
        export(stubborn.path, tmp_path / "empty")
    with pytest.raises(InputError, match="exists already"):
        export(obedient.path, tmp_path / "data")

    export(sweep, tmp_path / "all", outcomes="all")
    dataset = LeRobotDataset("any/name", root=tmp_path / "all")
    assert set(dataset_to_policy_features(dataset.features)) == {"observation.state", "action"}
    (batch,) = DataLoader(dataset, batch_size=len(dataset))
    for run, success in ((obedient, True), (stubborn, False)):
        (row,), own = run.rows(), np.array(batch["run_id"]) == run.manifest.run_id
        assert set(np.array(batch["episode_id"])[own]) == {row.episode_id}
        assert batch["episode_success"][own].tolist() == [success] * row.n_steps
        assert batch[DONE][own].tolist() == [False] * (row.n_steps - 1) + [True]
        for name in (REWARD, SUCCESS):
            assert batch[name][own].tolist() == [0] * (row.n_steps - 1) + [success]


def test_an_altered_record_leaves_no_data_set(drained, tmp_path):
    run = Run(shutil.copytree(drained.path, tmp_path / "run"))
    file = run.episode_dir(run.rows()[0].episode_id) / "actions.npy"
    np.save(file, -np.load(file))
    with pytest.raises(InputError, match="fails its checksum"):
        export(run.path, tmp_path / "data", outcomes="all")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_an_import_gives_its_own_actions_with_the_images_of_our_replay(drained, tmp_path, capsys):
    actions = drained.trace(drained.rows()[0].episode_id).actions
    np.save(tmp_path / "0.npy", actions)
    rows = ["suite,task,trial,success,actions", "libero_object,7,0,true,0.npy"]
    (tmp_path / "theirs.csv").write_text("\n".join([*rows, "libero_object,7,1,true,"]))
    import_episodes(tmp_path / "theirs.csv", out=tmp_path / "run")
    printed = galahad("export", tmp_path / "run", *EVERY_EPISODE, "--out", tmp_path / "data")
    assert "1 of 2 episodes, 6 frames" in printed and "of our replay" in printed
    assert "1 imported episode came without actions" in printed
    frames = LeRobotDataset("any/name", root=tmp_path / "data", video_backend="pyav")[:]
    exported = np.stack([frame["action"] for frame in frames])
    np.testing.assert_array_equal(exported, actions.astype(np.float32))
    assert "milk" in frames[0]["task"] and frames[-1]["observation.images.image"].std() > 0.05
    with pytest.raises(InputError, match="imported as a success, but our replay fails"):
        export(tmp_path / "run", tmp_path / "successes")
