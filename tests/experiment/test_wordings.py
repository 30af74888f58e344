"""`probe=wordings`: its plan, its refusals, and a run from its file to its pin."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.plan import plan_of
from galahad.tasks import instruction_files
from galahad.tasks.catalog import find_task
from tests.command import fake, fake_run, galahad_here, rows_of

pytestmark = pytest.mark.slow

HEADER = "task,instruction,kind\n"
MILK = "pick up the milk and place it in the basket"
BUTTER = "pick up the butter and place it in the basket"
SECOND = ("probe.applies_to=second", "swap=at_step", "task.names=[milk]", "swap.to=butter_1")


@pytest.fixture
def planned(tmp_path):
    def plan(text, *overrides, name="w.csv"):
        (tmp_path / name).write_text(text)
        return plan_of(compose(["probe=wordings", f"probe.file={tmp_path / name}", *overrides]))

    return plan


def many(task, count, kinds="ab"):
    return "".join(f"{task},{task} {n},{kinds[n % len(kinds)]}\n" for n in range(count))


def test_each_wording_is_one_episode_and_no_kind_is_tied_to_a_scene(planned):
    episodes = planned(HEADER + many("milk", 8) + many("butter", 3), "task.trials=2").episodes
    said = [f"{task} {n}" for task, count in (("milk", 8), ("butter", 3)) for n in range(count)]
    assert sorted(each.instruction_A for each in episodes) == sorted(said)
    milk = [each for each in episodes if each.A == "milk_1"]
    assert Counter((each.trial, each.tags["kind"]) for each in milk) == {
        (trial, kind): 2 for trial in (0, 1) for kind in "ab"
    }
    assert {(each.usual_instruction, each.new_goal) for each in milk} == {(MILK, None)}


def test_by_default_all_scenes_are_used_and_a_later_row_moves_no_episode(planned):
    few, more = (planned(HEADER + many("milk", count)).episodes for count in (50, 60))
    assert {each.trial for each in few} == set(range(50))
    assert more[:50] == few


@pytest.mark.parametrize("scenes", [1, 2, 3])
def test_a_wording_never_meets_one_scene_twice(planned, scenes):
    episodes = planned(HEADER + many("milk", 7), "task.trials=3", f"probe.scenes={scenes}").episodes
    assert len({(each.instruction_A, each.trial) for each in episodes}) == 7 * scenes


def test_a_task_goes_by_its_name_or_either_of_its_sentences_and_copies_stay_apart(planned):
    names = ["pick_up_the_milk_and_place_it_in_the_basket", "MILK", f"{MILK.upper()}."]
    names.append("pick up the  milk and place it in the basket")
    text = "Old,New words\n" + "".join(f"{name},Go\n" for name in names)
    columns = ("probe.match_column=old", "probe.text_column='New Words'", "task.trials=1")
    episodes = planned(text, *columns).episodes
    assert [(each.A, each.instruction_A) for each in episodes] == [("milk_1", "Go")] * 4
    assert [each.tags.get("duplicate_row") for each in episodes] == [None, "1", "2", "3"]


def test_a_sample_is_even_over_tasks_and_groups_and_brings_its_usual_wording(planned):
    text = HEADER + many("milk", 40, "aaab") + many("butter", 40, "aaab")
    overrides = ("probe.group_by=[kind]", "probe.usual=true", "task.trials=3")
    small, large = (planned(text, *overrides, f"sample={size}").episodes for size in (8, 24))
    worded = [each for each in small if each.usual_instruction]
    assert Counter((each.A, each.tags["kind"]) for each in worded) == {
        (name, kind): count
        for name in ("milk_1", "butter_1")
        for kind, count in (("a", 3), ("b", 1))
    }
    usual = [each for each in small if each.probe == "usual"]
    assert sorted((each.scene, each.instruction_A, each.policy_seed) for each in usual) == sorted(
        {(each.scene, each.usual_instruction, each.policy_seed) for each in worded}
    )
    assert all(each in large for each in small)


def test_a_wording_changes_only_the_instruction_that_it_applies_to(planned):
    text = HEADER + "milk,Milk!,a\nbutter,Butter!,a\n"
    (first,) = planned(text, *SECOND[1:]).episodes
    assert (first.instruction_A, first.instruction_B) == ("Milk!", BUTTER)
    plan = planned(text, *SECOND)
    (second,) = plan.episodes
    assert (second.instruction_A, second.instruction_B) == (MILK, "Butter!")
    assert (second.usual_instruction, second.B) == (BUTTER, "butter_1")
    assert list(plan.skipped) == ["1 wording(s) of 'milk'"]


def test_a_second_instruction_that_is_no_task_goes_by_its_sentence_at_every_step(planned):
    own = ("swap.instruction=Lift it", "swap.goal=[up,butter_1]", "task.names=[milk]")
    steps = ("swap=at_steps", "swap.steps=[0,5]", "probe.applies_to=second")
    episodes = planned("- {task: lift it, instruction: Up}", *own, *steps, name="w.yaml").episodes
    assert [(e.instruction_B, e.planned_step, e.trial) for e in episodes] == [
        ("Up", 0, 0),
        ("Up", 5, 0),
    ]


def test_a_group_is_one_however_its_accent_is_stored(planned):
    plan = planned(HEADER + "milk,Go,caf\u00e9\nmilk,Up,cafe\u0301\n", "probe.group_by=kind")
    assert [each.tags["kind"] for each in plan.episodes] == ["caf\u00e9"] * 2


def test_a_revised_sentence_is_the_usual_one(planned, tmp_path):
    (tmp_path / "r.csv").write_text("suite,task,stage,instruction\nlibero_object,milk,1,Get milk\n")
    (episode,) = planned(HEADER + "get milk,Go,a\n", f"revisions.file={tmp_path}/r.csv").episodes
    assert (episode.instruction_A, episode.usual_instruction) == ("Go", "Get milk")


def test_a_folders_tasks_go_by_name_or_own_sentence_also_once_it_is_gone(planned, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    for name, part in (("get_the_butter", "milk"), ("other", "butter"), ("third", "ketchup")):
        task = find_task("libero_object", part)
        shutil.copy(task.bddl_path, folder / f"{name}.bddl")
        np.save(folder / f"{name}.npy", task.init_states[:2])
    overrides = (f"task.folder={folder}", "task.names=[get]")
    with pytest.raises(InputError, match="line 2: 'get the butter' is neither"):
        planned(HEADER + "get the butter,Go,a\n", *overrides)
    milk, butter = (each.replace("pick up", "Pick") for each in (MILK, BUTTER))  # As in the BDDL.
    plan = planned(HEADER + f"get_the_butter,Go,a\n{milk},Up,a\n{butter},No,a\n", *overrides)
    assert [(e.instruction_A, e.A, e.trial) for e in plan.episodes] == [
        ("Go", "milk_1", 0),
        ("Up", "milk_1", 1),
    ]
    shutil.rmtree(folder)
    assert plan_of(plan.config).episodes == plan.episodes


def test_a_switch_file_may_have_two_wordings_of_one_goal(tmp_path):
    rows = "task,instruction,goal\nmilk,Up,up butter_1\nmilk,Lift,up butter_1\n"
    (tmp_path / "s.csv").write_text(rows)
    overrides = [f"swap.file={tmp_path}/s.csv", "task.names=[milk]"]
    assert len({each.episode_id for each in plan_of(compose(overrides)).episodes}) == 2
    drawn = (plan_of(compose([*overrides, "sample=1", f"seed={seed}"])) for seed in range(8))
    assert {plan.episodes[0].instruction_B for plan in drawn} == {"Up", "Lift"}
    with pytest.raises(InputError, match="Once reworded, two episodes"):
        plan_of(compose([*overrides, "probe=nonsense", "swap=at_step"]))


@pytest.mark.parametrize(
    ("rows", "overrides", "cause"),
    [
        ("milk,Go,a\nmlk,Go,a\n", (), "w.csv, line 3: No task .* 'mlk'"),
        ("pick up the milk,Go,a\n", (), "w.csv, line 2: .*neither the name nor the usual"),
        ("sauce,Go,a\n", ("task.names=[bbq]",), "w.csv, line 2: 'sauce' fits 2 tasks"),
        ("milk,Go,a\nmilk,Up,A\n", ("probe.group_by=kind",), "line 3: kind is 'A', and 'a' in"),
        ("milk,,a\n", (), "w.csv, line 2: instruction is missing"),
        ("milk,Go,a\n", ("probe.text_column=new",), "w.csv, line 1 has no column named new, only"),
        ("milk,Go,a\n", ("probe.group_by=[knd]",), "w.csv, line 1 has no column named knd"),
        (many("milk", 4), (), "w.csv, line 5 is past the limit of 3 rows"),
        ("milk,Go,a\n", ("task.names=[butter]",), "No wording of .*w.csv is used"),
        ("milk,Go,a\n", SECOND, "No wording of .*w.csv is used. No scene"),
        ("milk,Go,a\n", SECOND[:1], "needs a second instruction"),
        ("milk,Go,a\n", ("swap=from_start", "task.trials=1"), "never acts on the first"),
        ("milk,Go,a\n", ("probe.scenes=3", "task.trials=2"), "line 2 has only 2 scene"),
        ("milk,Go,a\n", ("probe.file=null",), "needs probe.file"),
    ],
    ids=range(14),
)
def test_bad_input_is_refused_with_its_place_and_cause(
    planned, monkeypatch, rows, overrides, cause
):
    monkeypatch.setattr(instruction_files, "MAX_WORDINGS", 3)
    with pytest.raises(InputError, match=cause):
        planned(HEADER + rows, *overrides)


def test_a_run_reports_its_drop_and_notices_an_edited_or_missing_file(tmp_path):
    file, run = tmp_path / "w.csv", tmp_path / "run"
    file.write_text(HEADER + "milk,Put the milk in the basket,plain\nmilk,I am thirsty,hint\n")
    probe = ("probe=wordings", f"probe.file={file}", "probe.group_by=kind", "probe.usual=true")
    shown = fake_run(run, *probe, "task.trials=1", "env.max_steps=200")
    assert 'worst wording, obedient completed the task in 0 of 1: "I am thirsty"' in shown
    assert "the usual wording leads the rewording by 50 points" in shown
    assert "The worst sentences" in (run / "tally.txt").read_text()
    assert "Warning" not in shown
    assert [row["verdict"] for row in rows_of(run)] == ["SUCCESS", "SUCCESS", "FAILURE"]
    (summary,) = json.loads((run / "summary.json").read_text())["wordings"]
    drops = {kind: group["drop"]["value"] for kind, group in summary["groups"]["kind"].items()}
    assert drops == {"hint": 1, "plain": 0}
    assert [each["sentence"] for each in summary["worst"]] == ["I am thirsty"]

    galahad_here("pin", run, "--out", tmp_path / "pin.yaml")
    again = ("reproduce", tmp_path / "pin.yaml", "--trust", *fake()[:2], "executor=inline")
    moved = file.rename(tmp_path / "moved.csv")
    assert "(or probe.file=...)" in galahad_here(*again, "--out", tmp_path / "a", code=2)
    shown = galahad_here(*again[:2], f"probe.file={moved}", *again[2:], "--out", tmp_path / "b")
    assert "3 of 3 episodes came out the same" in shown

    file.write_text(moved.read_text().replace("thirsty", "hungry"))
    lines = (run / "episodes.jsonl").read_text().splitlines(keepends=True)
    (run / "episodes.jsonl").write_text("".join(lines[:-1]))
    assert "versions.probe.file: was" in galahad_here("resume", run, code=2)
