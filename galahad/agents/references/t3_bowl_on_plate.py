"""Put the bowl on the plate from one colour and depth image, with thresholds and flood fill."""

import contextlib
from collections.abc import Iterator

import numpy as np
import robot

UP = np.array([0.0, 0.0, 1.0])
TO_THE_RIM = np.array([0.0, 0.045, 0.0])  # A bowl is wider than the hand opens.
CELL = 0.006

view = robot.look("agentview")
rows, columns = np.indices(view.depth.shape)
rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(view.intrinsics).T
cloud = (rays * view.depth[..., None]) @ view.camera_to_world[:3, :3].T + view.camera_to_world[
    :3, 3
]
points, colors = cloud.reshape(-1, 3), view.rgb.reshape(-1, 3).astype(int)

levels, counts = np.unique(points[:, 2].round(3), return_counts=True)
heights = points[:, 2] - levels[counts.argmax()]  # The table is the commonest level.


def blobs(chosen: np.ndarray) -> Iterator[np.ndarray]:
    """The chosen points, in groups that touch when seen from above."""
    cells: dict[tuple[int, int], list[int]] = {}
    for index in np.flatnonzero(chosen):
        cells.setdefault(tuple((points[index, :2] // CELL).astype(int)), []).append(index)
    while cells:
        frontier, members = [next(iter(cells))], []
        for x, y in frontier:
            if (x, y) in cells:
                members += cells.pop((x, y))
                frontier += [(x + i, y + j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
        yield points[members]


def find_ring(chosen: np.ndarray, diameter: float) -> np.ndarray:
    """The centre of the top of the blob that is most like a disc of this size."""
    ring = min(blobs(chosen), key=lambda blob: abs(np.ptp(blob[:, :2], axis=0) - diameter).sum())
    low, high = ring.min(axis=0), ring.max(axis=0)
    return np.array([*(low + high)[:2] / 2, high[2]])


red = colors[:, 0] > colors[:, 1:].max(axis=1) + 35
plate = find_ring(red & (heights > 0.004) & (heights < 0.025), diameter=0.125)
bowl = find_ring((heights > 0.035) & (heights < 0.06), diameter=0.11)
print("bowl", bowl.round(3), "plate", plate.round(3))
robot.declare_target("bowl", bowl)

grasp = bowl - 0.02 * UP + TO_THE_RIM
robot.move_to(grasp + 0.06 * UP, robot.GRIPPER_DOWN, tolerance=0.01)
robot.move_to(grasp, tolerance=0.008)
print(robot.close_gripper())
robot.move_by(0.07 * UP, tolerance=0.02)

release = np.array([*plate[:2], grasp[2] + 0.015]) + TO_THE_RIM
robot.move_to(release + 0.05 * UP, tolerance=0.01)
with contextlib.suppress(robot.RobotError):  # The bowl may meet the plate early.
    robot.move_to(release, tolerance=0.008)
robot.open_gripper()
robot.wait(5)
robot.finish(True)
