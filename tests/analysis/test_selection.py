"""The rule that chooses the best checkpoint, on made-up outcomes."""

from math import nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.selection import RATES, simulate
from galahad.analysis.selection import FEWEST_ROUNDS, Undecided, choose, stages


def test_it_is_within_two_points_of_the_best_of_ten_on_under_2000_episodes():
    found = simulate(RATES, spread=0, selections=3000)
    assert found["% within 2 points"] >= 90 and found["episodes"] < 1600
    assert found["loads"] < 30


def test_the_winners_rate_is_too_high_only_on_the_scenes_that_chose_it():
    found = simulate([0.7] * 10, spread=1.5, selections=1000)
    assert abs(found["bias"]) < 0.35  # Three standard errors.
    assert found["bias on the choice's scenes"] > 3


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 8), st.integers(FEWEST_ROUNDS, 60), st.integers(1, 4), st.integers(0, 99))
def test_one_is_left_and_a_fifth_of_the_rounds_is_never_looked_at(count, rounds, tasks, seed):
    generator = np.random.default_rng(seed)
    outcomes = {
        str(n): generator.random((rounds, tasks)) < generator.random() for n in range(count)
    }
    played = {}

    def play(name, end):
        assert end > played.get(name, 0)
        played[name] = end
        return outcomes[name][:end].ravel()

    choice = choose(list(outcomes), rounds, play)
    assert played == {choice.best: choice.rounds} | {e.name: e.rounds for e in choice.dropped}
    assert len(choice.dropped) == count - 1
    assert max(played.values()) == choice.rounds <= 0.8 * rounds
    totals = {name: outcomes[name][: choice.rounds].sum() for name in outcomes}
    assert all(totals[choice.best] >= totals[n] for n in played if played[n] == choice.rounds)


def test_equal_checkpoints_play_every_stage_and_the_first_is_chosen():
    choice = choose(["b", "a"], 50, lambda name, end: [1.0] * end)
    assert (choice.best, choice.rounds) == ("b", 40)
    assert stages(50) == [3, 6, 12, 20, 30, 40]


def test_no_checkpoint_is_dropped_for_its_errors_nor_held_to_a_scene_that_none_can_play():
    def choice(**rates):
        return choose(list(rates), 50, lambda name, end: np.resize(rates[name], 10 * end))

    assert choice(a=[nan, 1, 0, 0], b=[nan, 1, 1, 0]).best == "b"
    assert choice(a=[nan, 0, 0, 0], b=[0, 1, 1, 0]).best == "b"
    for a, b in ([nan, nan, 1], [1, 1, 0]), ([nan], [nan]):
        with pytest.raises(Undecided):
            choice(a=a, b=b)
