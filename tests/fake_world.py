"""A simulator in NumPy alone, for the tests whose subject isn't LIBERO.

`--config-dir tests/user_options sim=fake` opens any real task in it. The hand is a point that
follows the delta actions, and every body is an upright box on a floor at height 0. Nothing
collides: an object moves only while it is held or falls. The audit and the videos replay in real
LIBERO, so a run made here needs `audit=none`.
"""

import ast
import copy

import numpy as np

from galahad.errors import unknown
from galahad.sim.world import CAMERAS, Box, Calibration, RobotState, Snapshot
from galahad.tasks.goal_checks import check_goal

STEP_SECONDS = 0.05
HAND_AT_START = (-0.148, 0.0, 0.26)
ACTION_SCALE = np.array([0.05] * 3 + [0.5] * 3)
# The shares of this step's and the last step's request by which LIBERO's hand moves.
RESPONSE, LAG = 0.15, 0.10
FINGERS_OPEN, FINGER_SPEED = 0.04, 0.005
GRAVITY = 9.81
JITTER = 0.002  # How far the env seed moves a body.

OBJECT_HALF_SIZE = (0.02, 0.02, 0.03)
CONTAINER_HALF_SIZE = (0.06, 0.06, 0.06)
FIXTURE_HALF_SIZE = (0.05, 0.05, 0.05)
REGION_HALF_HEIGHT = 0.04
OPPOSITE = {"close": "open", "turnoff": "turnon"}

CAMERA_HEIGHT = {"agentview": 1.0, "wrist": 0.1}  # Above the floor, and above the hand.
LOOKING_DOWN = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
FLOOR, HAND = -1, -2
CHANGED_BY_A_STEP = (
    *("_positions", "_fall_speeds", "_switched", "_held", "_steps"),
    *("_hand", "_hand_quat", "_last_request", "_fingers"),
)


class FakeSimulator:
    def open(self, task):
        return FakeWorld(task)


class FakeWorld:
    """Closing the fingers at a fixture opens, closes, or switches all of its parts."""

    def __init__(self, task):
        self.task, self._problem = task, task.problem
        problem = task.problem
        # A table or floor is the one kind of fixture with no number.
        self.body_names = (*problem.objects, *(f for f in problem.fixtures if f[-1].isdigit()))
        self.region_names = tuple(problem.regions)
        self._movable = np.arange(len(self.body_names)) < len(problem.objects)
        self._hollow = self._movable & [
            f"{name}_contain_region" in problem.regions for name in self.body_names
        ]
        self._half_size = np.where(self._movable[:, None], OBJECT_HALF_SIZE, FIXTURE_HALF_SIZE)
        self._half_size[self._hollow] = CONTAINER_HALF_SIZE
        self._checked_goals = set()

    def use_collisions(self, collisions):
        """Nothing collides."""

    def use_perturbation(self, perturbation):
        self.perturbation = perturbation

    def start(self, trial, env_seed, settle_steps, settle_action):
        count = len(self.body_names)
        xy = np.array([self._initial_xy(name, trial) for name in self.body_names])
        xy += np.random.default_rng([trial, env_seed]).uniform(-JITTER, JITTER, xy.shape)
        self._positions = np.column_stack([xy, self._half_size[:, 2]])
        self._fall_speeds, self._switched = np.zeros(count), np.zeros(count, bool)
        self._hand, self._hand_quat = np.array(HAND_AT_START), np.array([1.0, 0, 0, 0])
        self._last_request, self._fingers = np.zeros(6), FINGERS_OPEN
        self._held, self._steps, self._absolute = None, 0, False
        for _ in range(settle_steps):
            self.step(np.array(settle_action, np.float64))

    def use_absolute_actions(self):
        self._absolute = True

    def step(self, action):
        request = np.clip(action[:6], -1, 1) * ACTION_SCALE
        if self._absolute:  # The hand goes to the position, and doesn't turn.
            request = np.append(action[:3] - self._hand, np.zeros(3))
        motion = RESPONSE * request + LAG * self._last_request
        motion[2] = max(motion[2], -self._hand[2])
        self._hand = self._hand + motion[:3]
        self._hand_quat = _turned(self._hand_quat, motion[3:])
        if self._held is not None:
            self._positions[self._held] += motion[:3]
        self._move_fingers(np.sign(action[6]))
        self._fall()
        self._last_request, self._steps = request, self._steps + 1

    def save(self):
        return {name: copy.copy(vars(self)[name]) for name in CHANGED_BY_A_STEP}

    def restore(self, saved):
        vars(self).update(copy.deepcopy(saved))

    def snapshot(self):
        count = len(self.body_names)
        contact = np.zeros((count, 2), bool)
        if self._held is not None:
            contact[self._held] = True
        robot = RobotState(
            self._hand.copy(),
            self._hand_quat.copy(),
            np.array([self._fingers, -self._fingers]),
            np.concatenate([self._hand, self._hand_quat]),
        )
        return Snapshot(robot, self._positions.copy(), np.tile([0.0, 0, 0, 1], (count, 1)), contact)

    def holds(self, goal):
        if goal not in self._checked_goals:
            check_goal(self._problem, goal)
            self._checked_goals.add(goal)
        return all(self._is_true(*predicate) for predicate in goal)

    def state(self):
        """As wide as a row of the init states, with each object's pose in its usual columns."""
        now = self.snapshot()
        poses = np.hstack([now.body_pos, np.roll(now.body_quat, 1, axis=1)])[self._movable]
        time = [self._steps * STEP_SECONDS]
        velocities = [self._last_request, self._fall_speeds, self._switched]
        values = np.concatenate(
            [time, now.robot.joint_pos, now.robot.gripper_qpos, poses.ravel(), *velocities]
        )
        return np.pad(values, (0, self.task.init_states.shape[1] - len(values)))

    def target_rotation(self):
        """Not a rotation, but it changes with every step as one would."""
        return np.outer(self._hand, self._hand_quat[:3])

    def boxes(self, name):
        center, half_size = self._extent(name)
        return [Box(center.copy(), np.eye(3), half_size.copy())]

    def render(self, camera, size):
        bodies, _ = self._view(camera, size)
        palette = np.random.default_rng(0).integers(0, 256, (len(self.body_names) + 2, 3), np.uint8)
        frame = palette[bodies]
        frame[..., 2] = np.linspace(40, 200, size, dtype=np.uint8)[:, None]  # So a flip shows.
        return frame

    def depth(self, camera, size):
        return self._view(camera, size)[1]

    def segmentation(self, camera, size):
        return np.maximum(self._view(camera, size)[0], FLOOR)

    def calibration(self, camera, size):
        """Both cameras look straight down."""
        if camera not in CAMERAS:
            raise unknown("camera", camera, CAMERAS)
        pose, middle = np.eye(4), (size - 1) / 2
        pose[:3, :3] = LOOKING_DOWN
        pose[:3, 3] = self._hand if camera == "wrist" else 0.0
        pose[2, 3] += CAMERA_HEIGHT[camera]
        return Calibration(np.array([[size, 0, middle], [0, size, middle], [0, 0, 1]]), pose)

    def close(self):
        pass

    def _initial_xy(self, name, trial):
        if name in self._problem.objects:
            return self.task.initial_xy(name, trial)
        region = next(each[2] for each in self._problem.init if each[:2] == ("on", name))
        return self._extent(region)[0][:2]

    def _extent(self, name):
        """The centre and half size of a body or region."""
        if name in self.body_names:
            index = self.body_names.index(name)
            return self._positions[index], self._half_size[index]
        if name not in self.region_names:
            raise unknown("object or region", name, self.body_names + self.region_names)
        region = self._problem.regions[name]
        if region.owner not in self.body_names:
            rectangles = ast.literal_eval(region.ranges or "[[0, 0, 0, 0]]")
            low, high = np.array(rectangles[0], float).reshape(2, 2)
            half_size = np.append(np.maximum(abs(high - low) / 2, 0.01), REGION_HALF_HEIGHT)
            return np.append((low + high) / 2, REGION_HALF_HEIGHT), half_size
        center, half_size = self._extent(region.owner)
        if self._hollow[self.body_names.index(region.owner)]:
            return center, half_size
        on_top = center + np.array([0, 0, half_size[2] + REGION_HALF_HEIGHT])
        return on_top, np.append(half_size[:2], REGION_HALF_HEIGHT)

    def _is_true(self, predicate, subject, place=None):
        if predicate == "up":
            return True
        if place is None:
            at_start = (OPPOSITE.get(predicate, predicate), subject) in self._problem.init
            switched = self._switched[self.body_names.index(self._problem.owner(subject))]
            return bool(at_start ^ switched ^ (predicate in OPPOSITE))
        (position, own_size), (center, half_size) = self._extent(subject), self._extent(place)
        offset = position - center
        if place in self.region_names:
            return bool((abs(offset) <= half_size).all())
        gap = offset[2] - own_size[2] - half_size[2]
        return bool((abs(offset[:2]) <= half_size[:2]).all() and abs(gap) < 0.002)

    def _move_fingers(self, grip):
        """As in LIBERO, 1 closes them, -1 opens them, and 0 leaves them as they are."""
        if grip < 0:
            self._held = None
        if self._held is not None:
            return
        before = self._fingers
        self._fingers = min(max(before - grip * FINGER_SPEED, 0.0), FINGERS_OPEN)
        if before > OBJECT_HALF_SIZE[1] >= self._fingers:
            reached = (abs(self._positions - self._hand) <= self._half_size + 0.015).all(axis=1)
            if (reached & self._movable).any():
                self._held = int(np.argmax(reached))
            else:
                self._switched ^= reached

    def _fall(self):
        heights, half_heights = self._positions[:, 2], self._half_size[:, 2]
        for index in np.flatnonzero(heights > half_heights):
            offsets = abs(self._positions[:, :2] - self._positions[index, :2])
            below = (offsets <= self._half_size[:, :2]).all(axis=1) & (heights < heights[index])
            support = (heights + half_heights)[below & ~self._hollow].max(initial=0.0)
            rest, speed = support + half_heights[index], self._fall_speeds[index]
            if index == self._held or heights[index] <= rest:
                self._fall_speeds[index] = 0.0
            else:
                self._fall_speeds[index] = speed = speed + GRAVITY * STEP_SECONDS
                heights[index] = max(rest, heights[index] - speed * STEP_SECONDS)

    def _view(self, camera, size):
        """Which body's top each pixel shows, and its depth. The bottom row comes first."""
        calibration = self.calibration(camera, size)
        bodies = np.full((size, size), FLOOR)
        depth = np.full((size, size), calibration.camera_to_world[2, 3], np.float32)
        shapes = list(enumerate(zip(self._positions, self._half_size, strict=True)))
        shapes.append((HAND, (self._hand, np.array([0.005, self._fingers + 0.005, 0.0]))))
        for index, (center, half_size) in shapes:
            top = center + half_size * [[-1, -1, 1], [1, 1, 1]]
            if top[0, 2] > calibration.camera_to_world[2, 3] - 0.01:
                continue
            corners = calibration.project(top)
            (left, upper), (right, lower) = np.ceil(corners[:, :2]).clip(0, size).astype(int)
            window = np.s_[upper:lower, left:right]
            nearer = depth[window] > corners[0, 2]
            bodies[window][nearer], depth[window][nearer] = index, corners[0, 2]
        return bodies[::-1], depth[::-1]


def _turned(quat, rotation_vector):
    """An xyzw quaternion after a small turn in the world frame."""
    (a, b, c), (x, y, z, w) = rotation_vector / 2, quat
    turned = quat + np.array(
        [
            a * w + b * z - c * y,
            b * w + c * x - a * z,
            c * w + a * y - b * x,
            -a * x - b * y - c * z,
        ]
    )
    return turned / np.linalg.norm(turned)
