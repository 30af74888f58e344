"""The user's own tasks: `task.folder` as a suite, and the `task.module` that extends LIBERO."""

import contextlib
import glob
import importlib
import os
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from galahad.errors import InputError, describe, printable, unknown
from galahad.tasks.bddl import (
    Problem,
    check_whole_sentence,
    parse_problem,
    read_bddl_text,
    read_problem,
)
from galahad.tasks.catalog import NO_STATES, Task, TaskFiles
from galahad.tasks.goal_checks import check_evaluable
from galahad.tasks.goals import PREDICATE_ARITY
from galahad.tasks.init_states import SUFFIXES, check_init_states, read_init_states
from galahad.tasks.installation import import_libero_envs
from galahad.tasks.plus_assets import AS_MODULE, register_assets

MAX_TASKS = 20_000
MAX_FILES = 500_000
INIT_FOLDERS = ("init_files", "init", "init_states")
_OF_A_RUN = {"manifest.json", "episodes.jsonl"}
TRUST_VARIABLE = "GALAHAD_TRUST"
"""The modules that a record may have imported, with commas between them."""
EVERY_MODULE = "*"
ADVICE = "If it is your own, name the module that registers it with task.module=NAME."


class OwnSuite:
    """A suite of the user's tasks: a folder, or the copies that a run or a pin keeps of one."""

    def __init__(self, name: str, files: Mapping[str, TaskFiles], module: str | None) -> None:
        self.name, self.files, self.module = name, files, module
        self._loaded: dict[str, Task] = {}

    @classmethod
    def in_folder(
        cls,
        folder: str | Path,
        init_folder: str | Path | None = None,
        module: str | None = None,
        init_suffix: str | None = None,
    ) -> "OwnSuite":
        files = TaskFolder(folder, init_folder, init_suffix or "")
        return cls(printable(files.path.name) or "tasks", files, module)

    def names(self) -> list[str]:
        return sorted(self.files)

    def load(self, name: str) -> Task:
        if name not in self._loaded:
            if name not in self.files:
                raise unknown(f"task of {self.name}", name, self.files)
            self._loaded[name] = self._task(name, self.files[name])
        return self._loaded[name]

    def runnable(self) -> list[Task]:
        return self._runnable

    @cached_property
    def _runnable(self) -> list[Task]:
        """These are not recorded as loaded, so that `kept` holds only the tasks in use."""
        tasks = []
        for name in self.names():
            with contextlib.suppress(InputError):
                tasks.append(self._loaded.get(name) or self._task(name, self.files[name]))
        return tasks

    def with_files(self, files: dict[str, TaskFiles]) -> "OwnSuite":
        """The same suite, with `files` in place of its own of those names."""
        return OwnSuite(self.name, ChainMap(files, self.files), self.module)  # type: ignore[arg-type]

    def kept(self) -> "OwnSuite":
        """The tasks that have been loaded, in memory. Planning with these gives the same plan."""
        files = {name: task.files for name, task in sorted(self._loaded.items()) if task.files}
        return OwnSuite(self.name, files, self.module)

    def unchecked(self, name: str) -> Task:
        """A task without its checks or init states, to describe one that `load` refuses."""
        return self._parsed(name, self.files[name])

    def _task(self, name: str, files: TaskFiles) -> Task:
        task = self._parsed(name, files)
        try:
            _check_own_goal(task.problem)
        except InputError as error:
            raise InputError(f"{files.bddl_path}: {error}") from error
        if files.states.size:
            check_init_states(files.states, task.problem, files.init_path)
        return replace(task, init_states=files.states.astype(np.float64, copy=False))

    def _parsed(self, name: str, files: TaskFiles) -> Task:
        problem = parse_problem(files.bddl, files.bddl_path)
        return Task(
            self.name,
            name,
            _sentence_in(name),
            files.bddl_path,
            files.init_path,
            replace(problem, extended=self.module is not None),
            NO_STATES,
            files,
            self,
            self.module,
        )


def _check_own_goal(problem: Problem) -> None:
    for predicate in problem.goal:
        if predicate[0] in PREDICATE_ARITY:
            check_evaluable(problem, predicate)
        elif not problem.extended:
            raise InputError(f"{unknown('predicate', predicate[0], PREDICATE_ARITY)} {ADVICE}")
    if set(problem.goal) <= set(problem.init):
        raise InputError("Its (:init ...) has all of its goal, so it is solved at the start.")


def _sentence_in(name: str) -> str:
    """As LIBERO makes it, which drops a start such as KITCHEN_SCENE3_."""
    stem = re.sub(r"^[A-Z_]*SCENE\d+_", "", name.rpartition("/")[2])
    return stem.replace("_", " ")


class TaskFolder(Mapping[str, TaskFiles]):
    """A folder's task files, each read when needed. A name is the BDDL file's path, less .bddl.

    With `exact`, as for a run's own copy, a task gets no init file but the one of its name.
    """

    def __init__(
        self,
        folder: str | Path,
        init_folder: str | Path | None = None,
        init_suffix: str = "",
        *,
        exact: bool = False,
    ) -> None:
        self._init_suffix, self._exact = init_suffix, exact
        self._spare: dict[Path, dict[str, list[Path]]] = {}
        self.path = _folder(folder, "task.folder")
        self._init_folder = _folder(init_folder, "task.init_folder") if init_folder else None
        self._paths: dict[str, Path] = {}
        for name, path in _files(self.path, (".bddl",)):
            if (first := self._paths.setdefault(name, path)) != path:
                raise InputError(f"{first} and {path} would be one task. Rename one of them.")
        if not self._paths:
            raise InputError(f"{self.path} holds no .bddl file, at any depth.")
        if len(self._paths) > MAX_TASKS:
            raise InputError(f"{self.path} holds more than the limit of {MAX_TASKS:,} tasks.")
        self._paths = dict(sorted(self._paths.items()))
        if self._init_folder and not self._matches:
            for name in self._paths:
                self._check_no_file_is_meant(name)
            raise InputError(
                f"No file of task.init_folder={self._init_folder} is named like a task of "
                f"{self.path}, with one of the suffixes {', '.join(SUFFIXES)}."
            )

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __getitem__(self, name: str) -> TaskFiles:
        path = self._paths[name]
        text, init_path = read_bddl_text(path), self.init_path(name)
        if not self._exact:
            check_whole_sentence(text, path)
        if init_path is None:
            return TaskFiles(text, NO_STATES, path, path)
        states = read_init_states(init_path)
        if states.size == 0:
            raise InputError(
                f"{init_path} holds no states. Delete it to have initial states drawn."
            )
        return TaskFiles(text, states, path, init_path)

    def init_path(self, name: str) -> Path | None:
        """A task's init file or, for a variant, its base task's. None if layouts are drawn."""
        if (found := self._named_file(name)) or self._exact:
            return found
        for base in (each for each in _starts(name) if each in self._paths):
            if (found := self._named_file(base)) and self._have_one_scene(name, base):
                return found
        self._check_no_file_is_meant(name)
        return None

    def _have_one_scene(self, name: str, base: str) -> bool:
        """The order of bodies is that of a state's columns, so it counts."""
        one, other = (
            (
                each.arena,
                [*each.objects.items(), *each.fixtures.items()],
                each.regions,
                {*each.init},
            )
            for each in (read_problem(self._paths[name]), read_problem(self._paths[base]))
        )
        return one == other

    def _check_no_file_is_meant(self, name: str) -> None:
        """Refuse to draw layouts where the user would take them for the published ones."""
        path, stem = self._paths[name], _stem(name)
        spare = [self._spare_files(place) for place in self._places(name)]
        if sets := [file for files in spare for file in files.get(f"{stem}*", [])]:
            suffix = _without_suffix(sets[0].name).removeprefix(stem)
            raise InputError(
                f"{path} has no init file named {stem}{self._init_suffix}, but there is "
                f"{', '.join(map(str, sets[:5]))}. Choose one, as with task.init_suffix={suffix}, "
                "or move them away to have initial states drawn."
            )
        if self._init_suffix:
            raise InputError(f"{path} has no init file named {stem}{self._init_suffix}.")
        # LIBERO-Plus keeps some a level deeper, as init_files/libero_newobj/SUITE/NAME.
        for place in (each for each in self._places(name)[1:] if each.name not in INIT_FOLDERS):
            deeper = place.parent.glob(f"*/{glob.escape(place.name)}/{glob.escape(stem)}.*")
            if file := next((f for f in deeper if f.name.removeprefix(stem) in SUFFIXES), None):
                raise InputError(
                    f"{path} has no init file in {place}, but there is {file}. If that is its "
                    f"own, set task.init_folder={file.parent}."
                )
        if bases := [file for files in spare for s in _starts(stem) for file in files.get(s, [])]:
            raise InputError(
                f"{path} has no init file, but may be meant to share {bases[0]}. Put the BDDL file "
                "of that name beside it, or move that init file away to have initial states drawn."
            )

    def _spare_files(self, place: Path) -> dict[str, list[Path]]:
        """The init files that no task is named like: by name, and by each start of it with "*"."""
        if place not in self._spare:
            self._spare[place] = files = defaultdict[str, list[Path]](list)
            taken = set(map(_stem, self._paths))
            for name, path in _files(place, SUFFIXES) if place.is_dir() else ():
                if _stem(name) not in taken and (self._init_folder or "/" not in name):
                    for key in (_stem(name), *(f"{start}*" for start in _starts(_stem(name)))):
                        files[key].append(path)
        return self._spare[place]

    def _places(self, name: str) -> list[Path]:
        folder = self._paths[name].parent
        return [self._init_folder] if self._init_folder else [folder, *_parallel(folder)]

    def _named_file(self, name: str) -> Path | None:
        if self._init_folder:
            found = self._matches.get(name, [])
            if len(found) > 1:
                raise InputError(
                    f"{found[0]} and {found[1]} could each be meant for {self._paths[name]}. Give "
                    "task.init_folder the same subfolders as task.folder."
                )
            return found[0] if found else None
        stem = self._paths[name].stem + self._init_suffix
        files = (place / f"{stem}{suffix}" for place in self._places(name) for suffix in SUFFIXES)
        # A broken link is a file that is meant to be there, and is refused when it is read.
        return next(filter(os.path.lexists, files), None)

    @cached_property
    def _matches(self) -> dict[str, list[Path]]:
        """In `init_folder`: the file at a task's own path or, failing that, those of its name."""
        assert self._init_folder is not None
        best: dict[str, Path] = {}
        for name, path in _files(self._init_folder, SUFFIXES):
            if name.endswith(self._init_suffix):
                best.setdefault(name.removesuffix(self._init_suffix), path)
        spare, namesakes = defaultdict(list), defaultdict(list)
        for name in sorted(best.keys() - self._paths.keys()):
            spare[_stem(name)].append(best[name])
        matches = {name: [best[name]] for name in self._paths if name in best}
        for name in self._paths.keys() - best.keys():
            namesakes[_stem(name)].append(name)
        for stem, names in namesakes.items():
            if spare[stem] and len(names) > 1:
                raise InputError(
                    f"{spare[stem][0]} could be meant for {' or '.join(sorted(names)[:2])}. Give "
                    "task.init_folder the same subfolders as task.folder."
                )
            matches |= {names[0]: spare[stem]} if spare[stem] else {}
        return matches


def _stem(name: str) -> str:
    return name.rpartition("/")[2]


def _starts(name: str) -> list[str]:
    """A name less one or more of its last words, longest first."""
    return [name[: gap.start()] for gap in re.finditer(r"[-_. ]", name)][::-1]


def _without_suffix(file: str) -> str:
    return next(file[: -len(each)] for each in SUFFIXES if file.lower().endswith(each))


def _folder(given: str | Path, key: str) -> Path:
    path = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100  A link keeps its name.
    if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a name that is too long.
        advice = " Give its folder, and pick it by name." if path.suffix == ".bddl" else ""
        raise InputError(f"{key}={given} is not a folder.{advice}")
    return path


def _parallel(folder: Path) -> Iterator[Path]:
    """The same place under init_files/ or init/, if this one is under bddl_files/ or bddl/."""
    for above in (folder, *folder.parents):
        if "bddl" in above.name:
            for name in dict.fromkeys((above.name.replace("bddl", "init"), *INIT_FOLDERS)):
                yield above.with_name(name) / folder.relative_to(above)


def _files(root: Path, suffixes: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    """Each such file with its name, in the order of `suffixes` within a folder.

    Hidden files are passed over, and so are run folders, which hold copies of their tasks.
    """

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} can't be read: {error.strerror}.") from error

    seen, count = set(), 0
    for folder, subfolders, names in root.walk(on_error=refuse, follow_symlinks=True):
        if (count := count + len(names) + 1) > MAX_FILES:
            raise InputError(f"{root} holds more than the limit of {MAX_FILES:,} files.")
        if folder.resolve() in seen or (folder != root and set(names) >= _OF_A_RUN):
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        shown = (name for name in subfolders if not name.startswith((".", "__MACOSX")))
        subfolders[:] = sorted(shown, key=lambda name: ((folder / name).is_symlink(), name))
        left = {name for name in names if not name.startswith(".")}
        for suffix in suffixes:
            for name in sorted(each for each in left if each.lower().endswith(suffix)):
                left.remove(name)
                inside = (folder / name).relative_to(root).as_posix()
                yield printable(inside[: -len(suffix)]), folder / name


_trusted: set[str] = set()


def trust(module: str = EVERY_MODULE) -> None:
    """Let run folders import `module`, in this process and in the workers that it starts."""
    _trusted.add(module)


def trusted() -> set[str]:
    return _trusted | set(filter(None, os.environ.get(TRUST_VARIABLE, "").split(",")))


def check_trust(module: str | None, record: Path) -> None:
    """Refuse a record that names a `task.module` which the user has not trusted."""
    if module is not None and trusted().isdisjoint((module, EVERY_MODULE)):
        raise InputError(
            f"{record} would load code from outside galahad: task.module={module}. If you trust "
            f"its author, add --trust, or set {TRUST_VARIABLE}={module}."
        )


def register(module: str | None) -> None:
    """Import a `task.module`, if there is one. Only for workers, as it loads the simulator."""
    if module is None:
        return
    if module.startswith(AS_MODULE):
        register_assets(module.removeprefix(AS_MODULE))
        return
    import_libero_envs()
    try:
        importlib.import_module(module)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(
            f"{error.name}."
        )
        advice = " Put its folder on PYTHONPATH." if missing else ""
        raise InputError(
            f"task.module={module} can't be imported: {describe(error)}.{advice}"
        ) from error
