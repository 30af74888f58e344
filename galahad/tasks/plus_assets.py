"""The scenes and objects that a copy of LIBERO-Plus adds to LIBERO's.

Its Python files are read as text for the names of asset files, and never run.
"""

import functools
import math
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from galahad.errors import InputError
from galahad.tasks.bddl import Problem
from galahad.tasks.installation import import_libero_envs

TASK_LIST = "benchmark/libero_suite_task_map.py"
AS_MODULE = "libero_plus:"
"""With a copy's folder after it, it stands where a `task.module` would."""
SURFACES = ("floor", "wall")
UPRIGHT = {"x": (-math.pi / 2,) * 2, "y": (-math.pi,) * 2, "z": (math.pi,) * 2}
"""Radians: how every added object is turned when it is placed."""


def plus_root(folder: str | Path) -> Path | None:
    """The folder with benchmark/ and bddl_files/, in a checkout or an installed package."""
    inside = ("", "libero", "libero/libero", "liberoplus", "liberoplus/liberoplus")
    places = (Path(folder).expanduser() / each for each in inside)
    return next((each for each in places if (each / TASK_LIST).is_file()), None)


def source_text(path: Path) -> str:
    """A Python file of the copy, less the lines that are comments. Each line follows a newline."""
    try:
        return re.sub(r"\n[ \t]*#.*", "", "\n" + path.read_text("utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"This copy of LIBERO-Plus is not whole. {path}: {error}") from error


def classes_in(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each class's name, its parent's, and its text."""
    _, *parts = re.split(r"\nclass (\w+)\((\w+)\):", source_text(path))
    return zip(parts[::3], parts[1::3], parts[2::3], strict=True)


@dataclass(frozen=True)
class SceneFiles:
    """One of LIBERO's arenas under another light or background."""

    parent: str
    xml: Path
    textures: dict[str, str]
    """The file's name for each of `SURFACES`."""

    def files(self) -> Iterator[Path]:
        """The scene file and those that it names, with its floor and walls as LIBERO sets them."""
        yield self.xml
        slots = {"texplane": self.textures["floor"], "tex-wall": self.textures["wall"]}
        for named in _named_files(self.xml):
            path = self.xml.parent / named.attrib["file"]
            yield path.with_name(slots.get(named.get("name", ""), path.name))


def _named_files(xml: Path) -> list[ET.Element]:
    try:
        return ET.parse(xml).findall("./asset/*[@file]") if xml.is_file() else []
    except ET.ParseError as error:
        raise InputError(f"{xml} is damaged: {error}.") from error


@functools.cache
def scenes_of(root: Path) -> dict[str, SceneFiles]:
    """By the problem's name in lower case."""
    styles = source_text(root / "envs/arenas/style.py").split("WALL_STYLE", 1)
    files = [dict(re.findall(r'"([^"]+)"\s*:\s*"([^"]+)"', text)) for text in styles]
    keys = r'"(scene_xml|floor_style|wall_style)"\s*:\s*"([^"]+)"'
    stated: dict[str, dict[str, str]] = {}
    scenes = {}
    for path in sorted((root / "envs/problems").glob("*.py")):
        for name, parent, text in classes_in(path):
            own = stated[name] = stated.get(parent, {}) | dict(re.findall(keys, text))
            if parent in stated:
                textures = {
                    surface: known.get(own[f"{surface}_style"], own[f"{surface}_style"])
                    for surface, known in zip(SURFACES, files, strict=True)
                }
                xml = root / "assets" / own["scene_xml"]
                scenes[name.lower()] = SceneFiles(parent.lower(), xml, textures)
    return scenes


@functools.cache
def objects_of(root: Path) -> dict[str, Path]:
    """Each model's file, by its category as LIBERO makes that from a class's name."""
    found: dict[str, Path] = {}
    for name, _, text in classes_in(root / "envs/objects/custom_objects.py"):
        if file := re.search(r'"assets/([^"]+\.xml)"', text):
            words = re.sub(r"(?<!^)(?=[A-Z\d])", "_", name)
            found.setdefault(words.lower(), root / "assets" / file[1])
    return found


class PlusAssets:
    def __init__(self, root: Path) -> None:
        self._root, self.folder = root, root / "assets"
        self.are_there = any((self.folder / name).is_dir() for name in ("new_objects", "scenes"))
        self._lacking: dict[str, Path | None] = {}

    def lacks(self, problem: Problem) -> Path | None:
        """The first file that the problem needs and the copy doesn't have."""
        names = problem.arena, *sorted(problem.objects.values())
        for name in (name for name in names if name not in self._lacking):
            self._lacking[name] = next((f for f in self._files(name) if not f.is_file()), None)
        return next(filter(None, map(self._lacking.get, names)), None)

    def _files(self, name: str) -> Iterator[Path]:
        """Those of an arena or a category. LIBERO's own have none here."""
        if scene := scenes_of(self._root).get(name):
            yield from scene.files()
        if xml := objects_of(self._root).get(name):
            yield from (xml, *(xml.parent / each.attrib["file"] for each in _named_files(xml)))


@functools.cache
def register_assets(folder: str) -> None:
    """Tell LIBERO of a copy's scenes and objects. Without them, the other tasks still run."""
    root = plus_root(folder)
    if root is None or not PlusAssets(root).are_there:
        return
    envs = import_libero_envs()
    from libero.libero.envs.arenas.style import STYLE_MAPPING
    from libero.libero.envs.regions import REGION_SAMPLERS

    for name, scene in scenes_of(root).items():
        for surface, file in scene.textures.items():
            STYLE_MAPPING[surface][file] = file
        REGION_SAMPLERS[name] = REGION_SAMPLERS[scene.parent]
        envs.TASK_MAPPING[name] = _scene_class(name, envs.TASK_MAPPING[scene.parent], scene)
    for category, xml in objects_of(root).items():
        envs.objects.OBJECTS_DICT.setdefault(category, _object_class(category, xml))


def _scene_class(name: str, parent: Any, scene: SceneFiles) -> type:
    styles = {f"{surface}_style": file for surface, file in scene.textures.items()}
    start = functools.partialmethod(
        parent.__init__, scene_xml=str(scene.xml), scene_properties=styles
    )
    return type(name, (parent,), {"__init__": start})


def _object_class(category: str, xml: Path) -> type:
    from libero.libero.envs.objects import MujocoXMLObject

    class AddedObject(MujocoXMLObject):
        category_name, rotation, rotation_axis = category, UPRIGHT, None

        def __init__(self, name: str) -> None:
            free = [{"type": "free", "damping": "0.0005"}]
            super().__init__(str(xml), name, free, "all", duplicate_collision_geoms=False)
            self.object_properties: dict[str, Any] = {"vis_site_names": {}}

        def _get_object_subtree(self) -> Any:
            """robosuite looks for the object inside an outer body, which some files leave out."""
            outer = ET.SubElement(self.worldbody, "body")
            outer.extend(self.worldbody.findall("./body[@name='object']"))
            subtree = super()._get_object_subtree()
            self.worldbody.remove(outer)
            return subtree

    return AddedObject
