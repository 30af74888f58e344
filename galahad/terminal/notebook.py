"""Progress in Jupyter, where rich's own live displays need ipywidgets."""

from contextlib import nullcontext
from typing import Any

import rich.console
from rich.progress import Progress


class Console(rich.console.Console):
    def status(self, status: Any, **options: Any) -> Any:
        if not (self.is_jupyter or self.quiet):
            return super().status(status, **options)
        self.print(status, style="dim")
        return nullcontext()


class NotebookProgress(Progress):
    """One output of the cell, which is replaced as the work goes on."""

    def start(self) -> None:
        from IPython.display import display

        self._output = display(self.make_tasks_table(self.tasks), display_id=True)

    def stop(self) -> None:
        self.refresh()

    def advance(self, *arguments: Any, **options: Any) -> None:
        super().advance(*arguments, **options)
        self.refresh()

    def refresh(self) -> None:
        self._output.update(self.make_tasks_table(self.tasks))
