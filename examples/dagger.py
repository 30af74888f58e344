"""Teach a policy to follow a change of instruction, by DAgger.

    python examples/dagger.py
    python examples/dagger.py --rounds 3 --episodes 4 swap.step=40

In each episode the robot is told to fetch the milk, and after 20 steps to fetch something else. In
round 0 the scripted expert drives. After that the learner drives, and the expert says what it would
have done in each state that the learner got into. Each round trains on all the labels so far.

The learner copies the labels of the nearest states, so it needs no GPU and no training time. It has
no camera, and can only remember where the objects of this one task stand. For a network of your
own, replace `Learner`, and give `make_env` the cameras.

This shows the loop, and no gain from it. The expert's own episodes already teach this learner the
task, and with several switch steps the later rounds make it worse. docs/measurements.md has the
figures.
"""

import argparse
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.spatial import KDTree

import galahad

OVERRIDES = [
    "task.names=[milk]",
    "swap.to=[butter_1,orange_juice_1]",
    "swap.step=20",
    "env.max_steps=250",
]
NEIGHBOURS = 5

type Observation = dict[str, Any]
type Label = tuple[Observation, np.ndarray]


def features(observation: Observation) -> np.ndarray:
    """The hand's position and rotation and both fingers, scaled so that each of them counts."""
    return observation["state"] * [1, 1, 1, 0.05, 0.05, 0.05, 2, 2]


class Learner:
    """Nearest neighbours, among the states that were labelled under the same sentence."""

    def __init__(self, labels: list[Label]) -> None:
        states, actions = defaultdict(list), defaultdict(list)
        for observation, action in labels:
            states[observation["instruction"]].append(features(observation))
            actions[observation["instruction"]].append(action)
        self.trees = {sentence: KDTree(each) for sentence, each in states.items()}
        self.actions = {sentence: np.array(each) for sentence, each in actions.items()}

    def act(self, observation: Observation) -> np.ndarray:
        sentence = observation["instruction"]
        if sentence not in self.trees:
            return np.zeros(7)
        tree = self.trees[sentence]
        _, nearest = tree.query(features(observation), k=range(1, min(NEIGHBOURS, tree.n) + 1))
        return self.actions[sentence][nearest].mean(axis=0)


def play(env: Any, learner: Learner | None, seed: int | None) -> tuple[list[Label], bool]:
    """One episode's labels, and whether it followed the new instruction."""
    observation, info = env.reset(seed=seed)
    labels, done = [], False
    while not done:
        labels.append((observation, info["expert_action"]))
        action = learner.act(observation) if learner else info["expert_action"]
        observation, _, terminated, truncated, info = env.step(action)
        done = terminated or truncated
    return labels, info["is_success"]


def dagger(env: Any, rounds: int, episodes: int) -> Learner | None:
    labels: list[Label] = []
    learner = None
    for number in range(rounds):
        followed = 0
        for _ in range(episodes):
            # Seeded once, the env draws no episode twice, so the learner meets each one untrained.
            new_labels, success = play(env, learner, seed=None if labels else 0)
            labels += new_labels
            followed += success
        driver = "learner" if learner else "scripted expert"
        print(f"round {number}: the {driver} followed {followed} of {episodes}", flush=True)
        learner = Learner(labels)
    return learner


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="DAgger on a change of instruction.")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--episodes", type=int, default=8, help="in each round")
    parser.add_argument("overrides", nargs="*", help="as for the galahad command")
    args = parser.parse_args()
    with galahad.make_env([*OVERRIDES, *args.overrides], expert=True) as env:
        dagger(env, args.rounds, args.episodes)
