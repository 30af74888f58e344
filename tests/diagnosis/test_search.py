"""The search and its confirmation on made-up outcomes, where chance can be measured."""

import zlib

import numpy as np
import pytest

from galahad.diagnosis.changes import Change
from galahad.diagnosis.investigation import MOST_SCENES, investigate
from galahad.diagnosis.result import Diagnosis
from galahad.diagnosis.search import TrialCache, values_of
from galahad.diagnosis.trial import OUT_OF_QUERIES, TrialResult

pytestmark = pytest.mark.slow

CHANGES = [Change(key, {key: True}, 0.1) for key in "abcdefgh"]
QUERIES = 10


class Lottery:
    """An episode succeeds by chance, and any change draws that chance anew."""

    scenes = MOST_SCENES

    def __init__(self, seed, chance, needs=(), refusal=None):
        self.seed, self.chance, self.needs, self.refusal = seed, chance, set(needs), refusal
        self.asked = 0

    def play(self, fix, scene, patience, most_queries):
        keys = sorted(values_of(fix))
        draw = np.random.default_rng([self.seed, scene, zlib.crc32(str(keys).encode())]).random()
        is_suited = self.needs <= set(keys)
        stage = ("placed" if draw < self.chance else "lifted") if is_suited else "moved"
        ending = "task_goal" if most_queries >= QUERIES else OUT_OF_QUERIES
        self.asked += (queries := min(QUERIES, most_queries))
        actions, curve = np.full((100, 7), draw), [0.7 if is_suited else 0.05]
        return TrialResult(
            stage, None, False, ending, curve, queries, "", frozenset(), *[actions] * 2, 1
        )

    def possible_changes(self, fix, trial):
        return CHANGES

    def allows(self, fix):
        return True

    def reload(self, fix):
        return self.refusal if fix else None


def proposed(runner, budget=3000):
    confirmed = investigate(TrialCache(runner, budget)).confirmed
    return set(values_of(confirmed.fix)) if confirmed else set()


@pytest.mark.parametrize("chance", [0, 0.2, 0.5, 0.8, 1])
def test_luck_is_hardly_ever_taken_for_a_mend(chance):
    assert sum(bool(proposed(Lottery(seed, chance))) for seed in range(60)) <= (0 < chance < 1) * 3


@pytest.mark.parametrize("needs", ["f", "cg"])
def test_a_policy_that_often_fails_anyway_is_mended_with_no_idle_change(needs):
    found = [proposed(Lottery(seed, 0.7, needs)) for seed in range(40)]
    assert found.count(set(needs)) >= 37


def test_it_confirms_on_scenes_that_the_search_never_used():
    cache = TrialCache(Lottery(0, 1, "cg"), 3000)
    confirmed = investigate(cache).confirmed
    kept = {id(trial) for trial in (*confirmed.before, *confirmed.after)}
    confirming = {each.scene for each in cache.log.values() if id(each.trial) in kept}
    searching = {each.scene for each in cache.log.values() if id(each.trial) not in kept}
    assert len(confirming) == 6 and not confirming & searching


@pytest.mark.parametrize("budget", [1, 25, 99, 180, 333, 600])
def test_no_budget_is_passed(budget):
    runner = Lottery(0, 0.7, "cg")
    assert proposed(runner, budget) in (set(), {"c", "g"}) and runner.asked <= budget


def test_what_a_run_would_refuse_is_not_proposed():
    findings = investigate(TrialCache(Lottery(0, 1, "b", refusal="No."), 3000))
    assert findings.confirmed is None and findings.confirmations[0].refusal == "No."


def test_a_policy_that_fails_only_the_first_two_scenes_is_sound(tmp_path):
    class Uneven(Lottery):
        def play(self, fix, scene, *limits):
            self.needs = {"impossible"} if scene < 2 else set()
            return super().play(fix, scene, *limits)

    findings = investigate(cache := TrialCache(Uneven(0, 1), 3000))
    found = Diagnosis(tmp_path, findings, list(cache.log.values()), [], [], cache.queries, 3000)
    assert (found.sound, found.before.k, found.before.n) == (True, 8, 10)
