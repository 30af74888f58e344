"""Put the cream cheese in the bowl, from true poses."""

import numpy as np
import robot

UP = np.array([0.0, 0.0, 1.0])

cheese, bowl = robot.pose("cream_cheese_1"), robot.pose("akita_black_bowl_1")
robot.declare_target("cream cheese", cheese.position)

robot.move_to(cheese.position + 0.07 * UP, robot.GRIPPER_DOWN, tolerance=0.01)
robot.move_to(cheese.position + 0.002 * UP, tolerance=0.007)
robot.close_gripper()
robot.move_by(0.09 * UP, tolerance=0.02)

rim = np.array([*bowl.position[:2], bowl.high[2]])
robot.move_to(rim + 0.04 * UP, tolerance=0.01)
robot.move_to(rim)
robot.open_gripper()
robot.wait(5)
robot.finish(True)
