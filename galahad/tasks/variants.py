"""LIBERO-PRO's variants of LIBERO's tasks: the base task of each, and what it changes."""

import functools
import re
from dataclasses import dataclass, replace

from galahad.errors import InputError
from galahad.tasks.catalog import Task, load_task, task_names
from galahad.tasks.goals import Goal
from galahad.tasks.phrases import unmentioned
from galahad.tasks.places import lookalikes

CHANGES = {
    "lan": "the wording",
    "task": "the task that is asked for",
    "object": "how objects look",
    "swap": "where objects stand",
    "with": "one added object",
}
"""The one thing that each kind of suite changes."""
# The `with_trigger` suites are left out: one has no init states, and the other has other goals.
_SUITE = re.compile(
    r"(libero_(?:spatial|object|goal|10))_"
    r"(lan|task|object|swap|with(?=_(?!trigger)))(?:(?<=with).+)?"
)


def base_suite(suite: str) -> str | None:
    """The suite of LIBERO's that this one varies, if it varies one."""
    return match[1] if (match := _SUITE.fullmatch(suite)) else None


def variant_kind(suite: str) -> str | None:
    """A key of CHANGES, or None for a suite that varies no other."""
    return match[2] if (match := _SUITE.fullmatch(suite)) else None


def keeps_sentences(suite: str) -> bool:
    """Whether this is a variant whose tasks are told as their base tasks are."""
    return variant_kind(suite) in ("object", "swap", "with")


@dataclass(frozen=True, eq=False)
class Variant:
    """A task of LIBERO-PRO beside the task of LIBERO that it was made from."""

    task: Task
    base: Task
    names: dict[str, str]
    """The variant's name for each object, fixture and region that it renames."""

    def own_goal(self, goal: Goal) -> Goal:
        """A goal of the base task's scene, in the variant's names."""
        return _renamed(goal, self.names)

    def base_goal(self, goal: Goal) -> Goal:
        return _renamed(goal, {own: name for name, own in self.names.items()})

    def keeps_meaning(self, sentence: str, goal: Goal) -> bool:
        """Whether words that mean `goal` in the base task's scene mean it in the variant's too."""
        ours, theirs = self.task.problem, self.base.problem
        named = {name for _, *names in goal for name in names}
        if not named <= {*theirs.objects, *theirs.fixtures, *theirs.regions}:
            return False
        if variant_kind(self.task.suite) == "swap":
            # A twin and a place on the table are told by what stands near them, which has moved.
            placed = {each[1] for each in theirs.init}
            return not any(
                owner not in placed or (owner in theirs.objects and lookalikes(theirs, owner))
                for owner in map(theirs.owner, named)
            )
        lacks = unmentioned(sentence, replace(ours, goal=self.own_goal(goal)))
        return len(lacks) <= len(unmentioned(sentence, replace(theirs, goal=goal)))


def _renamed(goal: Goal, names: dict[str, str]) -> Goal:
    return tuple((relation, *(names.get(n, n) for n in rest)) for relation, *rest in goal)


@functools.cache
def _variant(suite: str, name: str, family: str) -> Variant:
    task = load_task(suite, name)
    ours = task.problem
    if name in task_names(family):
        found = [load_task(family, name)]
    else:  # The suites that add an object name their files in several other ways.
        bases = (load_task(family, each) for each in task_names(family))
        found = [
            base
            for base in bases
            if set(base.goal) == set(task.goal) and set(base.problem.init) <= set(ours.init)
        ]
    if len(found) != 1:
        raise InputError(
            f"{suite}/{name} varies no one task of {family}. To run it by its own sentence and "
            "seeds, add task.as_base=false."
        )
    theirs = found[0].problem
    names: dict[str, str] = {}
    if variant_kind(suite) == "object":  # It replaces names in the base file, so the order holds.
        for part in ("objects", "fixtures", "regions"):
            names |= dict(zip(getattr(theirs, part), getattr(ours, part), strict=True))
    return Variant(task, found[0], {old: new for old, new in names.items() if old != new})


def variant_of(task: Task) -> Variant | None:
    """None for a task that varies no other, as every task of a user's folder."""
    family = base_suite(task.suite) if task.source is None else None
    return _variant(task.suite, task.name, family) if family else None


@functools.cache
def with_base(suite: str, base: Task) -> Task | None:
    """The task of this variant suite that was made from `base`, if it can run."""
    for name in task_names(suite):
        try:
            variant = variant_of(load_task(suite, name))
        except InputError:
            continue
        if variant and variant.base is base:
            return variant.task
    return None
