"""Data flows one way: conf, plan, rollout, run folder, and then whatever reads run folders."""

import ast
import graphlib
from collections import defaultdict

import pytest

from tests.command import ROOT

BASE = {"errors", "gpus", "terminal", "tasks", "records", "config"}
READERS = BASE | {"workers", "analysis"}
MAY_IMPORT = {
    "errors": set(),
    "terminal": {"errors"},
    "gpus": {"errors"},
    "tasks": {"errors", "gpus"},
    "records": {"errors", "tasks"},
    "config": BASE - {"config"},
    "workers": BASE,
    "sim": BASE,
    "scoring": BASE,
    "analysis": BASE,
    "audit": BASE | {"workers"},
    "policies": BASE | {"sim"},
    "agents": BASE | {"sim", "policies"},
    "alignment": READERS | {"sim"},
    "verifiers": READERS | {"sim", "policies", "alignment", "run"},
    "experiment": BASE | {"workers", "sim", "scoring", "policies"},
    "run": BASE | {"workers", "sim", "scoring", "policies", "audit", "experiment"},
    "importing": BASE | {"sim", "scoring", "policies", "experiment", "run"},
    "gym": BASE | {"sim", "scoring", "policies", "experiment", "run"},
    "reporting": READERS,
    "video": READERS | {"sim"},
    "tracking": READERS | {"reporting"},
    "export": READERS | {"sim", "scoring", "policies", "audit", "reporting", "video"},
    "diagnosis": READERS | {"sim", "scoring", "policies", "verifiers", "experiment", "run"},
    "bench": BASE | {"workers", "sim", "policies", "experiment", "run", "audit"},
}
MAY_IMPORT["api"] = set(MAY_IMPORT) - {"bench"}
MAY_IMPORT["__init__"] = {"api", "errors", "records"}
MAY_IMPORT["cli"] = set(MAY_IMPORT) - {"__init__"}
MAY_IMPORT["__main__"] = {"cli"}
OWNERS = {
    **dict.fromkeys(("hydra", "omegaconf"), ("config",)),
    **dict.fromkeys(("robosuite", "mujoco"), ("sim", "audit")),
    "libero": ("tasks", "sim", "audit"),
    "wandb": ("tracking",),
    **dict.fromkeys(("tests", "study", "scripts", "benchmarks", "unittest"), ()),
}
SOURCE = ROOT / "galahad"
FILES = sorted(path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py"))


def part_of(file):
    """Its package or, for a module at the top, its own name."""
    return file.partition("/")[0].removesuffix(".py")


PARTS = set(map(part_of, FILES))


def module_of(file):
    return f"galahad/{file}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def tree_of(file):
    return ast.parse((SOURCE / file).read_bytes())


def imports_of(file):
    for node in ast.walk(tree_of(file)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import, which this test can't follow"
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_the_flow_covers_every_package_and_has_no_cycle():
    assert set(MAY_IMPORT) == PARTS
    graphlib.TopologicalSorter(MAY_IMPORT).prepare()


@pytest.mark.parametrize("part", sorted(PARTS))
def test_a_package_imports_only_what_lies_upstream(part):
    for file in (file for file in FILES if part_of(file) == part):
        for first, *rest in imports_of(file):
            assert part in OWNERS.get(first, [part]), f"{file} imports {first}"
            if first == "galahad" and rest and rest[0] in PARTS:
                assert rest[0] in {part, *MAY_IMPORT[part]}, f"{file} imports {rest[0]}"


def test_no_files_import_each_other_in_a_circle():
    """Imports in functions count too. The package's own front imports the API only when asked."""
    modules = set(map(module_of, FILES)) - {"galahad"}
    graph = {module_of(file): set() for file in FILES}
    for file in FILES:
        for parts in imports_of(file):
            name, owner = ".".join(parts), ".".join(parts[:-1])
            graph[module_of(file)] |= {name if name in modules else owner} & modules
    assert "galahad.records.schema" in graph["galahad.records.run"]
    graphlib.TopologicalSorter(graph).prepare()


def test_no_two_public_classes_share_a_name():
    files = defaultdict(list)
    for file in FILES:
        for node in tree_of(file).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(file)
    assert files["Run"] == ["records/run.py"]
    assert {name: places for name, places in files.items() if len(places) > 1} == {}
