"""Turn on the stove, from true poses."""

import numpy as np
import robot

stove = robot.pose("flat_stove_1")
knob = np.array([*stove.position[:2], stove.high[2] - 0.02])  # Its origin is on the axis.
robot.declare_target("stove knob", knob)

robot.move_to(knob + np.array([0, 0, 0.06]), robot.GRIPPER_DOWN, tolerance=0.02)
robot.move_to(knob, tolerance=0.01)
robot.close_gripper()
robot.rotate("z", 60)
robot.finish(True)
