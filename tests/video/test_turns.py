"""What reads a record gives each step the sentence and the goal that were then in force."""

from types import SimpleNamespace
from typing import get_args

import pytest

from galahad.alignment.sources import claims_of, read_claims
from galahad.analysis.results import load_results
from galahad.errors import InputError
from galahad.export.lerobot_dataset import ended_episodes, frames_of
from galahad.records.pin import pin_of
from galahad.reporting.page.data import episode_data
from galahad.tasks.catalog import load_task
from galahad.verifiers.checks import Gate, Gates
from galahad.verifiers.gates import firings_of, recorded_steps
from galahad.video import labels
from galahad.video.clip import still_steps
from galahad.video.selection import clip_candidates
from tests.command import fake_run

MILK, BUTTER = (f"pick up the {name} and place it in the basket" for name in ("milk", "butter"))
KINDS = {
    "there and back": ("swap.to=butter_1", "swap.then=[{step:33,to:milk_1}]", "swap.queue=drain"),
    "stop": ("swap.command=stop", "swap.step=5", "swap.control=false"),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    found = {kind: tmp_path_factory.mktemp("turns") / "run" for kind in KINDS}
    for kind, folder in found.items():
        fake_run(folder, "task.names=[milk]", *KINDS[kind])
    return found


def opened(folder):
    (take,) = clip_candidates(load_results([folder]))
    return take, take.run.meta(take.row.episode_id), take.run.trace(take.row.episode_id)


def exported_sentences(folder):
    (episode,) = ended_episodes(load_results([folder]))
    return [frame["task"] for frame in frames_of(episode, [])]


def test_a_clip_shows_each_turn_from_its_step(folders):
    take, meta, trace = opened(folders["there and back"])
    shown = [labels.banner(take, step)[1:] for step in (11, 12, 32, 33)]
    assert shown == [(MILK, 0), (BUTTER, 1), (BUTTER, 1), (MILK, 2)]
    heading = labels.banner(take, 33)[0]
    assert heading.endswith("2 OF 2, FROM STEP 33; QUEUED ACTIONS RUN UNTIL STEP 40")
    assert labels.tick(meta) == "switches at 12, 33"
    stills = still_steps([SimpleNamespace(meta=meta, trace=trace)])
    assert (stills["before_swap"], stills["before_swap_2"], stills["after_swap_2"]) == (11, 32, 53)
    take, _, _ = opened(folders["stop"])
    assert labels.banner(take, 5) == ("COMMAND FROM STEP 5", "stop", 1)
    assert "goal" not in labels.ending(take.row)


def test_a_data_set_and_a_verifier_follow_what_the_policy_had_heard(folders):
    _, meta, trace = opened(folders["there and back"])
    sentences = exported_sentences(folders["there and back"])
    subjects = [step.goal[0][1] for step in recorded_steps(meta, trace)]
    assert sentences[:41] == [MILK] * 20 + [BUTTER] * 20 + [MILK]
    assert subjects[:41] == ["milk_1"] * 20 + ["butter_1"] * 20 + ["milk_1"]
    _, meta, trace = opened(folders["stop"])
    assert exported_sentences(folders["stop"])[4:6] == [MILK, "stop"]
    limits = {"carried_steps": 9, "same_place": 0.05, "approach_steps": 2, "approach_gain": 1e-3}
    firings, steps = firings_of(
        meta, trace, Gates(use=list(get_args(Gate)), **limits), load_task(meta.suite, meta.task)
    )
    assert steps > 5
    assert [firing for firing in firings if firing.step >= 5] == []


def test_the_page_and_the_pin_have_every_turn(folders):
    folder = folders["there and back"]
    data, _ = episode_data(load_results([folder]), {})
    episode = dict(zip(data["columns"], *data["episodes"], strict=True))
    listed = [(data["shared"][place], step) for place, step, _ in episode["turns"]]
    pinned = [(turn.instruction, turn.step) for turn in pin_of(folder).jobs[0].episodes[0].turns]
    assert listed == pinned == [(BUTTER, 12), (MILK, 33)]
    assert f"At step 12 it was told “{BUTTER}”. At step 33" in episode["story"]


def test_a_command_has_no_alignment_score(folders):
    assert claims_of(load_results([folders["stop"]])).records == []
    with pytest.raises(InputError, match="ends with a command"):
        read_claims([folders["stop"]])
    (record,) = read_claims([folders["there and back"]]).records
    assert (record.instruction, record.success) == (MILK, True)
