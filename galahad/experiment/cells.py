"""The cells of a task: each scene, with what its turns say and when the first one comes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from galahad.config.settings import InstructionSource, RunConfig
from galahad.errors import InputError
from galahad.experiment.schedules import HasStep, HasSteps, Schedule, WatchesA, schedule_of
from galahad.experiment.second_instruction import second_instructions
from galahad.records.schema import REWORDED
from galahad.tasks.catalog import Task
from galahad.tasks.changes import command_sentence, in_other_words
from galahad.tasks.goals import STOP, Goal, command_of, put_back
from galahad.tasks.instruction import Instruction, Unfit
from galahad.tasks.instruction_files import Wording
from galahad.tasks.variants import Variant, variant_of


@dataclass(frozen=True)
class Cell:
    """One scene with its turns. The plan has an episode for each of its repeats and arms."""

    task: Task
    trial: int
    instructions: tuple[Instruction, ...]
    """One for each turn."""
    steps: tuple[int | None, ...]
    """The step of each turn, where its schedule has one."""
    wording: Wording | None = None
    """A row of the user's file, which stands in for one sentence."""
    reworded: int = 0
    """Which sentence that is: 0 for the task's own, and 1 for the first turn's."""
    strata: tuple[str, ...] = ()
    """Groups within its task, of which a sample gives each its share."""
    probe: str | None = None
    """What its rows name as their probe, where that isn't the config's choice."""
    variant: Variant | None = None
    """Set if it takes its seeds, its switch and its place in a sample from a base task."""


@dataclass(frozen=True)
class CellSet:
    """The cells of a plan."""

    cells: list[Cell]
    skipped: dict[str, str]
    """What was asked for and has no cell, each with its reason."""


class CellMaker:
    """Makes cells from the `swap` section. `sentence_of` gives a task's usual sentence."""

    def __init__(
        self, config: RunConfig, schedule: Schedule, sentence_of: Callable[[Task], str]
    ) -> None:
        self._config, self._sentence_of = config, sentence_of
        self.schedules = (schedule, *map(schedule_of, config.swap.then))
        many = isinstance(schedule, HasSteps) and schedule.planned_steps
        own_steps: Sequence[int | None] = many or [_step_of(schedule)]
        self._steps = [(step, *map(_step_of, self.schedules[1:])) for step in own_steps]
        for steps in self._steps:
            known = [step for step in steps if step is not None]
            if known != sorted(set(known)):
                raise InputError(
                    f"swap.then: each switch must come after the last, not at {known}."
                )
        if schedule.sends is None and (config.swap.then or config.swap.command):
            raise InputError(
                f"swap={config.choices['swap']} has no switch, so it can't take swap.then or "
                "swap.command. Use one such as swap=at_step."
            )
        if config.swap.control and schedule.sends != "new":
            raise InputError(
                f"swap.control=true needs a real switch, and swap={config.choices['swap']} is none."
            )

    def variant(self, task: Task) -> Variant | None:
        return variant_of(task) if self._config.task.as_base else None

    def cells(self, task: Task, trial: int) -> Iterator[Cell]:
        """The cells of one scene. Raises Unfit if a source or a schedule doesn't fit the task."""
        variant = self.variant(task)
        if self.schedules[0].sends is None:
            yield Cell(task, trial, (), (), variant=variant)
            return
        for first in self._instructions(self._config.swap, task, trial, ()):
            said: tuple[Instruction, ...] = (first,)
            for number, source in enumerate(self._config.swap.then, start=2):
                found = self._instructions(source, task, trial, said)
                if len(found) != 1:
                    raise InputError(f"swap.then gives switch {number} several instructions.")
                said = (*said, *found)
            yield from (Cell(task, trial, said, steps, variant=variant) for steps in self._steps)

    def controls(self, chosen: Sequence[Cell]) -> list[Cell]:
        """Cells that are scored as the `chosen`, but are only told to carry on, in other words.

        A policy that freezes, lets go or turns away at any new sentence passes these too.
        """
        swap = self._config.swap
        has_command = any(source.command for source in (swap, *swap.then))
        is_wanted = has_command if swap.control is None else swap.control
        if not is_wanted or self.schedules[0].sends != "new":
            return []
        return list(dict.fromkeys(map(self._control_of, chosen)))

    def _control_of(self, cell: Cell) -> Cell:
        """The cell with a rewording in place of each command, or else of its last turn."""
        said = list(cell.instructions)
        commands = [index for index, each in enumerate(said) if command_of(each.goal)]
        for index in commands or [len(said) - 1]:
            in_force = said[index - 1].sentence if index else self._sentence_of(cell.task)
            said[index] = replace(said[index], sentence=in_other_words(in_force))
        untagged = tuple(replace(each, tags={}) for each in said)
        return Cell(cell.task, cell.trial, untagged, cell.steps, probe=REWORDED)

    def _instructions(
        self, source: InstructionSource, task: Task, trial: int, said: tuple[Instruction, ...]
    ) -> list[Instruction]:
        goals: list[Goal] = [task.goal, *(each.goal for each in said)]
        schedule = self.schedules[len(said)]
        watches_A = isinstance(schedule, WatchesA) and schedule.needs_A
        if watches_A and task.problem.subject(goals[-1]) is None:
            name = "a trigger of swap.then" if said else f"swap={self._config.choices['swap']}"
            raise Unfit(
                f"{name} watches the task's one movable object, and {task.name} has none or "
                "several. Use swap=at_step."
            )
        if source.command is None:
            seed, after = self._config.seed, goals[-1] if said else None
            untrained = self._config.swap.untrained
            variant = self.variant(task)
            return second_instructions(
                source,
                task,
                trial,
                seed,
                self._sentence_of,
                after=after,
                untrained=untrained,
                variant=variant,
            )
        moved = task.problem.subject(next(goal for goal in reversed(goals) if goal != STOP))
        if source.command == "put_back" and moved is None:
            raise Unfit(f"Nothing can be put back in {task.name}: it moves no object or several.")
        sentence = source.instruction or command_sentence(source.command, task, moved)
        goal = STOP if source.command == "stop" else put_back(str(moved))
        return [Instruction(sentence, goal, source.command)]


def _step_of(schedule: Schedule) -> int | None:
    return schedule.step if isinstance(schedule, HasStep) else None
