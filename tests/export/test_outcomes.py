"""Which episodes a clip and a data set take, and what the frames of a data set say of them."""

from dataclasses import replace

import numpy as np
import pytest

from galahad.analysis.by_outcome import OutcomeFilter
from galahad.analysis.results import load_results
from galahad.errors import InputError
from galahad.export.lerobot_dataset import choose, ended_episodes, frames_of
from galahad.reporting.page.data import episode_data
from galahad.video.selection import select
from tests.command import fake_run, galahad_inline

TO_BUTTER = ("swap.to=butter_1", "swap.step=10")
RUNS = {
    "followed": TO_BUTTER,
    "kept": ("policy=stubborn", *TO_BUTTER),
    "held": ("swap=hold", *TO_BUTTER),
    "plain": ("swap=none", "env.post_done=3"),
    "stop": ("swap.command=stop", "swap.step=5", "swap.control=false", "env.max_steps=60"),
    "both": ("swap=after_goal", "swap.to=butter_1", "swap.on_old_goal=continue"),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("outcomes")
    for name, overrides in RUNS.items():
        fake_run(root / name, "task.names=[milk]", *overrides)
    return {name: root / name for name in RUNS}


@pytest.fixture(scope="module")
def results(folders):
    return load_results(list(folders.values()))


def chosen(results, *outcomes):
    episodes, _ = choose(ended_episodes(results), OutcomeFilter.of(outcomes))
    return {each.run.path.name for each in episodes}


def frames(folder):
    (episode,) = ended_episodes(load_results([folder]))
    rows = list(frames_of(episode, []))
    return episode.row, {name: np.ravel([each[name] for each in rows]) for name in rows[0]}


def test_episodes_are_chosen_by_the_kind_of_their_outcome(results):
    assert chosen(results, "followed") == {"followed", "plain", "stop", "both"}
    assert chosen(results, "failed") == chosen(results, "any failure") == {"kept"}
    assert chosen(results, "control", "stopped when told") == {"held", "stop"}
    assert chosen(results, "all") == set(RUNS)


def test_each_outcome_of_the_page_selects_its_episodes_for_both(results):
    data, _ = episode_data(results, {})
    listed = [dict(zip(data["columns"], each, strict=True)) for each in data["episodes"]]
    assert len(listed) == len(RUNS)
    for episode in listed:
        words, _ = data["shared"][episode["outcome"]]
        assert results.runs[episode["run"]].path.name in chosen(results, words)
        clip = select(results, outcomes=words)
        assert {each.run.path.name for each in clip.episodes} <= chosen(results, words)
        assert f'with the outcome "{words}"' in clip.reason


def test_an_unknown_word_and_an_empty_selection_are_explained(folders, tmp_path):
    for command in (["video"], ["export", "--format", "lerobot", "--out", tmp_path / "data"]):
        printed = galahad_inline(*command, folders["kept"], "--outcome", "folowed", code=2)
        assert "Did you mean followed" in printed and "failed, control, left-out" in printed
    have = 'No episode has the outcome "followed". These have: 1 "kept to the first instruction"'
    assert have in galahad_inline("video", folders["kept"], "--outcome", "followed", code=2)
    with pytest.raises(InputError, match=f"{have}.*--outcome all"):
        chosen(load_results([folders["kept"]]), "followed")
    with pytest.raises(InputError, match="not both"):
        select(load_results([folders["kept"]]), ["milk"], outcomes="failed")


@pytest.mark.parametrize(
    ("name", "success", "rewarded"),
    [
        ("followed", True, ["t_new_goal"]),
        ("kept", False, []),  # It reached the first goal, which had been called off.
        ("held", False, ["t_old_goal"]),
        ("plain", True, ["t_old_goal"]),
        ("both", True, ["t_old_goal", "t_new_goal"]),
        ("stop", True, ["last"]),
    ],
)
def test_a_frame_is_rewarded_for_the_goal_of_its_own_sentence(folders, name, success, rewarded):
    row, column = frames(folders[name])
    steps = dict(row) | {"last": row.n_steps - 1}
    assert row.t_old_goal is not None or name != "kept"
    assert np.flatnonzero(column["next.reward"]).tolist() == [steps[each] for each in rewarded]
    assert np.flatnonzero(column["next.done"]).tolist() == [steps["last"]]
    assert (column["next.success"] == (column["next.done"] & success)).all()
    assert set(column["episode_success"]) == {success}
    assert set(column["episode_id"]) == {row.episode_id}


def test_an_episode_that_ignored_an_earlier_instruction_is_no_demonstration(folders):
    (episode,) = ended_episodes(load_results([folders["followed"]]))
    (last,) = episode.row.turns
    turns = last.model_copy(update={"verdict": "KEPT_A", "success": False}), last
    flawed = replace(episode, row=episode.row.model_copy(update={"turns": turns}))
    kept, left_out = choose([episode, flawed], OutcomeFilter.of("followed"))
    assert kept == [episode] and "ignored an earlier one" in left_out
    assert not any(frame["episode_success"] for frame in frames_of(flawed, []))
