import numpy as np
import pytest
from PIL import Image

from galahad.alignment.task_checks import SceneChecker
from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.suites import suite_of
from galahad.sim import layouts
from galahad.sim.layouts import draw_layouts, settling_fault
from galahad.sim.simulators import FastSimulator
from galahad.tasks.custom import OwnSuite
from tests.command import all_inline, galahad_inline
from tests.tasks.own_tasks import bddl, write_task

pytestmark = pytest.mark.simulator


def own_task(folder, text):
    return OwnSuite.in_folder(write_task(folder, "t", text, rows=0)).load("t")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return FastSimulator().open(own_task(tmp_path_factory.mktemp("own"), bddl()))


def test_a_layout_follows_from_its_own_seed(world):
    first, second = draw_layouts(world, [5, 6]).states
    assert not np.array_equal(first, second)
    assert np.array_equal(draw_layouts(world, [6]).states, [second])


@pytest.mark.parametrize(
    ("position", "fault"),
    [((0.0, 0.25, 0.12), "the goal already holds"), ((-0.1, -0.2, 0.5), "milk_1 falls")],
)
def test_a_solved_or_unstable_start_is_told(world, position, fault):
    state = world.draw(0)
    state[10:13] = position
    world.start_from(state, 0)
    assert settling_fault(world, world.task.goal) == fault


def test_rejected_layouts_are_drawn_again_and_counted(world, monkeypatch):
    faults = iter(["milk_1 falls", None])
    monkeypatch.setattr(layouts, "settling_fault", lambda *_: next(faults, "milk_1 slides"))
    drawn = draw_layouts(world, [5])
    assert drawn.rejected == 1
    assert not np.array_equal(drawn.states[0], world.draw(5))
    with pytest.raises(InputError, match=r"t\.bddl.*in 20, milk_1 slides"):
        draw_layouts(world, [5])


def test_an_unknown_category_names_its_file_and_the_key(tmp_path):
    refusal = SceneChecker(1, 0, False).check(own_task(tmp_path, bddl(milk="soy_drink"))).refusal
    assert all(part in refusal for part in ("t.bddl", "'soy_drink'", "task.module"))


def test_the_command_writes_the_layouts_that_a_run_draws(tmp_path):
    folder = write_task(tmp_path / "mine", "a/t", rows=0)
    write_task(folder, "broken", bddl()[:-20])
    options = ("--write-init", tmp_path / "inits", "--trials", 2, "--sheet", tmp_path / "all.png")
    printed = galahad_inline("tasks", folder, *options, code=1)
    assert "2 task(s); 1 can't run" in printed and "object: butter_1" in printed
    assert np.asarray(Image.open(tmp_path / "all.png"))[8:264, 8:264].std() > 10
    with all_inline():
        drawn = suite_of(compose([f"task.folder={folder}", "task.names=[a/t]", "task.trials=2"]))
    written = OwnSuite.in_folder(folder, tmp_path / "inits")
    assert np.array_equal(written.load("a/t").init_states, drawn.load("a/t").init_states)
