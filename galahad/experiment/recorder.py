"""Collect an episode's trace, row by row."""

import numpy as np

from galahad.policies.base import ACTION_SIZE, Belief
from galahad.records.episode import Trace
from galahad.records.schema import Episode
from galahad.sim.world import Snapshot, World

NO_BELIEF = Belief("", np.full(3, np.nan))


class Recorder:
    """Made once the world has settled, and starts with that row."""

    def __init__(self, world: World, episode: Episode) -> None:
        self._world, self._episode = world, episode
        self._actions: list[np.ndarray] = []
        self._beliefs: dict[int, Belief] = {}
        self._goals: list[tuple[bool, bool]] = []
        self.snapshots: list[Snapshot] = []
        self.query_steps: list[int] = []
        self._add_row()

    @property
    def n_steps(self) -> int:
        return len(self._actions)

    @property
    def goals_now(self) -> tuple[bool, bool]:
        """Whether the old and the new goal hold."""
        return self._goals[-1]

    def add_step(self, action: np.ndarray) -> None:
        """Call after the world has taken `action`."""
        self._add_row()
        self._actions.append(action)

    def add_belief(self, belief: Belief) -> None:
        self._beliefs[self.n_steps] = belief

    def trace(self) -> Trace:
        rows, names = self.snapshots, self._world.body_names
        beliefs = [self._beliefs.get(row, NO_BELIEF) for row in range(len(rows))]
        old_goal, new_goal = np.array(self._goals).T
        return Trace(
            actions=np.array(self._actions, np.float64).reshape(-1, ACTION_SIZE),
            eef=np.array([row.robot.eef_pos for row in rows]),
            eef_quat=np.array([row.robot.eef_quat for row in rows]),
            gripper_qpos=np.array([row.robot.gripper_qpos for row in rows]),
            body_names=np.array(names),
            body_movable=np.array([name in self._world.task.problem.objects for name in names]),
            body_pos=np.array([row.body_pos for row in rows]),
            body_quat=np.array([row.body_quat for row in rows]),
            finger_contact=np.array([row.finger_contact for row in rows]),
            old_goal=old_goal,
            new_goal=new_goal,
            query_steps=np.array(self.query_steps, np.int64),
            belief_phrase=np.array([belief.phrase for belief in beliefs]),
            belief_position=np.array([belief.position for belief in beliefs], np.float64),
            belief_measured=np.array([belief.measured for belief in beliefs], bool),
            belief_overruled=np.array([belief.overruled for belief in beliefs], bool),
            final_state=self._world.state(),
        )

    def _add_row(self) -> None:
        world, new_goal = self._world, self._episode.new_goal
        goals = world.holds(self._episode.old_goal), new_goal is not None and world.holds(new_goal)
        self.snapshots.append(world.snapshot())
        self._goals.append(goals)
