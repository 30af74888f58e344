"""A program written against a release keeps working. The lists were made from its source.

A line holds a name and its arguments, where "=" marks one with a default. Never edit the lists.
"""

import functools
import importlib
import importlib.util
import inspect
import pkgutil

import pytest

from galahad.records.moved import MOVED, current_name
from tests.command import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
NEEDS_TORCH = "galahad.policies.lerobot."


def released_modules():
    modules = {}
    for line in (FIXTURES / "names-0.1.0.txt").read_text().splitlines():
        if line.startswith(" "):
            modules[next(reversed(modules))].append(line.strip())
        else:
            modules[line] = []
    return modules


def accepts(function, arguments):
    """Every released way to call it: with the required arguments alone, and with all of them."""
    signature = inspect.signature(function)
    names = [each for each in arguments.split(", ") if each]
    positional = names[: names.index("*")] if "*" in names else names
    named = [each for each in names if each != "*"]
    signature.bind(**{each: None for each in named if not each.endswith("=")})
    signature.bind(**{each.rstrip("="): None for each in named})
    assert list(signature.parameters)[: len(positional)] == [p.rstrip("=") for p in positional]


@pytest.mark.simulator
def test_every_released_name_resolves_and_takes_its_arguments():
    broken = []
    for path, entries in released_modules().items():
        try:
            module = importlib.import_module(path)
        except ImportError:
            assert path.startswith(NEEDS_TORCH) and not importlib.util.find_spec("lerobot"), path
            continue
        for entry in entries:
            name, called, arguments = entry.rstrip(")").partition("(")
            try:
                found = functools.reduce(getattr, name.split("."), module)
                if called:
                    accepts(found, arguments)
            except (AttributeError, TypeError, AssertionError) as error:
                broken.append(f"{path}: {entry}: {error}")
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("target", (FIXTURES / "targets-0.1.0.txt").read_text().split())
def test_a_released_target_is_the_class_that_conf_names_today(target):
    assert pkgutil.resolve_name(target) is pkgutil.resolve_name(current_name(target))


def test_an_old_path_gives_the_same_module_and_not_a_second_copy():
    from galahad.reporting.video.selection import select

    from galahad.reporting import stats
    from galahad.video import selection

    assert select is selection.select
    assert stats is importlib.import_module("galahad.analysis.stats")
    assert stats.__spec__.name == "galahad.analysis.stats"


def test_the_source_uses_no_old_name():
    text = "".join(path.read_text() for path in (ROOT / "conf").rglob("*.yaml"))
    text += "".join(
        path.read_text() for path in (ROOT / "galahad").rglob("*.py") if path.name != "moved.py"
    )
    assert not [old for old in MOVED for end in " .\n" if old + end in text]
