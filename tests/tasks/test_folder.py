"""Folders of a user's own tasks: finding them, checking them, planning and running them."""

import functools
import pickle
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from galahad.alignment.task_checks import check_files
from galahad.analysis.results import load_results
from galahad.api.tasks import check_tasks
from galahad.audit.run import open_cases
from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.plan import make_plan, plan_of
from galahad.experiment.suites import suite_of
from galahad.records.kept_tasks import kept_suite, recorded_task
from galahad.records.run import Run
from galahad.tasks import catalog, custom
from galahad.tasks.bddl import parse_problem
from galahad.tasks.catalog import find_task, select_tasks
from galahad.tasks.custom import OwnSuite
from galahad.tasks.init_states import as_npy
from galahad.tasks.phrases import mentions
from tests.command import QUIET, fake_run, galahad_here, galahad_inline
from tests.tasks.own_tasks import PLACES, bddl, states, write, write_task

pytestmark = pytest.mark.slow

SHORT = ("env.max_steps=4", "env.settle_steps=2", "swap.step=2")


@pytest.fixture
def folder(tmp_path):
    write_task(tmp_path / "mine", "a/first")
    return write_task(tmp_path / "mine", "b/second", bddl("butter"))


def planned(folder, *overrides):
    return make_plan(compose([f"task.folder={folder}", *overrides]))


def test_files_are_found_at_any_depth_and_namesakes_stay_apart(folder):
    write_task(folder, "b/first", bddl("butter"))
    write(folder / "Odd name (v1.2) ü.BDDL", "\ufeff" + bddl().replace("\n", "\r\n"))
    for stray in ("notes.txt", "a/._first.bddl", ".git/x.bddl", "__MACOSX/y.bddl"):
        write(folder / stray, b"\xff")
    for name in ("manifest.json", "episodes.jsonl", "tasks/mine/a/first.bddl"):
        write(folder / "outputs" / name, "")
    (folder / "a" / "loop").symlink_to(folder)
    suite = OwnSuite.in_folder(folder)
    names = [task.name for task in select_tasks(suite, None)]
    assert names == ["Odd name (v1.2) ü", "a/first", "b/first", "b/second"]
    assert find_task(suite, "b/first.bddl").goal[0][1] == "butter_1"
    assert find_task(suite, "odd name").suite == "mine"
    with pytest.raises(InputError, match="fits 2 tasks of mine: a/first, b/first"):
        find_task(suite, "first")


@pytest.mark.parametrize(
    ("place", "init_folder"),
    [
        ("bddl_files/set/t.init", None),
        ("init_files/set/t.pruned_init", None),
        ("init_files/set/t.pruned_init.npz", None),
        ("elsewhere/t.npy", "elsewhere"),
        ("elsewhere/deeper/t.npz", "elsewhere"),
    ],
)
def test_init_states_are_found_beside_in_parallel_or_by_name(tmp_path, place, init_folder):
    write_task(tmp_path, "bddl_files/set/t", rows=0)
    write(tmp_path / place, as_npy(states(3)))
    suite = OwnSuite.in_folder(tmp_path / "bddl_files/set", init_folder and tmp_path / init_folder)
    assert np.array_equal(suite.load("t").init_states, states(3))


def test_init_states_are_found_in_init_beside_bddl_and_may_be_one_flat_row(tmp_path):
    write_task(tmp_path, "bddl/easy/t", rows=0)
    write(tmp_path / "init/easy/t.init", as_npy(states()[1]))
    assert np.array_equal(
        OwnSuite.in_folder(tmp_path).load("bddl/easy/t").init_states, states()[1:]
    )


@pytest.mark.parametrize("place", ["init_files", "elsewhere"])
def test_of_two_sets_of_init_states_the_user_chooses(tmp_path, place):
    folder = write_task(tmp_path / "bddl_files", "t", rows=0)
    write(tmp_path / place / "t_level_I.npy", as_npy(states(2)))
    write(tmp_path / place / "t_level_II.npy", as_npy(states(3)))
    given = ["task.trials=all", *[f"task.init_folder={tmp_path / place}"] * (place == "elsewhere")]
    with pytest.raises(InputError, match=r"t_level_I\.npy.*t_level_II\.npy.*init_suffix=_level_I,"):
        planned(folder, *given)
    one, two = (planned(folder, *given, f"task.init_suffix=_level_{n}") for n in ("I", "II"))
    assert (len(one), len(two)) == (2, 3)
    assert one[0].cell != two[0].cell
    with pytest.raises(InputError, match="no init file named t_level_III"):
        planned(folder, *given, "task.init_suffix=_level_III")


def test_an_init_file_a_level_deeper_is_not_passed_over(tmp_path):
    folder = write_task(tmp_path / "bddl_files/set", "t", rows=0)
    write(tmp_path / "init_files/other/t.init", as_npy(states()))
    assert not len(OwnSuite.in_folder(folder).load("t").init_states)
    write(tmp_path / "init_files/new/set/t.init", as_npy(states()))
    with pytest.raises(InputError, match=r"task\.init_folder=.*new/set"):
        OwnSuite.in_folder(folder).load("t")


def test_a_variant_shares_its_base_tasks_init_states_only_in_the_same_scene(tmp_path):
    write_task(tmp_path, "t")
    write_task(tmp_path, "t_language_1", bddl("butter"), rows=0)
    write_task(tmp_path, "t_own", rows=3)
    write_task(tmp_path, "t_moved", bddl().replace("0.12", "0.13"), rows=0)
    swapped = bddl().replace("milk_1 - milk butter_1 - butter", "butter_1 - butter milk_1 - milk")
    write_task(tmp_path, "t_swapped", swapped, rows=0)
    write_task(tmp_path, "two", rows=0)
    suite = OwnSuite.in_folder(tmp_path)
    assert {name: len(suite.load(name).init_states) for name in suite.names()} == {
        **{"t": 2, "t_language_1": 2, "t_own": 3},
        **{"t_moved": 0, "t_swapped": 0, "two": 0},
    }
    assert custom.TaskFolder(tmp_path, exact=True).init_path("t_language_1") is None
    (tmp_path / "t.bddl").unlink()
    with pytest.raises(InputError, match=r"meant to share .*t\.pruned_init"):
        OwnSuite.in_folder(tmp_path).load("t_language_1")


def test_a_word_inside_a_compound_name_names_nothing_else(tmp_path):
    text = bddl(sentence="Put the milk in the butter basket").replace("- basket", "- butter_basket")
    problem = parse_problem(text, tmp_path)
    assert [(each.text, each.fits) for each in mentions(problem.sentence, problem)] == [
        ("milk", {"milk_1"}),
        ("butter basket", {"basket_1"}),
    ]


def test_an_init_folder_that_fits_no_task_or_two_is_refused(folder, tmp_path):
    write(tmp_path / "inits/other.npy", as_npy(states()))
    with pytest.raises(InputError, match="is named like a task"):
        OwnSuite.in_folder(folder, tmp_path / "inits")
    write(tmp_path / "inits/first.npy", as_npy(states()))
    with pytest.raises(InputError, match="could be meant for a/first or b/first"):
        OwnSuite.in_folder(write_task(folder, "b/first"), tmp_path / "inits")


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("first.bddl", bddl()[:-20], "never closed"),
        ("first.bddl", bddl(goal="(Near milk_1 basket_1)"), "'near'.*task.module"),
        ("first.bddl", bddl(goal="(In milk_1 basket_1)"), "Unknown region"),
        ("first.bddl", bddl().replace("contain_region", "lid"), "no site called lid"),
        ("first.bddl", bddl(goal="(On milk_1 floor_milk_1_spot)"), "solved at the start"),
        ("first.pruned_init", as_npy(states()[:, 1:]), "rows of 57 numbers"),
        ("first.pruned_init", as_npy(states()[:0]), "holds no states"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_bad_task_is_refused_with_its_file_and_stops_no_other(folder, file, content, cause):
    write(folder / "a" / file, content)
    with pytest.raises(InputError, match=f"{file}.*{cause}"):
        planned(folder)
    assert len(planned(folder, "task.names=[second]")) == 1
    assert [bool(check.refusal) for check in check_files(OwnSuite.in_folder(folder))] == [1, 0]


@pytest.mark.parametrize("form", ["{0} (:yaw_rotation ((0 0)))", "; A comment.\r{0}\n"])
def test_no_words_get_past_the_check_to_liberos_eval(form):
    text = bddl().replace("(:ranges", form.format("(:yaw_rotation ((exit 0)))") + "(:ranges", 1)
    with pytest.raises(InputError, match="must give numbers"):
        parse_problem(text, Path("t.bddl"))


def test_a_task_is_identified_by_its_content_alone(folder, tmp_path):
    def first(place):
        return planned(place, "task.names=[first]")[0]

    original, moved = first(folder), shutil.copytree(folder, tmp_path / "moved" / "mine")
    write(moved / "a/first.bddl", "; A comment.\n" + bddl().replace("\n", "\r\n  "))
    write(moved / "a/first.pruned_init", as_npy(states()))
    assert first(moved) == original
    write(moved / "a/first.pruned_init", as_npy(states(shift=0.001)))
    write(folder / "a/first.bddl", bddl().replace("0.12", "0.13"))
    three = [original, first(moved), first(folder)]
    assert len({each.episode_id for each in three}) == len({each.cell for each in three}) == 3


def test_the_sentence_is_the_files_own_under_any_contract(tmp_path):
    folder = write_task(tmp_path / "libero_object", "pick_up_the_milk", bddl("butter"))
    (episode,) = planned(folder, "env=openpi")
    assert episode.instruction_A == "Put the butter in the basket"
    assert episode.instruction_B == "Put the milk in the basket"


def test_a_plan_needs_no_disk_afterwards_and_holds_the_tasks_that_it_read(folder, tmp_path):
    write_task(folder, "unrelated", bddl(milk="ketchup"))
    revised = "suite,task,stage,instruction\nmine,second,1,Fetch the butter\n"
    overrides = [f"task.folder={folder}", "task.names=[first]", "swap.change=task"]
    plan = plan_of(compose([*overrides, f"revisions.file={write(tmp_path / 'r.csv', revised)}"]))
    assert plan.episodes[0].instruction_B == "Fetch the butter"
    shutil.rmtree(folder)
    sent = pickle.loads(pickle.dumps(plan.config))
    assert suite_of(sent).names() == ["a/first", "b/second"]
    assert make_plan(sent) == plan.episodes


def test_the_words_are_checked_against_the_goal_by_category(tmp_path):
    write_task(tmp_path, "ext_01_scene2", bddl())
    write_task(tmp_path, "ext_02_milk", bddl("butter"))
    write_task(tmp_path, "renamed", bddl(milk="ketchup"))
    write_task(
        tmp_path, "sauce", bddl(sentence="Put the bbq sauce in the basket", milk="tomato_sauce")
    )
    write_task(
        tmp_path,
        "refused",
        bddl(sentence="Put the butter in the basket").replace("contain_region", "lid"),
    )
    write_task(tmp_path, "shifted", bddl())
    write(tmp_path / "shifted.pruned_init", as_npy(states(shift=0.2)))
    found = {
        check.name: {each.check: each.detail for each in check.findings}
        for check in check_files(OwnSuite.in_folder(tmp_path))
    }
    assert found["ext_01_scene2"] == {}
    assert "only the file name has milk_1" in found["ext_02_milk"]["sentences differ"]
    assert found["renamed"]["unmentioned"] == "the goal needs milk_1 (category ketchup)"
    assert "tomato_sauce" in found["sauce"]["unmentioned"]
    assert found["refused"] == {"unmentioned": "the goal needs milk_1"}
    assert "18 cm outside" in found["shifted"]["outside its region"]


@pytest.mark.simulator
def test_a_large_folder_is_listed_without_building(tmp_path):
    for number in range(101):
        write_task(tmp_path, f"t{number}", rows=0)
    printed = galahad_here("tasks", tmp_path)
    assert "101 task(s); 0 can't run" in printed
    write_task(tmp_path, "t7", bddl(milk="oat_drink"), rows=0)
    (refused,) = (check for check in check_tasks(tmp_path, quiet=True) if check.refusal)
    assert (refused.name, refused.scene) == ("t7", None)
    assert "oat_drink" in refused.refusal
    assert "No scene was built" in printed


def test_the_main_suites_are_listed_and_the_others_on_request():
    printed = galahad_here("tasks")
    assert printed.index("libero_spatial") < printed.index("libero_90") < printed.index("--all")
    assert "libero_object_swap" not in printed


def test_an_edited_task_is_never_pooled_with_the_original(folder, tmp_path):
    def run(name):
        fake_run(tmp_path / name, f"task.folder={folder}", *SHORT)
        return tmp_path / name

    first, same = run("first"), run("same")
    write(folder / "a/first.bddl", bddl().replace("0.12", "0.13"))
    assert len(load_results([first, same]).groups) == 1
    arms = load_results([first, run("edited")]).groups
    assert [("task.content" in arm.label, len(arm.entries)) for arm in arms] == [(True, 2)] * 2


def test_a_run_is_resumed_and_reproduced_after_its_folder_is_gone(folder, tmp_path):
    fake_run(tmp_path / "run", f"task.folder={folder}", "swap.change=task", *SHORT)
    shutil.rmtree(folder)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    rows = Run(moved).rows()
    shutil.rmtree(Run(moved).episode_dir(rows[0].episode_id))
    galahad_here("resume", moved)
    assert Run(moved).rows() == rows
    galahad_here("pin", moved, "--out", tmp_path / "pin.yaml")
    options = Run(moved).manifest.launch.config_dirs[0]
    printed = galahad_here(
        "reproduce", tmp_path / "pin.yaml", "--trust", "-cd", options, "--out", tmp_path / "again"
    )
    assert "2 of 2 episodes came out the same" in printed

    write(moved / "tasks/mine/a/first.bddl", bddl("butter"))
    with pytest.raises(InputError, match="changed since the run kept them"):
        recorded_task(Run(moved), "mine", "a/first")
    assert "copy of its task has changed" in open_cases(Run(moved), rows)[0].faults[0]


def test_a_solved_start_is_an_error_and_no_sentence_is_guessed_at(tmp_path):
    folder = write_task(tmp_path / "mine", "t", bddl(sentence="Put the butter in the basket"))
    rows = states()
    rows[1, 10:12] = PLACES["basket_1"]
    write(folder / "t.pruned_init", as_npy(rows))
    overrides = (f"task.folder={folder}", "task.trials=all", "swap=none", *SHORT[:2])
    fake_run(tmp_path / "run", *overrides, code=1)
    run = Run(tmp_path / "run")
    assert [row.error for row in run.rows()] == [
        None,
        "t is solved at the start, in its initial state 1.",
    ]
    assert not run.manifest.caveats


def test_files_in_place_of_liberos_own_are_kept_and_not_pooled(tmp_path):
    milk = find_task("libero_object", "milk")
    edited = write(
        tmp_path / "inits/libero_object" / milk.init_path.name, as_npy(milk.init_states[1:])
    )
    write(tmp_path / "config.yaml", f"init_states: {tmp_path / 'inits'}")
    overrides = ("task.names=[milk]", "swap=none", *SHORT[:2])
    fake_run(tmp_path / "usual", *overrides)
    with mock.patch.object(catalog, "load_task", functools.cache(catalog.load_task.__wrapped__)):
        fake_run(tmp_path / "edited", *overrides, env={"LIBERO_CONFIG_PATH": str(tmp_path)})
    edited.unlink()
    assert not (tmp_path / "usual/tasks").exists()
    kept = recorded_task(Run(tmp_path / "edited"), milk.suite, milk.name)
    assert np.array_equal(kept.init_states, milk.init_states[1:])
    assert len(load_results([tmp_path / "usual", tmp_path / "edited"]).groups) == 2


MODULE = """
from libero.libero.envs import objects, predicates

@objects.register_object
class OatDrink(objects.Milk):
    pass

class Beside(predicates.BinaryAtomic):
    def __call__(self, one, other):
        return abs(one.get_geom_state()["pos"] - other.get_geom_state()["pos"]).max() < 0.1

predicates.VALIDATE_PREDICATE_FN_DICT["beside"] = Beside()
"""


@pytest.mark.simulator
def test_own_objects_and_drawn_layouts_pass_the_audit_of_a_moved_run(tmp_path, monkeypatch):
    text = bddl(
        sentence="Put the oat drink by the basket",
        goal="(Beside milk_1 basket_1)",
        milk="oat_drink",
    )
    folder = write_task(tmp_path / "mine", "oat", text, rows=0)
    monkeypatch.syspath_prepend(write(tmp_path / "code/oat_things.py", MODULE).parent)
    overrides = (f"task.folder={folder}", "task.module=oat_things", "audit=none", *SHORT)
    galahad_inline(*overrides, *QUIET, "policy=stubborn", f"hydra.run.dir={tmp_path / 'run'}")
    shutil.rmtree(folder)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    manifest = Run(moved).manifest
    assert manifest.plan[0].new_goal == (("beside", "butter_1", "basket_1"),)
    assert manifest.task_files["mine/oat"]["drawn_from"] == "0"
    assert manifest.versions["oat_things"].startswith("sha256:")

    monkeypatch.setattr(custom, "_trusted", set())
    galahad_here("pin", moved, "--out", tmp_path / "pin.yaml")
    for command in (("audit", moved), ("reproduce", tmp_path / "pin.yaml")):
        refusal = galahad_here(*command, code=2)
        assert "task.module=oat_things" in refusal and "--trust" in refusal
    printed = galahad_inline("audit", moved, "--trust")
    assert "1 of 1 agree" in printed and "1 replayed in the run's own copy" in printed


def test_a_contact_sheet_replaces_no_file_of_the_users(tmp_path):
    (mine := tmp_path / "mine.png").write_text("mine")
    shown = galahad_here("tasks", "libero_object", "milk", "--sheet", mine, code=2)
    assert "no record of writing" in shown and mine.read_text() == "mine"


@pytest.mark.parametrize("rest", ["do it gently\n", "do it gently"])
def test_a_semicolon_that_cuts_a_sentence_is_refused(tmp_path, rest):
    write_task(tmp_path, "t", bddl(sentence=f"Put the milk in the basket; {rest}"))
    with pytest.raises(InputError, match=r"t\.bddl.*would drop 'do it gently"):
        planned(tmp_path)


def test_a_run_that_was_made_with_a_cut_sentence_still_opens(tmp_path):
    write_task(tmp_path / "mine", "t", bddl(sentence="Put the milk in the basket; gently\n"))
    with mock.patch.object(custom, "check_whole_sentence"):  # As in 0.2.0.
        fake_run(tmp_path / "run", f"task.folder={tmp_path / 'mine'}", "task.names=[t]", *SHORT)
    run = Run(tmp_path / "run")
    assert recorded_task(run, "mine", "t").bddl_sentence == "Put the milk in the basket"
    assert kept_suite(run).load("t").goal == run.manifest.plan[0].old_goal
