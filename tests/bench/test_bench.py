import dataclasses

import numpy as np
import pytest

from galahad.bench import comparison
from galahad.bench.comparison import BenchRound
from galahad.bench.loops import TimedEpisode, largest_differences
from galahad.bench.throughput import WholeRun
from tests.command import galahad, galahad_here


def played(seconds=1.0, **arrays):
    return TimedEpisode(seconds, seconds / 2, 100, arrays, floor_seconds=seconds / 20)


def test_differences_pair_each_frame_with_its_step_and_do_not_wrap():
    frames = np.arange(20, dtype=np.uint8)
    stock = played(final_state=np.zeros(3), eef=np.zeros(3), frames=frames)
    ours = played(final_state=np.zeros(3), eef=np.full(3, 1e-16), frames=np.uint8([0, 9]))
    assert largest_differences(ours, stock, 10) == {"states": 0, "observations": 1e-16, "pixels": 1}


def test_an_episode_of_another_length_is_no_match():
    with pytest.raises(ValueError, match="eef has shape"):
        largest_differences(played(eef=np.zeros(1)), played(eef=np.zeros(3)), 10)


def test_ratios_are_taken_within_a_round_and_any_difference_shows():
    exact = {"states": 0.0, "observations": 0.0, "pixels": 0.0}
    one = BenchRound(played(30), played(3), played(2), played(1), played(20), 1, 2, [exact])
    slow = dataclasses.replace(
        one, stock=played(80), ours=played(4), differences=[{"states": np.nan}]
    )
    rows = comparison.speed_table([one, slow])
    assert rows[1][1:4] == ("55.00 s", "3.00 s", "17.5x (15.0-20.0)")
    assert rows[2][3] == "13.0x (10.0-16.0)"
    assert not any(comparison.differences([one]).values())
    assert any(comparison.differences([one, slow]).values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rounds", "0"], "whole number from 1"),
        (["--task", "mlik"], "Nearest: pick_up_the_milk"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    assert message in galahad_here("bench", *arguments, code=2)


@pytest.mark.long
def test_the_command_finds_no_difference():
    output = galahad("bench", "--rounds", 1, "--steps", 12, "--markdown")
    assert "| two cameras, chunk of 10 |" in output
    assert "states 0, observations 0, pixels 0." in output


def test_the_mean_batch_leaves_out_the_calls_when_too_few_episodes_remain():
    calls = [[0] * 8, [0] * 8 + [5] * 8, [5] * 8 + [0] * 4, [5] * 4]
    assert WholeRun(1.0, calls).mean_batch(20) == 12


@pytest.mark.long
def test_whole_runs_are_timed():
    output = galahad("bench", "--throughput", "--episodes", 4, "--steps", 10, "--markdown")
    assert "| batch 16, two cameras |" in output and "stand-in that sleeps 400 ms" in output


@pytest.mark.long
def test_a_default_run_is_timed():
    output = galahad("bench", "--default", "--episodes", 10, "--markdown")
    assert "| 10 episodes of libero_object, no pixels |" in output and "with 10 audited" in output
