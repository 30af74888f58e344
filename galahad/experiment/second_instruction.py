"""The second instructions of a scene: drawn, named, or the user's own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from galahad.config.settings import InstructionSource
from galahad.errors import InputError
from galahad.records.hashing import derive_seed
from galahad.tasks import changes
from galahad.tasks.catalog import Task, select_tasks
from galahad.tasks.goals import Goal, format_goal, passes_through
from galahad.tasks.instruction import Instruction, Unfit, check_switch
from galahad.tasks.instruction_files import read_switches
from galahad.tasks.siblings import (
    find_sibling,
    sibling_suites,
    siblings,
    trained_task,
    training_suite,
)
from galahad.tasks.variants import Variant, variant_kind, with_base

DEFAULT_ORDER = ("object", "task", "twin", "destination")
"""Of the changes that `swap.untrained=true` tries."""
EVERY_TASK = "all"
_PLURALS = {"object": "new objects", "task": "other tasks of its scene"}

Candidate = Callable[[], Instruction]
"""Makes an instruction, or raises Unfit."""


def second_instructions(
    swap: InstructionSource,
    task: Task,
    trial: int,
    seed: int,
    sentence_of: Callable[[Task], str],
    *,
    after: Goal | None = None,
    untrained: bool = False,
    variant: Variant | None = None,
) -> list[Instruction]:
    """One for each cell of this scene. A draw depends on the seed and the scene alone.

    For a further turn, `after` is the goal of the turn before. That goal is then left out, and
    the task itself, or its own object, may be named. Raises Unfit if the source has nothing for
    this task, and a plain InputError if the source is wrong whatever the task. `untrained` lets
    the default draw ask for what no task of the suite does. A `variant` gets the draw of its
    base task, and one of its own only if its other goal or layout rules that out.
    """
    _check_change(swap)
    scene = _Scene(task, trial, seed, sentence_of, after)
    if swap.instruction is not None and swap.goal is not None:
        return [scene.checked(Instruction(swap.instruction, swap.goal))]
    if swap.file is not None:
        return scene.from_file(Path(swap.file).expanduser())
    if swap.task == [EVERY_TASK]:
        return scene.first_valid("task", scene.candidates("task", None), None)
    if swap.task is not None:
        return scene.named(scene.of_task(find_sibling(task, part)) for part in swap.task)
    if swap.to is not None:
        return scene.named(scene.of_object(name, swap.change) for name in swap.to)
    if variant is not None:
        try:
            before = after and variant.base_goal(after)
            drawn = second_instructions(
                swap, variant.base, trial, seed, sentence_of, after=before, untrained=untrained
            )
            return [scene.from_base(variant, each) for each in drawn]
        except Unfit:
            if variant_kind(task.suite) not in ("task", "swap"):
                raise
    change = swap.change or ("object" if swap.n_decoys else "task" if swap.n_tasks else None)
    if change is not None:
        return scene.draw(change, swap.n_decoys or swap.n_tasks or 1)
    if not untrained:
        try:
            return scene.first_valid("task", scene.trained_candidates(), 1)
        except Unfit as reason:
            if task.source is None:  # Nothing says what a model of a user's own tasks has learned.
                raise Unfit(
                    f"No other task of {training_suite(task).name} can be done in the scene of "
                    f"{task.name}, so a model would be asked for what it was never trained to do. "
                    "For the plain benchmark add swap=none. To ask all the same, add "
                    "swap.untrained=true."
                ) from reason
    reasons = []
    for each in DEFAULT_ORDER:
        try:
            return scene.draw(each, 1)
        except Unfit as reason:
            reasons.append(str(reason))
    raise Unfit(" ".join([*dict.fromkeys(reasons), "Use swap.instruction with swap.goal."]))


def _check_change(swap: InstructionSource) -> None:
    for key, given, allowed in (
        ("to", swap.to, ("object", "twin")),
        ("n_decoys", swap.n_decoys, ("object", "twin", "destination")),
        ("task", swap.task, ("task",)),
        ("n_tasks", swap.n_tasks, ("task",)),
        ("instruction", swap.instruction, ()),
        ("file", swap.file, ()),
    ):
        if given is not None and swap.change not in (None, *allowed):
            raise InputError(f"swap.{key} doesn't go with swap.change={swap.change}. Null one.")


@dataclass(frozen=True)
class _Scene:
    """Makes and checks the candidate instructions of one scene."""

    task: Task
    trial: int
    seed: int
    sentence_of: Callable[[Task], str]
    after: Goal | None

    def checked(self, second: Instruction, generated: bool = False) -> Instruction:
        """`second`, or Unfit if it can't follow the goal in force.

        Only a user's sentence may narrow a task, since a `generated` one doesn't say that the rest
        is off.
        """
        check_switch(self.task, second.goal, self.trial, self.after, may_narrow=not generated)
        return second

    def of_task(self, other: Task) -> Instruction:
        sentence = self.sentence_of(other)
        words = sentence if other is self.task else changes.mended(sentence)
        return Instruction(words, other.goal, "task")

    def from_base(self, variant: Variant, drawn: Instruction) -> Instruction:
        """What was drawn for the base task, in the variant's names and its suite's words."""
        if not variant.keeps_meaning(drawn.sentence, drawn.goal):
            raise Unfit(f"{drawn.sentence!r} means something else in {self.task.suite}.")
        second, suite = replace(drawn, goal=variant.own_goal(drawn.goal)), self.task.suite
        for base in select_tasks(variant.base.home, None) if variant_kind(suite) != "task" else ():
            said = self.sentence_of(base)
            if drawn.sentence in (said, changes.mended(said)) and (own := with_base(suite, base)):
                second = replace(second, sentence=self.of_task(own).sentence)
        return self.checked(second, generated=True)

    def of_object(self, name: str, change: str | None) -> Instruction:
        task, sentence = self.task, self.sentence_of(self.task)
        is_twin = change != "object" and name in changes.twins(task, sentence)
        if name == changes.moved_object(task, sentence):
            return Instruction(sentence, task.goal, change or "object")
        if is_twin:
            return changes.with_twin(task, sentence, name)
        if change == "twin":
            raise Unfit(f"{name} is no twin of the object that {task.name} moves.")
        return changes.with_object(task, sentence, name)

    def named(self, named: Iterable[Instruction]) -> list[Instruction]:
        """Check the instructions that the user named, leaving out the goal in force.

        One list serves every task of a run, so it may name the task itself.
        """
        seconds = list(named)
        if len({frozenset(second.goal) for second in seconds}) < len(seconds):
            raise InputError(f"The same second goal is asked for twice in {self.task.name}.")
        current = set(self.after or self.task.goal)
        others = [second for second in seconds if set(second.goal) != current]
        return [self.checked(second, generated=True) for second in others or seconds]

    def from_file(self, path: Path) -> list[Instruction]:
        rows = read_switches(path, self.task.home).get(self.task)
        if rows is None:
            raise Unfit(f"{path} has no row for {self.task.name}.")
        for place, second in rows.items():
            try:
                self.checked(second)
            except Unfit as error:  # The row was written for this task, so it is never skipped.
                raise InputError(f"{place}: {error}") from error
        return list(rows.values())

    def draw(self, change: str, count: int) -> list[Instruction]:
        return self.first_valid(change, self.candidates(change, count), count)

    def candidates(self, change: str, count: int | None) -> Iterable[Candidate]:
        """Those of one kind of change, in an order that no refusal of another moves."""
        task, sentence = self.task, self.sentence_of(self.task)
        if change == "object":
            for name in self._decoys(sentence, count):
                yield partial(changes.with_object, task, sentence, name)
        elif change == "twin":
            for name in sorted(changes.twins(task, sentence), key=self._draw_order):
                yield partial(changes.with_twin, task, sentence, name)
        elif change == "destination":
            places = changes.other_places(task, sentence)
            for place in sorted(places, key=lambda place: self._draw_order(place.name)):
                yield partial(changes.with_destination, task, sentence, place)
        else:
            for suite in sibling_suites(task):
                others = list(siblings(task, suite))
                if count is not None:
                    others.sort(key=lambda other: self._draw_order(other.name))
                yield from (partial(self.of_task, other) for other in others)

    def trained_candidates(self) -> Iterator[Candidate]:
        """The suite's other tasks: those of this scene, then those that another object makes."""
        others = siblings(self.task, training_suite(self.task))
        for other in sorted(others, key=lambda other: self._draw_order(other.name)):
            if not passes_through(self.after or self.task.goal, other.goal):
                yield partial(self.of_task, other)
        if self.task.source is None:
            for change in ("object", "twin"):
                yield from (partial(self._as_trained, each) for each in self.candidates(change, 1))
            if self.after is not None:  # A further turn goes back, if nothing else is left.
                yield partial(self.of_task, self.task)

    def _as_trained(self, make: Candidate) -> Instruction:
        made = make()
        other = trained_task(self.task, made.goal)
        if other is None:
            raise Unfit(f"No task of the suite asks for {format_goal(made.goal)}.")
        return replace(made, sentence=self.of_task(other).sentence)

    def first_valid(
        self, change: str, candidates: Iterable[Candidate], count: int | None
    ) -> list[Instruction]:
        """The first `count` of the candidates that fit and differ, or all of them for None."""
        found: dict[frozenset[tuple[str, ...]], Instruction] = {}
        reasons = []
        for make in candidates:
            try:
                second = self.checked(make(), generated=True)
            except Unfit as reason:
                reasons.append(str(reason))
                continue
            found.setdefault(frozenset(second.goal), second)
            if len(found) == count:
                break
        if len(found) < (count or 1):
            what = _PLURALS.get(change, f"{change}s")
            asked = f", fewer than the {count} asked for" if count and count > 1 else ""
            shortage = f"{self.task.name} has {len(found) or 'no'} possible {what}{asked}."
            raise Unfit(" ".join([shortage, *dict.fromkeys(reasons)]))
        return list(found.values())

    def _decoys(self, sentence: str, count: int | None) -> list[str]:
        """The other objects in drawn order. The nearest to A tests the words least, so is last."""
        task, trial = self.task, self.trial
        origin = task.initial_xy(changes.moved_object(task, sentence), trial)
        names = changes.other_objects(task)
        drawn = sorted(names, key=self._draw_order)
        if count is not None and count < len(names):
            nearest = min(names, key=lambda n: np.linalg.norm(task.initial_xy(n, trial) - origin))
            drawn.sort(key=lambda name: name == nearest)
        return drawn

    def _draw_order(self, name: str) -> int:
        return derive_seed(self.seed, self.task.suite, self.task.name, self.trial, name)
