"""Find the BDDL files of a folder, and the init file of each. A file is read when it is needed."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from galahad.errors import InputError, printable
from galahad.tasks.bddl import read_text
from galahad.tasks.init_files import SUFFIXES, read_init_states
from galahad.tasks.task_files import NO_STATES, TaskFiles

MAX_TASKS = 20_000
MAX_FILES = 500_000
_OF_A_RUN = {"manifest.json", "episodes.jsonl"}


class TaskFolder(Mapping[str, TaskFiles]):
    """By name, which is a BDDL file's path in the folder, less its suffix."""

    def __init__(self, folder: str | Path, init_folder: str | Path | None = None) -> None:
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
        text, init_path = read_text(path), self.init_path(name)
        if init_path is None:
            return TaskFiles(text, NO_STATES, path, path)
        states = read_init_states(init_path)
        if states.size == 0:
            raise InputError(f"{init_path} holds no states. Delete it to have layouts drawn.")
        return TaskFiles(text, states, path, init_path)

    def init_path(self, name: str) -> Path | None:
        if self._init_folder:
            found = self._matches.get(name, [])
            if len(found) > 1:
                raise InputError(
                    f"{found[0]} and {found[1]} could each be meant for {self._paths[name]}. Give "
                    "task.init_folder the same subfolders as task.folder."
                )
            return found[0] if found else None
        path = self._paths[name]
        places = (path.parent, *_parallel(path.parent))
        files = (place / f"{path.stem}{suffix}" for place in places for suffix in SUFFIXES)
        # A broken link is a file that is meant to be there, and is refused when it is read.
        return next(filter(os.path.lexists, files), None)

    @cached_property
    def _matches(self) -> dict[str, list[Path]]:
        """In `init_folder`: the file at a task's own path or, failing that, those of its name."""
        assert self._init_folder is not None
        best: dict[str, Path] = {}
        for name, path in _files(self._init_folder, SUFFIXES):
            best.setdefault(name, path)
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


def _folder(given: str | Path, key: str) -> Path:
    path = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100  A link keeps its name.
    if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a name that is too long.
        advice = " Give its folder, and pick it by name." if path.suffix == ".bddl" else ""
        raise InputError(f"{key}={given} is not a folder.{advice}")
    return path


def _parallel(folder: Path) -> Iterator[Path]:
    """The same place under init_files/, if this one is under bddl_files/."""
    for above in (folder, *folder.parents):
        if above.name == "bddl_files":
            yield above.with_name("init_files") / folder.relative_to(above)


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
