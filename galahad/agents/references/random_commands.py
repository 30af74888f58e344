"""The floor: primitives with random arguments, around where the hand starts, to the last step."""

import contextlib
import zlib

import numpy as np
import robot

start = robot.state()
random = np.random.default_rng(zlib.crc32(start.joints.tobytes() + start.instruction.encode()))
LOW, HIGH = start.position + np.array([[-0.2, -0.3, -0.27], [0.35, 0.3, 0.05]])

while True:
    with contextlib.suppress(robot.RobotError):
        match random.choice(["move", "move", "rotate", "open", "close"]):
            case "move":
                robot.move_to(random.uniform(LOW, HIGH))
            case "rotate":
                robot.rotate("z", random.uniform(-90, 90))
            case "open":
                robot.open_gripper()
            case "close":
                robot.close_gripper()
