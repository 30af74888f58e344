"""Data flows one way: conf, plan, rollout, run folder, and then whatever reads run folders."""

import ast

import pytest

from tests.command import ROOT

READERS = {"reporting", "alignment", "verifiers"}
"""Each brings its own tables to the report, so these three know each other."""
MAY_IMPORT = {
    "records": set(),
    "workers": set(),
    "sim": set(),
    "scoring": {"records"},
    "audit": {"records", "workers"},
    "policies": {"records", "sim"},
    "agents": {"records", "sim", "policies"},
    "experiment": {"records", "workers", "sim", "scoring", "policies", "verifiers", "audit"},
    "doctor": {"records", "sim", "policies", "experiment"},
    "bench": {"records", "workers", "sim", "policies", "experiment", "audit", "cli"},
    **dict.fromkeys(READERS, READERS | {"records", "sim", "policies", "audit", "workers"}),
}
PACKAGES = {path.parent.name for path in ROOT.glob("galahad/*/__init__.py")}


def imports_of(package):
    for path in (ROOT / "galahad" / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("package", sorted(PACKAGES - {"cli"}))
def test_a_package_imports_only_what_lies_upstream(package):
    names = [name.split(".") for name in imports_of(package)]
    ours = {name[1] for name in names if name[0] == "galahad" and len(name) > 1}
    assert ours & PACKAGES - {package} <= MAY_IMPORT[package]
    assert not {name[0] for name in names} & {"hydra", "omegaconf"}
