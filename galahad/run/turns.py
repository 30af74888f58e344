"""Where a running episode stands among its turns: what is in force, what is due, when to end."""

from collections.abc import Sequence

from galahad.config.settings import Thresholds
from galahad.experiment.schedules import Progress, Schedule
from galahad.records.schema import Episode, TurnTime
from galahad.run.recorder import Recorder
from galahad.scoring.metrics import is_grasped, lateral_distance
from galahad.tasks.goals import Goal


class Turns:
    """`schedules` has one for each turn, which is asked once the turn before has fired."""

    def __init__(
        self,
        episode: Episode,
        schedules: Sequence[Schedule],
        recorder: Recorder,
        thresholds: Thresholds,
    ) -> None:
        self._episode, self._schedules = episode, schedules
        self._recorder, self._thresholds = recorder, thresholds
        self._planned = episode.planned_turns
        self._steps: list[int] = []
        self._heard: dict[int, int] = {}
        self._answered: int | None = None
        self._goal_ending: tuple[int, str] | None = None
        self.instruction = episode.instruction_A

    @property
    def fired(self) -> int:
        return len(self._steps)

    @property
    def step_limit(self) -> int:
        """The step at which the episode runs out, unless a further turn renews its budget."""
        since = self._steps[-1] if self._steps and self._episode.fresh_budget else 0
        return since + self._episode.max_steps

    @property
    def are_awaited(self) -> bool:
        """Whether the episode must run on for a turn, even if the policy says that it is done."""
        return self._episode.on_old_goal == "continue" and self.fired < len(self._planned)

    @property
    def goal_heard(self) -> Goal:
        """That of the last sentence under which the policy has chosen actions."""
        last = self._answered
        return self._episode.old_goal if last is None else self._planned[last].goal

    def fire_if_due(self) -> bool:
        index = self.fired
        if index == len(self._planned) or not self._schedules[index].fires(self._progress()):
            return False
        self._steps.append(self._recorder.n_steps)
        if self._episode.sends == "new":
            self.instruction = self._planned[index].instruction
        return True

    def note_fresh_answer(self) -> int | None:
        """Returns the index of the turn whose sentence was answered; None for the task's own."""
        if self.fired and self._episode.sends == "new":
            self._answered = self.fired - 1
        return self._answered

    def note_heard(self, turn: int | None) -> None:
        """A fresh answer to the sentence of that turn runs at this step.

        One that comes only after the next turn has fired is too late to test its own.
        """
        if turn == self.fired - 1:
            self._heard.setdefault(self.fired - 1, self._recorder.n_steps)

    def times(self) -> list[TurnTime]:
        steps = dict(enumerate(self._steps))
        indexes = range(len(self._planned))
        return [TurnTime(step=steps.get(each), heard=self._heard.get(each)) for each in indexes]

    def reason_to_end(self) -> str | None:
        """It rests on LIBERO's predicates and never on the detector, so a run can be rescored."""
        episode, step = self._episode, self._recorder.n_steps
        old_holds, new_holds = self._recorder.goals_now
        if self._goal_ending is None:
            if new_holds and episode.on_new_goal == "end":
                self._goal_ending = step + episode.post_done, "new_goal"
            elif old_holds and episode.new_goal is None:
                self._goal_ending = step + episode.post_done, "task_goal"
            elif old_holds and episode.on_old_goal == "end":
                self._goal_ending = step, "old_goal"
        if self._goal_ending is not None and step >= self._goal_ending[0]:
            return self._goal_ending[1]
        return "max_steps" if step >= self.step_limit else None

    def _progress(self) -> Progress:
        recorder, episode, index = self._recorder, self._episode, self.fired
        before = self._planned[index - 1] if index else None
        goal, subject = (before.goal, before.subject) if before else (episode.old_goal, episode.A)
        first, now, names = recorder.snapshots[0], recorder.snapshots[-1], recorder.body_names
        distance, grasped = None, False
        if subject is not None:
            body = names.index(subject)
            rise = now.body_pos[body, 2] - first.body_pos[body, 2]
            distance = float(lateral_distance(now.robot.eef_pos, now.body_pos[body]))
            grasped = bool(is_grasped(rise, now.finger_contact[body], self._thresholds))
        touched = now.finger_contact.any(axis=1).tolist()
        return Progress(
            recorder.n_steps,
            distance,
            grasped,
            planned_step=self._planned[index].planned_step,
            goal_step=recorder.first_row(goal, since=self._steps[-1] if index else 0),
            old_goal_holds=recorder.holds(goal),
            new_goal_holds=recorder.holds(self._planned[index].goal),
            touching=frozenset(name for name, each in zip(names, touched, strict=True) if each),
        )
