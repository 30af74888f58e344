"""Collect an episode's trace, row by row."""

import numpy as np

from galahad.policies.base import ACTION_SIZE, Belief
from galahad.records.episode import STATE_INTERVAL, Trace
from galahad.records.schema import Episode
from galahad.sim.world import Snapshot, World
from galahad.tasks.goals import Goal, command_of, widened

NO_BELIEF = Belief("", np.full(3, np.nan))


def goals_read(episode: Episode) -> list[Goal]:
    """Those whose predicates the world evaluates at each step. A command is judged afterwards."""
    earlier = (turn.goal for turn in episode.earlier_turns)
    goals = (*_last_goals(episode), *earlier, *_wide_goals(episode))
    return [goal for goal in dict.fromkeys(goals) if goal and not command_of(goal)]


def _last_goals(episode: Episode) -> list[Goal]:
    return [episode.old_goal, episode.new_goal or ()]


def _wide_goals(episode: Episode) -> list[Goal]:
    radius = episode.wide_on
    return [widened(goal, radius) for goal in _last_goals(episode)] if radius else []


class Recorder:
    """Made once the world has settled, and starts with that row."""

    def __init__(self, world: World, episode: Episode) -> None:
        self._world, self._episode = world, episode
        self._actions: list[np.ndarray] = []
        self._beliefs: dict[int, Belief] = {}
        self._last_goals, self._wide_goals = _last_goals(episode), _wide_goals(episode)
        self._earlier_goals = [turn.goal for turn in episode.earlier_turns]
        self._goals_read = goals_read(episode)
        goals = (*self._last_goals, *self._earlier_goals, *self._wide_goals)
        self._held: dict[Goal, list[bool]] = {goal: [] for goal in goals}
        self._states: list[np.ndarray] = []
        self._target_rotations: list[np.ndarray] = []
        self.body_names = world.body_names
        self.snapshots: list[Snapshot] = []
        self.query_steps: list[int] = []
        self.query_delays: list[int] = []
        self._add_row()

    @property
    def n_steps(self) -> int:
        return len(self._actions)

    @property
    def goals_now(self) -> tuple[bool, bool]:
        """Whether the old and the new goal hold."""
        old, new = self._last_goals
        return self.holds(old), self.holds(new)

    @property
    def last_action(self) -> np.ndarray:
        return self._actions[-1] if self._actions else np.array(self._episode.settle_action)

    def actions_since(self, step: int) -> np.ndarray:
        return np.array(self._actions[step:], np.float64).reshape(-1, ACTION_SIZE)

    def holds(self, goal: Goal) -> bool:
        """`goal` is one of the episode's. A command never holds: it is judged afterwards."""
        return self._held[goal][-1]

    def first_row(self, goal: Goal, since: int) -> int | None:
        held = self._held[goal]
        return held.index(True, since) if True in held[since:] else None

    def add_step(self, action: np.ndarray) -> None:
        """Call after the world has taken `action`."""
        self._add_row()
        self._actions.append(action)

    def add_belief(self, belief: Belief) -> None:
        self._beliefs[self.n_steps] = belief

    def trace(self) -> Trace:
        rows, names = self.snapshots, self._world.body_names
        beliefs = [self._beliefs.get(row, NO_BELIEF) for row in range(len(rows))]
        old_goal, new_goal = self._tracks(self._last_goals).T
        return Trace(
            actions=self.actions_since(0),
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
            earlier_goals=self._tracks(self._earlier_goals) if self._earlier_goals else None,
            wide_goals=self._tracks(self._wide_goals) if self._wide_goals else None,
            states=np.array(self._states),
            target_rotations=np.array(self._target_rotations),
            query_delays=np.array(self.query_delays, np.int64) if self._episode.latency else None,
        )

    def _tracks(self, goals: list[Goal]) -> np.ndarray:
        """(n + 1, goals) bool"""
        return np.column_stack([self._held[goal] for goal in goals])

    def _add_row(self) -> None:
        world = self._world
        now = {goal: bool(world.holds(goal)) for goal in self._goals_read}
        if len(self.snapshots) % STATE_INTERVAL == 0:
            self._states.append(world.state())
            self._target_rotations.append(world.target_rotation())
        self.snapshots.append(world.snapshot())
        for goal, track in self._held.items():
            track.append(now.get(goal, False))
