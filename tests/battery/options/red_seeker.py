"""A scripted policy that needs the image: it finds the milk as the scene's reddest thing."""

import numpy as np
from PIL import Image

from galahad.policies.base import Finish
from galahad.records.schema import PolicyTraits

SIZE = 256
LABEL_HEIGHT = 0.1
CARTON_DEPTH = 0.02
BASKET = (0.0, 0.26)


class RedSeeker:
    traits = PolicyTraits(scripted=True)

    def reset(self, seed):
        self.route = None

    def notify(self, event):
        pass

    def act(self, observation):
        if self.route is None:
            milk = locate_red(observation)
            if milk is None:
                return Finish(complete=False)
            legs = [
                (25, milk, 0.25, -1),
                (20, milk, 0.1, -1),
                (10, milk, 0.1, 1),
                (15, milk, 0.32, 1),
                (40, BASKET, 0.32, 1),
                (15, BASKET, 0.18, 1),
                (40, BASKET, 0.18, -1),
            ]
            self.route = [([*xy, z], grip) for steps, xy, z, grip in legs for _ in range(steps)]
        if observation.step >= len(self.route):
            return Finish(complete=None)
        target, grip = self.route[observation.step]
        move = np.clip(15 * (target - observation.robot.eef_pos), -1, 1)
        return np.array([[*move, 0, 0, 0, grip]])


def locate_red(observation):
    image = Image.fromarray(observation.rgb("agentview", SIZE)).convert("HSV")
    hue, saturation, value = np.asarray(image).transpose(2, 0, 1)
    rows, columns = np.nonzero(((hue < 8) | (hue > 245)) & (saturation > 140) & (value > 60))
    if len(rows) == 0:
        return None
    camera = observation.calibration("agentview", SIZE)
    pixel = [np.median(columns), np.median(rows), 1]
    ray = camera.camera_to_world[:3, :3] @ np.linalg.solve(camera.intrinsics, pixel)
    origin = camera.camera_to_world[:3, 3]
    x, y, _ = origin + ray * (LABEL_HEIGHT - origin[2]) / ray[2]
    return x - CARTON_DEPTH, y
