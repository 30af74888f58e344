"""A stand-in for a large model on a GPU. It computes nothing, and sleeps as long as one takes."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from galahad.records.schema import PolicyTraits
from galahad.sim.observation import Observation
from galahad.sim.world import CAMERAS

SECONDS_A_CALL = 0.4
SECONDS_AN_OBSERVATION = 0.005
CHUNK_SIZE = 5


def think(observations: int) -> None:
    time.sleep(SECONDS_A_CALL + SECONDS_AN_OBSERVATION * observations)


def sweep(step: int) -> np.ndarray:
    """(CHUNK_SIZE, 7): the hand circles above the objects, so that no episode ends early."""
    angle = np.arange(step, step + CHUNK_SIZE) / 8
    actions = np.zeros((CHUNK_SIZE, 7))
    actions[:, 0], actions[:, 1], actions[:, 6] = 0.5 * np.sin(angle), 0.5 * np.cos(angle), -1
    return actions


@dataclass
class StandIn:
    calls_file: str
    """Gets a line for each call, with the step of each of its observations."""
    pixels: bool = False

    traits = PolicyTraits(scripted=True, has_memory=False)

    def act_batch(self, observations: list[Observation]) -> list[np.ndarray]:
        for observation in observations if self.pixels else ():
            for camera in CAMERAS:
                observation.image(camera)
        think(len(observations))
        with Path(self.calls_file).open("a", encoding="utf-8") as calls:
            print(*(observation.step for observation in observations), file=calls)
        return [sweep(observation.step) for observation in observations]
