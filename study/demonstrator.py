"""The scripted `obedient`, disturbed so that it shows how to recover, and taking notes as it goes.

An exported data set has the states, actions and sentences. The notes add what training needs
besides: a few camera frames, where things truly were, and which actions are not to be imitated.
"""

import io
from collections import defaultdict
from typing import Any

import numpy as np

from galahad.policies.base import EpisodeReport, Finish
from galahad.policies.scripted.motion import CLOSED, choose_grasp
from galahad.policies.scripted.pickers import Obedient
from galahad.records.hashing import derive_seed
from galahad.sim.observation import Observation

NOTES = "notes.npz"
BASKET = "basket_1"
NEAR = 0.05  # Metres, lateral: the wrist camera is taught only about a target this near the hand.
# A frame costs as much as six steps, and those of a held object are much alike.
FRAME_CHANCE = {"agentview": (0.09, 0.07), "wrist": (0.17, 0.04)}  # Before the grasp, and after.
DETOUR_CHANCE, LONGEST_DETOUR = 0.6, 60  # It first goes for a wrong object, for some steps.
FUMBLE_CHANCE = 0.2  # It closes just above the target, and rises with nothing.
SHOVE_CHANCE = 0.04  # For each step at which the hand is clear of the objects.
CLEAR = 0.19  # Metres above the floor.


class Demonstrator(Obedient):
    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._seed = seed
        self._notes: dict[str, list[Any]] = defaultdict(list)
        self._forced: list[np.ndarray] = []

    def choose_target(self, observation: Observation) -> str | None:
        on_detour = observation.step < self._detour_steps
        return self._wrong_object if on_detour else super().choose_target(observation)

    def act(self, observation: Observation) -> np.ndarray | Finish:
        """One action, so run it with `env.chunk_size=1`."""
        target = super().choose_target(observation)
        assert target is not None and observation.chunk_size == 1
        if observation.step == 0:
            self._draw_mistakes(observation, target)
        grasp = choose_grasp(observation.things[target])
        basket = observation.things[BASKET].position
        self._notes["target"].append([*grasp.position, grasp.yaw, grasp.depth])
        self._notes["basket"].append(basket[:2])
        offset = grasp.position - observation.robot.eef_pos
        near = bool(np.linalg.norm(offset[:2]) < NEAR)
        held = int(observation.things[target].finger_contact.all())
        if self._random.random() < FRAME_CHANCE["agentview"][held]:
            self._note_frame(observation, "agentview", [grasp.position, basket])
        if near and self._random.random() < FRAME_CHANCE["wrist"][held]:
            self._note_frame(observation, "wrist", [grasp.position])

        actions = super().act(observation)
        if isinstance(actions, Finish):
            return actions
        on_detour = observation.step < self._detour_steps
        if not self._forced and not on_detour:
            self._disturb(observation, actions[0], about_to_grasp=near and offset[2] > -0.05)
        self._notes["disturbed"].append(on_detour or bool(self._forced))
        return self._forced.pop()[None] if self._forced else actions

    def end_episode(self) -> EpisodeReport:
        file = io.BytesIO()
        arrays: dict[str, Any] = {name: np.array(each) for name, each in self._notes.items()}
        np.savez_compressed(file, **arrays)
        return EpisodeReport(files={NOTES: file.getvalue()})

    def _draw_mistakes(self, observation: Observation, target: str) -> None:
        # The episodes of one scene share a seed, whatever their targets.
        self._random = random = np.random.default_rng(derive_seed(self._seed, target))
        movable = {name for name, thing in observation.things.items() if thing.movable}
        self._wrong_object = str(random.choice(sorted(movable - {target, BASKET})))
        self._detour_steps = random.integers(LONGEST_DETOUR) * (random.random() < DETOUR_CHANCE)
        self._will_fumble = random.random() < FUMBLE_CHANCE

    def _disturb(self, observation: Observation, action: np.ndarray, about_to_grasp: bool) -> None:
        random = self._random
        if self._will_fumble and about_to_grasp:
            self._will_fumble = False
            self._forced = [np.array([0, 0, 1, 0, 0, 0, CLOSED])] * random.integers(9, 14)
        elif observation.robot.eef_pos[2] > CLEAR and random.random() < SHOVE_CHANCE:
            shove = random.uniform([-1, -1, -0.3, -0.1, -0.1, -0.2], [1, 1, 1, 0.1, 0.1, 0.2])
            self._forced = [np.append(shove, action[-1])] * random.integers(2, 5)

    def _note_frame(self, observation: Observation, camera: str, points: list[np.ndarray]) -> None:
        """With each point's place in the image, from -1 to 1 rightwards and downwards."""
        image = observation.image(camera)
        pixels = observation.calibration(camera, len(image)).project(np.array(points))[:, :2]
        upright = (2 * pixels + 1) / len(image) - 1
        self._notes[f"{camera}_steps"].append(observation.step)
        self._notes[f"{camera}_images"].append(image)
        self._notes[f"{camera}_spots"].append(upright * [-1, 1])  # rotate_180 is a mirror image.
