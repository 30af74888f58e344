"""A task's files and LIBERO's installation are checked before anything runs."""

import dataclasses
import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest

from galahad.errors import InputError
from galahad.sim.simulators import FastSimulator, StockSimulator
from galahad.tasks import catalog
from galahad.tasks.bddl import read_problem
from galahad.tasks.catalog import find_task, load_task, suite_names, task_names
from galahad.tasks.init_states import state_width
from tests.diagnosis.test_doctor import pretend_installed


@pytest.fixture
def milk():
    return find_task("libero_object", "milk")


def edited(task, folder, old, new):
    text = task.bddl_path.read_text()
    assert old in text
    (folder / "edited.bddl").write_text(text.replace(old, new, 1))
    return folder / "edited.bddl"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(:domain robosuite)", "(:domain robosuite))", r"close on line 2.*too many"),
        ("(:domain robosuite)", "((:domain robosuite)", "never closed"),
        ("(define", "x (define", "before"),
        ("(define", "(defin", "doesn't start"),
        ("(:goal", "(:gaol", r"no \(:goal"),
        ("(:init", "(:init) (:init", r"two \(:init"),
        ("the milk and", "the milk (cold) and", "plain words"),
        ("milk_1 - milk", "milk_1 - milk -", "names and their category"),
        ("milk_1 - milk", "milk_1 butter_1 - milk", "butter_1 twice"),
        ("(In milk_1", "(In mlk_1", "Did you mean milk_1"),
        ("(In milk_1 ", "(In ", "takes 2"),
        ("(And (In milk_1 basket_1_contain_region))", "(And)", "empty"),
        ("(And (In", "(Or (In", r"\(Or .*unsupported"),
        ("(And (In", "(And (Sequence (Up milk_1)) (In", r"\(Sequence .*unsupported"),
        ("(On milk_1", "(On mlk_1", "Did you mean milk_1"),
        ("(:target floor)", "", "target"),
        ("(:target floor)", "(:target floor) (:colour red)", "Unknown attribute"),
        ("(:target floor)", "(:target floor) (:yaw_rotation ((0 os.sep)))", "must give numbers"),
        ("-0.01 ", "", "x0 y0 x1 y1"),
        ("(:init", "(" * 500, "brackets deep"),
        ("(:init", " " * 10**6, "limit"),
    ],
    ids=range(21),
)
def test_a_malformed_bddl_file_is_named_with_its_cause(milk, tmp_path, old, new, cause):
    with pytest.raises(InputError, match=f"edited.bddl.*{cause}"):
        read_problem(edited(milk, tmp_path, old, new))


def test_no_slip_in_a_bddl_file_gives_a_traceback(milk, tmp_path):
    tokens = re.findall(r"[()]|[^\s()]+", milk.bddl_path.read_text())
    generator, refused = random.Random(0), 0
    for _ in range(300):
        slipped = list(tokens)
        start = generator.randrange(len(tokens))
        slip = generator.choice([[], ["(", ")"], ["x"], ["(", tokens[start], ")"], [")", "("]])
        slipped[start : start + generator.choice([0, 1, 2, 4])] = slip
        (tmp_path / "slip.bddl").write_text(" ".join(slipped))
        try:
            read_problem(tmp_path / "slip.bddl")
        except InputError:
            refused += 1
    assert refused > 150


def test_a_sentence_in_a_comment_is_not_the_tasks(milk, tmp_path):
    path = edited(milk, tmp_path, "(:language", "; (:language Pick the butter)\n(:LANGUAGE")
    assert read_problem(path) == milk.problem


def test_a_comment_that_cuts_no_sentence_is_passed_over(milk, tmp_path):
    for old, new in (("the milk and", "the milk\n  ; Why?\nand"), ("basket)", "basket) ; Why?")):
        assert read_problem(edited(milk, tmp_path, old, new)) == milk.problem


def test_a_start_of_things_that_the_scene_lacks_is_set_aside(milk, tmp_path):
    problem = read_problem(edited(milk, tmp_path, "(:init", "(:init (Turnon stove_1) (On a b)"))
    assert problem.ignored == (("turnon", "stove_1"), ("on", "a", "b"))
    assert dataclasses.replace(problem, ignored=()) == milk.problem


@pytest.fixture
def own_libero(milk, tmp_path, monkeypatch):
    """A LIBERO_CONFIG_PATH whose init files are in `tmp_path`. Gives where milk's belongs."""
    (tmp_path / "libero_object").mkdir()
    (tmp_path / "config.yaml").write_text(f"init_states: {tmp_path}")
    monkeypatch.setenv("LIBERO_CONFIG_PATH", str(tmp_path))
    return tmp_path / "libero_object" / milk.init_path.name


def load_again(task):
    return load_task.__wrapped__(task.suite, task.name)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: np.pad(rows, ((0, 0), (0, 13))), "rows of 123 numbers.* has 110"),
        (lambda rows: rows[:, :-1], "rows of 109 numbers"),
        (lambda rows: np.where(rows == rows[3, 10], np.nan, rows), "row 3 has nan in column 10"),
        (lambda rows: rows[None], r"shape \(1, 50, 110\)"),
        (lambda rows: np.roll(rows, -1, axis=1), "no unit quaternion"),
    ],
)
def test_init_states_that_dont_fit_the_scene_are_refused(milk, own_libero, spoil, cause):
    np.savez(own_libero, states=milk.init_states)
    assert (load_again(milk).init_states == milk.init_states).all()
    np.savez(own_libero, states=spoil(milk.init_states))
    with pytest.raises(InputError, match=f"{own_libero}.*{cause}"):
        load_again(milk)


def test_a_missing_or_damaged_init_file_is_named(milk, own_libero, tmp_path):
    with pytest.raises(InputError, match=f"is missing. LIBERO_CONFIG_PATH={tmp_path}"):
        load_again(milk)
    own_libero.write_bytes(milk.init_path.read_bytes()[:500])
    with pytest.raises(InputError, match=f"{own_libero} can't be read"):
        load_again(milk)


def test_none_of_liberos_own_files_is_refused_wrongly():
    loaded = 0
    for suite in suite_names():
        for name in task_names(suite):
            try:
                task = load_task(suite, name)
            except InputError as error:
                assert re.search("holds no states|is missing", str(error))
            else:
                loaded += state_width(task.problem) == task.init_states.shape[1]
    assert loaded == 612


@pytest.mark.simulator
def test_the_simulator_checks_the_width_too(milk):
    """Planning can't, where a scene has a fixture of the user's own."""
    with pytest.raises(InputError, match="rows of 109 numbers"):
        FastSimulator().open(dataclasses.replace(milk, init_states=milk.init_states[:, 1:]))


@pytest.mark.simulator
def test_a_category_that_libero_lacks_is_named_with_the_file(milk, tmp_path):
    path = edited(milk, tmp_path, "- butter", "- buter")
    with pytest.raises(InputError, match=r"edited.bddl.*Did you mean butter"):
        StockSimulator().open(dataclasses.replace(milk, bddl_path=path, problem=read_problem(path)))


@pytest.mark.parametrize("config", [None, "bddl_files: /gone/bddl", "[1, 2]", "a: ["])
def test_a_stale_config_path_is_refused_by_name(tmp_path, monkeypatch, config):
    folder = tmp_path / "libero"
    if config:
        folder.mkdir()
        (folder / "config.yaml").write_text(config)
    monkeypatch.setenv("LIBERO_CONFIG_PATH", str(folder))
    with pytest.raises(InputError, match=f"LIBERO_CONFIG_PATH={folder}") as refusal:
        suite_names()
    assert ("/gone/bddl" in str(refusal.value)) == ("gone" in str(config))


def test_no_suite_opens_while_two_liberos_share_a_folder(tmp_path, monkeypatch):
    pretend_installed(tmp_path, monkeypatch, "hf-libero", "0.1.4")
    with pytest.raises(InputError, match=r"hf-libero 0\.1\.4 clash"):
        catalog._benchmark.__wrapped__("libero_object")


PLANNING = """
import logging, os, random, sys
import numpy as np

def state():
    root = logging.getLogger()
    seeds = random.getstate(), np.random.get_state()[1].tolist()
    return dict(os.environ), list(sys.path), root.level, list(root.handlers), seeds

before = state()
from galahad.config.settings import InstructionSource
from galahad.experiment.second_instruction import second_instructions
from galahad.tasks.catalog import select_tasks

for task in select_tasks("libero_10", None):
    source = InstructionSource()
    second_instructions(source, task, 0, 0, lambda task: task.bddl_sentence, untrained=True)
assert state() == before
assert not {"OpenGL", "mujoco", "robosuite", "torch"} & set(sys.modules)
"""


def test_reading_tasks_leaves_the_callers_process_as_it_was():
    environment = {key: value for key, value in os.environ.items() if key != "MUJOCO_GL"}
    done = subprocess.run([sys.executable, "-c", PLANNING], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
