"""`probe=wordings`: each sentence of the user's file, on a scene of its task."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from galahad.config.options import PositiveCount
from galahad.errors import InputError
from galahad.experiment.cells import Cell, CellSet
from galahad.experiment.plan import MAX_CASES
from galahad.experiment.probe import Probe
from galahad.tasks.catalog import Task
from galahad.tasks.instruction_files import TaskFinder, Wording, plain, read_wordings
from galahad.tasks.sheets import column_name, existing

USUAL = "usual"
"""The probe of an episode that has the usual wording, for comparison."""
DUPLICATE = "duplicate_row"
"""The tag that numbers the further copies of a row, which would otherwise be one episode."""

Scenes = list[list[Cell]]
"""For each scene, those of its cells that say a certain sentence."""


class Wordings(Probe):
    """Runs each row of `probe.file` on scenes of its task. See conf/probe/wordings.yaml."""

    def __init__(
        self,
        file: Path | None,
        text_column: str = "instruction",
        match_column: str = "task",
        group_by: Sequence[str] | str = (),
        applies_to: Literal["first", "second"] = "first",
        usual: bool = False,
        scenes: PositiveCount = 1,
    ) -> None:
        if file is None:
            raise InputError(
                "probe=wordings needs probe.file, a CSV, YAML or JSON file of sentences."
            )
        self._file = existing("probe.file", file)
        self._text, self._match = column_name(text_column), column_name(match_column)
        if self._text == self._match:
            raise InputError(f"probe.text_column and probe.match_column are both {self._text}.")
        columns = [group_by] if isinstance(group_by, str) else group_by
        self._group_by = [column_name(each) for each in columns]
        self._reworded = ("first", "second").index(applies_to)
        self._usual, self._scenes = usual, scenes

    def files(self) -> dict[str, Path]:
        return {"probe.file": self._file}

    def arrange(self, found: CellSet, sentence_of: Callable[[Task], str]) -> CellSet:
        self._check_swap(found.cells)
        wordings = read_wordings(self._file, self._text, self._match, self._group_by)
        finder = TaskFinder(list(dict.fromkeys(cell.task for cell in found.cells)), sentence_of)
        targets = (_SecondInstructions if self._reworded else _FirstInstructions)(
            found.cells, finder
        )
        keys_of = functools.cache(targets.keys_of)
        rows: dict[Hashable, list[Wording]] = defaultdict(list)
        unused: Counter[str] = Counter()
        for wording in wordings:
            try:
                keys = keys_of(wording.match)
            except InputError as error:
                raise InputError(f"{wording.place}: {error}") from error
            for key in keys:
                rows[key].append(wording)
            unused[wording.match] += not keys
        if not rows:
            raise InputError(f"No wording of {self._file} is used. {targets.advice}")
        spread = (self._spread(rows.get(key, ()), scenes) for key, scenes in targets.scenes.items())
        cells = list(itertools.islice(itertools.chain.from_iterable(spread), MAX_CASES + 1))
        if len(cells) > MAX_CASES:
            raise InputError(f"The wordings of {self._file} give more than {MAX_CASES:,} episodes.")
        # With the first instruction, `task.names` has chosen what to leave out.
        skipped = {
            f"{count} wording(s) of {match!r}": "No scene of the plan switches to that."
            for match, count in unused.items()
            if count and self._reworded
        }
        return CellSet(cells, found.skipped | skipped)

    def controls(self, chosen: list[Cell]) -> list[Cell]:
        usual = (replace(cell, wording=None, strata=(), probe=USUAL) for cell in chosen)
        return list(dict.fromkeys(usual)) if self._usual else []

    def _check_swap(self, cells: list[Cell]) -> None:
        if self._reworded and not cells[0].instructions:
            raise InputError(
                "probe.applies_to=second needs a second instruction. Add a schedule and a source, "
                "such as swap=at_step swap.task=all."
            )
        if not self._reworded and any(cell.steps[:1] == (0,) for cell in cells):
            raise InputError(
                "With a switch at step 0, the policy never acts on the first instruction. Switch "
                "later, or use probe.applies_to=second."
            )

    def _spread(self, wordings: Sequence[Wording], scenes: Scenes) -> Iterator[Cell]:
        """The wordings take the scenes in turn.

        Each round begins one scene later, so that a file which cycles through its kinds of
        wording doesn't tie a kind to a scene.
        """
        if wordings and self._scenes > len(scenes):
            raise InputError(
                f"probe.scenes={self._scenes}, but {wordings[0].place} has only {len(scenes)} "
                "scene(s) to run on. Raise task.trials."
            )
        for number, wording in enumerate(_told_apart(wordings)):
            strata = tuple(wording.tags.get(column, "") for column in self._group_by)
            for slot in range(number * self._scenes, (number + 1) * self._scenes):
                for cell in scenes[(slot + slot // len(scenes)) % len(scenes)]:
                    yield replace(cell, wording=wording, reworded=self._reworded, strata=strata)


def _told_apart(wordings: Sequence[Wording]) -> Iterator[Wording]:
    """The wordings, with a tag that numbers the further copies of a repeated row."""
    seen: Counter[Hashable] = Counter()
    for wording in wordings:
        cells = wording.sentence, frozenset(wording.tags.items())
        copy, seen[cells] = seen[cells], seen[cells] + 1
        yield replace(wording, tags=wording.tags | {DUPLICATE: str(copy)}) if copy else wording


def _scenes_by(cells: list[Cell], key: Callable[[Cell], Hashable]) -> dict[Hashable, Scenes]:
    """Group cells by `key`, then by scene. Trial order makes a few wordings meet several tasks."""
    found: dict[Hashable, dict[tuple[Task, int], list[Cell]]] = defaultdict(dict)
    for cell in cells:
        found[key(cell)].setdefault((cell.task, cell.trial), []).append(cell)
    return {
        name: sorted(scenes.values(), key=lambda scene: scene[0].trial)
        for name, scenes in found.items()
    }


class _FirstInstructions:
    """A wording of a first instruction belongs to the tasks that its row names."""

    advice = "They are all for other tasks than task.names."

    def __init__(self, cells: list[Cell], finder: TaskFinder) -> None:
        self._finder = finder
        self.scenes = _scenes_by(cells, lambda cell: cell.task.name)

    def keys_of(self, match: str) -> list[Hashable]:
        return [task.name for task in self._finder.find(match) if task.name in self.scenes]


class _SecondInstructions:
    """A wording of a second instruction belongs wherever the plan says its usual sentence."""

    advice = (
        "No scene of the plan switches to a sentence that it rewords. swap.task=all switches to "
        "every other task of a scene, and `galahad plan` without the probe lists the sentences."
    )

    def __init__(self, cells: list[Cell], finder: TaskFinder) -> None:
        self._finder = finder
        self.scenes = _scenes_by(cells, lambda cell: plain(cell.instructions[0].sentence))

    def keys_of(self, match: str) -> list[Hashable]:
        if plain(match) in self.scenes:
            return [plain(match)]
        try:
            tasks = self._finder.find(match)
        except InputError as error:
            raise InputError(f"{error} Nor is it a second instruction of this plan.") from error
        # The goal alone won't do: in two scenes, one name may be two different bowls.
        said = dict.fromkeys(map(self._finder.sentence, tasks))
        return [sentence for sentence in said if sentence in self.scenes]
