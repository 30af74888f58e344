"""A scripted policy with a learned one's inputs: a camera image, the state and the sentence.

It finds libero_object's orange juice by its colour, and knows where the basket stands.
"""

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter
from scipy.spatial.transform import Rotation

from galahad.errors import GalahadError
from galahad.policies.base import ACTION_SIZE, Event, Serving
from galahad.policies.scripted import CHUNK_SIZE
from galahad.policies.scripted.clock import CountsOwnSteps
from galahad.policies.scripted.motion import (
    CLOSED,
    OPEN,
    PickPhase,
    PickProgress,
    Waypoint,
    plan_chunk,
)
from galahad.records.schema import PolicyTraits
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

# Metres, in the world frame, whose floor is at 0.
BASKET = (0.0, 0.26)
PATCH_HEIGHT, GRASP_HEIGHT = 0.05, 0.1
TRAVEL_HEIGHT, CARRY_HEIGHT, RELEASE_HEIGHT = 0.25, 0.3, 0.16

YELLOW_HUES = (30 / 360, 65 / 360)
LEAST_SATURATION, LEAST_VALUE = 0.6, 0.3
PATCH = 0.16
"""The side of a patch of colour, as a share of the image's."""
LEAST_FILL = 0.04
"""Of the patch. Less than that is a speck on another object."""


class ColourReader(CountsOwnSteps):
    """Looks until it sees the carton, and from then on goes by the state alone.

    It expects the default contract's image and state, and its actions go through the contract.
    """

    traits = PolicyTraits(scripted=True)

    def prepare(self, contract: Contract, normalizer: object) -> Serving:
        return Serving(chunk_size=CHUNK_SIZE)

    def reset(self, seed: int) -> None:
        self._moves: dict[PickPhase, Waypoint] | None = None
        self._forecast: dict[int, PickProgress] = {}

    def notify(self, event: Event) -> None:
        self.reset(0)

    def act(self, observation: Observation) -> np.ndarray:
        self._moves = self._moves or _moves_for(observation)
        if self._moves is None:
            return np.tile([*np.zeros(ACTION_SIZE - 1), OPEN], (observation.chunk_size, 1))
        state = observation.state
        progress = self._forecast.get(observation.step, PickProgress(PickPhase.ABOVE))
        hand = state[:3], Rotation.from_rotvec(state[3:6]).as_quat()
        actions, forecast = plan_chunk(
            *hand, 0.0, self._moves, PickPhase.RELEASE, progress, observation.chunk_size
        )
        self._forecast = dict(enumerate([progress, *forecast], observation.step))
        return actions


def _moves_for(observation: Observation) -> dict[PickPhase, Waypoint] | None:
    if "orange juice" not in observation.instruction.lower():
        raise GalahadError(
            f"policy=colour_reader was told {observation.instruction!r}, and knows only the orange "
            "juice. Run it with task.names=[orange_juice] swap=none."
        )
    upright = observation.image("agentview")[:, ::-1]  # The usual view is a mirror image.
    if (pixel := _yellow_patch(upright)) is None:
        return None
    camera = observation.calibration("agentview", len(upright))
    origin = camera.camera_to_world[:3, 3]
    ray = camera.camera_to_world[:3, :3] @ np.linalg.solve(camera.intrinsics, [*pixel, 1])
    x, y, _ = origin + ray * (PATCH_HEIGHT - origin[2]) / ray[2]
    grasp, release = np.array([x, y, GRASP_HEIGHT]), np.array([*BASKET, RELEASE_HEIGHT])
    return {
        PickPhase.ABOVE: Waypoint(np.array([x, y, TRAVEL_HEIGHT]), OPEN, 0.015, confirmed=True),
        PickPhase.DOWN: Waypoint(grasp, OPEN, 0.01, confirmed=True),
        PickPhase.CLOSE: Waypoint(grasp, CLOSED, steps=12),
        PickPhase.LIFT: Waypoint(np.array([x, y, CARRY_HEIGHT]), CLOSED, 0.04),
        PickPhase.ACROSS: Waypoint(np.array([*BASKET, CARRY_HEIGHT]), CLOSED, 0.015),
        PickPhase.LOWER: Waypoint(release, CLOSED, 0.02),
        PickPhase.RELEASE: Waypoint(release, OPEN),
    }


def _yellow_patch(image: np.ndarray) -> tuple[float, float] | None:
    """The column and row of the densest one."""
    hue, saturation, value = np.asarray(Image.fromarray(image).convert("HSV")).T / 255
    low, high = YELLOW_HUES
    matches = (low < hue) & (hue < high) & (saturation > LEAST_SATURATION) & (value > LEAST_VALUE)
    side = PATCH * len(image)
    fill = uniform_filter(matches.astype(float), round(side))
    if fill.max() < LEAST_FILL:
        return None
    pixels = np.argwhere(matches)
    center = np.array(np.unravel_index(fill.argmax(), fill.shape), float)
    # The carton is tall and narrow, and its densest part may be either end.
    column, row = pixels[(np.abs(pixels - center) <= [side / 2, side]).all(axis=1)].mean(axis=0)
    return column, row
