"""LIBERO-Plus, read from the user's own copy.

It calls each of its 10,030 variants a task. Here a task is one world: the variants that only move
the camera, the arm's rest angles, the noise or the sentence are the trials of their base task, and
any other is a task of one trial. Every variant starts from its first init state.
"""

import ast
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from galahad.errors import InputError, unknown
from galahad.tasks.bddl import parse_problem, read_bddl_text
from galahad.tasks.catalog import Task, TaskFiles, load_task
from galahad.tasks.custom import OwnSuite
from galahad.tasks.init_states import read_init_states
from galahad.tasks.plus_assets import (
    AS_MODULE,
    TASK_LIST,
    PlusAssets,
    classes_in,
    plus_root,
    source_text,
)

BASE_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
PLUS_SUITES = tuple(f"{each}_plus" for each in BASE_SUITES)
KIND, VARIANT = "plus_kind", "plus_task"
"""An episode's tags: a key of `ENDINGS`, and LIBERO-Plus's own name for the variant."""
_VIEW = r"_view_(?P<view>\d+(?:_\d+){4})_initstate_"
_USUAL_VIEW = "_view_0_0_100_0_0_initstate_"
ENDINGS = {
    "language": rf"_language_\d+{_USUAL_VIEW}0",
    "noise": rf"{_USUAL_VIEW}0_noise_(?P<noise>[1-9]|[1-4]\d|50)",
    "camera": rf"{_VIEW}0",
    "robot": rf"{_USUAL_VIEW}(?P<robot>\d+)",
    "light": r"_light_\d+",
    "background": r"_(?:table|tb)_\d+",
    "added": r"_add_\d+",
    "moved": r"(?:_moved)?_level\d+_sample\d+",
}
"""What follows the base task's name, by kind. The last two are the two halves of "layout"."""
SHARE_A_WORLD = ("language", "noise", "camera", "robot")
NEED_ASSETS = ("light", "background", "added")
_NAMES = {kind: re.compile(rf"(?P<base>\w+?){ending}") for kind, ending in ENDINGS.items()}
_SENTENCE = re.compile(r"\(:language\s([^()]*)\)")


@dataclass(frozen=True)
class PlusVariant:
    name: str
    kind: str
    base: str
    """The task of LIBERO that it varies."""
    view: tuple[int, ...]
    """The five numbers that place `agentview`."""
    robot: int
    """The number of its Panda, or 0 for LIBERO's."""
    noise: int
    """1 to 50, or 0 for none."""

    @classmethod
    def named(cls, name: str) -> "PlusVariant":
        for kind, pattern in _NAMES.items():
            if found := pattern.fullmatch(name):
                parts = found.groupdict()
                view = tuple(map(int, parts.get("view", "0_0_100_0_0").split("_")))
                robot, noise = (int(parts.get(key, 0)) for key in ("robot", "noise"))
                return cls(name, kind, parts["base"], view, robot, noise)
        raise InputError(f"{TASK_LIST} lists {name}, which is of none of LIBERO-Plus's kinds.")


class PlusSuite:
    """The variants of one of LIBERO's four usual suites."""

    def __init__(self, folder: str, base_suite: str) -> None:
        if (root := plus_root(folder)) is None:
            raise InputError(
                f"task.folder={folder} is no copy of LIBERO-Plus: it lacks {TASK_LIST}."
            )
        if base_suite not in BASE_SUITES:
            raise unknown("suite of LIBERO-Plus", base_suite, BASE_SUITES)
        self.name, self._root, self._base_suite = f"{base_suite}_plus", root, base_suite
        self._module, self._assets = f"{AS_MODULE}{folder}", PlusAssets(root)
        self._loaded: dict[str, Task] = {}
        self._texts: dict[str, str] = {}
        self._states: dict[Path, np.ndarray] = {}
        self._trials: dict[str, list[PlusVariant]] = defaultdict(list)
        lacking: dict[str, list[Path]] = defaultdict(list)
        for each in map(PlusVariant.named, self._listed()):
            if file := self._lacks(each):
                lacking[each.kind].append(file)
            else:
                self._trials[each.base if each.kind in SHARE_A_WORLD else each.name].append(each)
        self.lacking = {
            kind: f"{len(files):,} task(s) need LIBERO-Plus's assets, and {files[0]} is missing."
            for kind, files in lacking.items()
        }
        """By kind, why some of its variants can't run."""

    def names(self) -> list[str]:
        return list(self._trials)

    def load(self, name: str) -> Task:
        if name not in self._trials:
            raise unknown(f"task of {self.name}", name, self._trials)
        if name not in self._loaded:
            first = self._trials[name][0]
            init = Path(self._base_suite, f"{first.base}.pruned_init")
            if first.kind in ("added", "moved"):
                init = Path("libero_newobj", self._base_suite, f"{name}.pruned_init")
            bddl, init = self._bddl(name), self._root / "init_files" / init
            if init not in self._states:
                self._states[init] = read_init_states(init)[:1]
            states = self._states[init].repeat(len(self._trials[name]), axis=0)
            files = {name: TaskFiles(self._text(name), states, bddl, init)}
            task = OwnSuite(self.name, files, self._module).load(name)
            self._loaded[name] = replace(task, source=self)
        return self._loaded[name]

    def runnable(self) -> list[Task]:
        """The base tasks, since the others ask for nothing new."""
        return [self.load(name) for name, own in self._trials.items() if own[0].base == name]

    def variant(self, task: Task, trial: int) -> PlusVariant:
        return self._trials[task.name][trial]

    def original(self, task: Task) -> Task:
        """LIBERO's own task, whose sentence a policy was trained on."""
        return load_task(self._base_suite, self.variant(task, 0).base)

    def prompt(self, variant: PlusVariant, is_published: bool) -> str | None:
        """The variant's own sentence. None where the base task's stands."""
        if variant.kind == "language":
            path = self._bddl(variant.name.partition("_view_")[0])
            if not (found := _SENTENCE.search(read_bddl_text(path))):
                raise InputError(f"{path} has no (:language ...).")
            sentence = " ".join(found[1].split())
            return sentence.lower() if is_published else sentence
        words = re.sub(r"^[A-Z_]*SCENE\d+_", "", variant.name).replace("_", " ")
        return words if is_published else None

    def rest_angles(self, variant: PlusVariant, task: Task) -> tuple[float, ...] | None:
        """Radians, for the arm's seven joints. None where they are LIBERO's."""
        if not variant.robot:
            return None
        is_low = task.problem.arena.startswith(("libero_floor", "libero_living_room"))
        name = f"{'OnTheGround' if is_low else 'Mounted'}Panda{variant.robot}"
        if name not in self._pandas:
            raise InputError(f"{self._root / 'envs/robots'} gives no angles for {name}.")
        return self._pandas[name]

    @cached_property
    def _pandas(self) -> dict[str, tuple[float, ...]]:
        files = ("mounted_panda.py", "on_the_ground_panda.py")
        return {
            name: tuple(map(float, angles[1].split(",")))
            for file in files
            for name, _, text in classes_in(self._root / "envs/robots" / file)
            if (angles := re.search(r"init_qpos.*?np\.array\(\s*\[([-+.,e\d\s]+)\]", text, re.S))
        }

    def _listed(self) -> list[str]:
        path = self._root / TASK_LIST
        found = re.search(rf'"{self._base_suite}"\s*:\s*(\[[^\]]*\])', source_text(path))
        try:
            names: list[str] = ast.literal_eval(found[1]) if found else []
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}.") from error
        if not names or max(Counter(names).values()) > 1:
            raise InputError(f"{path} must list the tasks of {self._base_suite}, each once.")
        return names

    def _bddl(self, name: str) -> Path:
        return self._root / f"bddl_files/{self._base_suite}/{name}.bddl"

    def _text(self, name: str) -> str:
        if name not in self._texts:
            self._texts[name] = read_bddl_text(self._bddl(name))
        return self._texts[name]

    def _lacks(self, variant: PlusVariant) -> Path | None:
        if variant.kind not in NEED_ASSETS:
            return None
        if not self._assets.are_there:
            return self._assets.folder
        return self._assets.lacks(parse_problem(self._text(variant.name), self._bddl(variant.name)))
