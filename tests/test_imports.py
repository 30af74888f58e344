"""Data flows one way: conf, plan, rollout, run folder, and then whatever reads run folders."""

import ast
import graphlib

import pytest

from tests.command import ROOT

MAY_IMPORT = {
    "records": set(),
    "workers": set(),
    "sim": set(),
    "scoring": {"records"},
    "audit": {"records", "workers"},
    "policies": {"records", "sim"},
    "agents": {"records", "sim", "policies"},
    "reporting": {"records", "workers", "sim", "policies", "audit"},
    "alignment": {"records", "sim", "reporting"},
    "verifiers": {"records", "sim", "policies", "reporting", "alignment"},
    "experiment": {"records", "workers", "sim", "scoring", "policies", "verifiers", "audit"},
    "doctor": {"records", "workers", "sim", "policies", "experiment"},
    "bench": {"records", "workers", "sim", "policies", "experiment", "audit"},
}
"""`cli` may import any of them, and a module at the top, such as `errors.py`, none."""
EXCEPTIONS = {
    "__main__.py": {"cli"},
    "__init__.py": {"reporting"},  # `load_episodes`, when it is called.
    "bench/workload.py": {"cli"},  # It composes the configs that it times.
    # The report finds these by their file names, and imports neither.
    "reporting/sections/alignment.py": {"alignment"},
    "reporting/sections/verifiers.py": {"verifiers"},
}
OWNERS = {
    **dict.fromkeys(("hydra", "omegaconf"), ("cli",)),
    **dict.fromkeys(("libero", "robosuite", "mujoco"), ("sim", "audit")),
    **dict.fromkeys(("tests", "study", "scripts"), ()),
}
SOURCE = ROOT / "galahad"
FILES = sorted(path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py"))
PACKAGES = {file.partition("/")[0] for file in FILES if "/" in file}


def imports_of(file):
    for node in ast.walk(ast.parse((SOURCE / file).read_bytes())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import, which this test can't follow"
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_the_flow_covers_every_package_and_has_no_cycle():
    assert {*MAY_IMPORT, "cli"} == PACKAGES
    graphlib.TopologicalSorter(MAY_IMPORT).prepare()


@pytest.mark.parametrize("package", ["", *sorted(PACKAGES)], ids=lambda name: name or "top")
def test_a_package_imports_only_what_lies_upstream(package):
    upstream = PACKAGES if package == "cli" else {package, *MAY_IMPORT.get(package, ())}
    for file in (file for file in FILES if file.rpartition("/")[0].partition("/")[0] == package):
        for first, *rest in imports_of(file):
            assert package in OWNERS.get(first, [package]), f"{file} imports {first}"
            if first == "galahad" and rest and rest[0] in PACKAGES:
                assert rest[0] in upstream | EXCEPTIONS.get(file, set()), file
