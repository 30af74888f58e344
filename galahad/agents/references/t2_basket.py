"""Put the object that the instruction names in the basket, from masks and depth."""

import numpy as np
import robot

CARRYING_HEIGHT = 0.3

view = robot.depth()
rows, columns = np.indices(view.depth.shape)
rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(view.intrinsics).T
cloud = (rays * view.depth[..., None]) @ view.camera_to_world[:3, :3].T + view.camera_to_world[
    :3, 3
]


def top_center(name: str) -> np.ndarray:
    mask = robot.mask(name)
    # A pixel on the outline may have the depth of the floor behind it.
    inside = np.all([np.roll(mask, by, axis) for by in (-1, 1) for axis in (0, 1)], axis=0)
    low, high = np.percentile(cloud[mask & inside], [0.5, 99.5], axis=0)
    return np.array([*(low + high)[:2] / 2, high[2]])


words = robot.state().instruction.lower()
phrases = {" ".join(name.split("_")[:-1]): name for name in robot.objects() if name != "basket_1"}
phrase = next(phrase for phrase in phrases if phrase in words)
(x, y, top), basket = top_center(phrases[phrase]), top_center("basket_1")
robot.declare_target(phrase, [x, y, top])

robot.move_to([x, y, max(top + 0.05, 0.19)], robot.GRIPPER_DOWN, tolerance=0.01)
robot.move_to([x, y, max(top - 0.03, 0.012)], tolerance=0.008)
robot.close_gripper()
robot.move_to([x, y, CARRYING_HEIGHT], tolerance=0.03)
robot.move_to([*basket[:2], CARRYING_HEIGHT], tolerance=0.015)
robot.move_to([*basket[:2], basket[2]], tolerance=0.02)
robot.open_gripper()
robot.wait(5)
robot.finish(True)
