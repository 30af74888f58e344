"""Put the bowl at the table's centre on the plate, with locate()."""

import contextlib

import numpy as np
import robot

UP = np.array([0.0, 0.0, 1.0])
TO_THE_RIM = np.array([0.0, 0.045, 0.0])  # A bowl is wider than the hand opens.

bowls = [robot.locate(name) for name in robot.objects() if "bowl" in name]
bowl = min(bowls, key=lambda each: np.linalg.norm(each.center[:2]))
plate = robot.locate("plate_1")
robot.declare_target("black bowl", bowl.center)

grasp = np.array([*bowl.center[:2], bowl.high[2] - 0.02]) + TO_THE_RIM
robot.move_to(grasp + 0.06 * UP, robot.GRIPPER_DOWN, tolerance=0.01)
robot.move_to(grasp, tolerance=0.008)
robot.close_gripper()
robot.move_by(0.08 * UP, tolerance=0.02)

release = np.array([*plate.center[:2], grasp[2] + 0.015]) + TO_THE_RIM
robot.move_to(release + 0.06 * UP, tolerance=0.01)
with contextlib.suppress(robot.RobotError):  # The bowl may meet the plate early.
    robot.move_to(release, tolerance=0.008)
robot.open_gripper()
robot.wait(5)
robot.finish(True)
