"""Progress in a log file, such as a scheduler's, where rich draws a bar only at its end."""

from rich.progress import Progress, TaskID

SECONDS_BETWEEN_LINES = 60


class LoggedProgress(Progress):
    _shown_at = 0.0

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        elapsed = self.tasks[0].elapsed or 0
        if not self.console.is_terminal and elapsed >= self._shown_at + SECONDS_BETWEEN_LINES:
            self._shown_at = elapsed
            self.console.print(self.make_tasks_table(self.tasks), soft_wrap=False)
