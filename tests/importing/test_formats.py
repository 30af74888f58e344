"""What is read from a table, from lerobot's file and from OpenVLA's log, and what is refused."""

import json

import numpy as np
import pytest

from galahad.errors import InputError
from galahad.importing import readers
from galahad.importing.readers import read_source
from galahad.tasks.catalog import load_task, task_names
from tests.command import galahad_here
from tests.importing.files import HEADER, MILK, SOUP, imported, table


def outcomes(source):
    return [(each.task, each.trial, each.success) for each in source.episodes]


def test_a_task_is_its_name_its_sentence_or_its_index(tmp_path):
    tasks = [MILK, f"{MILK}.bddl", "Pick up the milk and place it in the basket.", "7", "7.0"]
    rows = [f"libero_object,{task},{trial},1" for trial, task in enumerate(tasks)]
    assert {each.task for each in read_source(table(tmp_path, *rows), {}).episodes} == {MILK}


def test_a_spreadsheets_file_with_other_headings_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "saved.csv"
    lines = ["Results", "Task Suite;task;ID;Init;OK", "libero_object;a;7;0;TRUE", ";;;;"]
    path.write_bytes("\r\n".join([*lines, "libero_object;b;0;3,0;no"]).encode("utf-8-sig"))
    columns = {"suite": "Task Suite", "task": "ID", "trial": "init", "success": "ok"}
    source = read_source(path, columns)
    assert outcomes(source) == [(MILK, 0, True), (SOUP, 3, False)]
    assert [each.tags for each in source.episodes] == [{"task": "a"}, {"task": "b"}]


@pytest.mark.parametrize(
    ("extra", "rows", "message"),
    [
        ("", ["libero_object,7,0,1", f"libero_object,{MILK},0,0"], "line 3 has .* of line 2"),
        (",time", ["libero_object,7,0,1,3.2", "libero_object,7,0,0,4.1"], "They differ in time"),
        ("", ["libero_object,milk,0,1"], "line 2: Unknown task"),
        ("", ["libero_objects,7,0,1"], "line 2: Unknown suite"),
        ("", ["libero_object,10,0,1"], "from 0 to 9"),
        ("", ["libero_object_task,3,0,1"], "index 3 is ambiguous"),
        ("", ["libero_90,turn on the stove,0,1"], "fits 2 tasks"),
        ("", ["libero_object,7,50,1"], "no trial 50"),
        ("", ["libero_object,7,-1,1"], "whole number"),
        ("", ["libero_object,7,0,0.8"], "true or false"),
        ("", ["libero_object,7,0,"], "line 2: success"),
        (",policy", ["libero_object,7,0,1,a", "libero_object,7,1,1,"], "line 3 names no policy"),
        (",condition", ["libero_object,7,0,1,a", "libero_object,7,1,1,"], "line 3 has no condi"),
        (",prompt", [f"libero_object,1,0,1,{SOUP.replace('_', ' ')}"], "--column task=prompt"),
        (",actions", ["libero_object,7,0,1,absent.npy"], "line 2: .*absent.npy is missing"),
        (",actions", ["libero_object,7,0,1,wide.npy"], r"shape \(3, 8\)"),
        (",actions", ["libero_object,7,0,1,nan.npy"], "NaN or infinity in row 0"),
        (",actions", ["libero_object,7,0,1,empty.npy"], "holds no actions"),
        (",actions", ["libero_object,7,0,1,long.npy"], "up to 10,000"),
        (",actions", ["libero_object,7,0,1,objects.npy"], "can't be read"),
        (",actions", ["libero_object,7,0,1,theirs.csv"], "can't be read"),
        ("", [], "no rows"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_written(tmp_path, extra, rows, message):
    arrays = {"wide": np.zeros((3, 8)), "nan": np.full((3, 7), np.nan), "empty": np.zeros((0, 7))}
    arrays |= {"long": np.zeros((10_001, 7), "f2"), "objects": np.full((3, 7), None)}
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    with pytest.raises(InputError, match=message):
        imported(table(tmp_path, *rows, header=HEADER + extra), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_EPISODES", 2)
    with pytest.raises(InputError, match="line 4 is past the limit"):
        read_source(table(tmp_path, *(f"libero_object,7,{n},1" for n in range(3))), {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--column", "task"], "must be OURS=THEIRS"),
        (["--column", "tsak=task"], "Unknown column"),
        (["--column", "policy=model"], "no column named model"),
        (["--column", "repeat=trial"], "No column is left for trial"),
        (["policy=openpi"], "use arm=NAME"),
        (["task.trials=5"], "doesn't apply to an import"),
        (["env.gripper=inverted"], "would have no effect"),
    ],
)
def test_arguments_that_would_be_ignored_are_refused(tmp_path, arguments, message):
    file, out = table(tmp_path, "libero_object,7,0,1"), tmp_path / "out"
    assert message in galahad_here("import", file, "--out", out, *arguments, code=2)
    assert not out.exists()


def test_only_a_column_that_is_crossed_with_the_scenes_is_taken_as_the_condition(tmp_path):
    grid = [(trial, delay) for trial in range(3) for delay in (0, 2)]
    rows = [f"libero_object,7,{t},1,{t}.{d},{d},{50 * d}" for t, d in grid]
    source = read_source(table(tmp_path, *rows, header=f"{HEADER},seconds,delay,ms"), {})
    assert source.conditions == ("delay",)
    rows = [f"libero_object,7,{t},1,{d},{(t + d // 2) % 2}" for t, d in grid]
    path = table(tmp_path, *rows, header=f"{HEADER},delay,order")
    with pytest.raises(InputError, match="--column condition=NAME"):
        read_source(path, {})
    assert read_source(path, {"condition": "order"}).conditions == ("order",)
    assert {each.repeat for each in read_source(path, {"repeat": "order"}).episodes} == {0, 1}


def eval_info(folder, **metrics):
    path = folder / "eval_info.json"
    task = {"task_group": "libero_object", "task_id": 7, "metrics": metrics}
    path.write_text(json.dumps({"per_task": [task], "overall": {"eval_s": float("nan")}}))
    return path


def test_lerobots_episodes_go_round_the_init_states_with_their_own_seeds(tmp_path):
    details = [{"episode_ix": n, "seed": 1000 + n} for n in range(52)]
    path = eval_info(tmp_path, successes=[n != 51 for n in range(52)], per_episode=details)
    source = read_source(path, {})
    last = source.episodes[-1]
    assert (last.task, last.trial, last.repeat, last.env_seed) == (MILK, 1, 1, 1051)
    assert (last.success, source.name, source.caveats) == (False, tmp_path.name, ())


def test_an_older_lerobots_init_states_are_said_to_be_unknown(tmp_path):
    source = read_source(eval_info(tmp_path, successes=[True, False]), {})
    assert outcomes(source) == [(MILK, 0, True), (MILK, 1, False)]
    assert "initial state depended on the batch size" in source.caveats[0]
    with pytest.raises(InputError, match="is not the eval_info"):
        read_source(eval_info(tmp_path, successes=[0.5]), {})


def log(folder, suite, *episodes, before=""):
    text = f"Task suite: {suite}\n{before}"
    for task, number, ending in episodes:
        sentence = load_task(suite, task).file_sentence
        text += f"\nTask: {sentence}\nStarting episode {number}...\n{ending}\n"
    path = folder / "EVAL-run.txt"
    path.write_text(text, newline="\r\n")
    return path


def test_openvlas_log_gives_the_outcomes_that_its_script_counted(tmp_path):
    broken = "Caught exception: out of memory\nSuccess: True\n# successes: 1 (50.0%)"
    episodes = [(SOUP, 1, "Success: True"), (SOUP, 2, broken), (MILK, 1, "Success: False")]
    source = read_source(log(tmp_path, "libero_object", *episodes, (MILK, 2, "")), {})
    assert outcomes(source) == [(SOUP, 0, True), (SOUP, 1, False), (MILK, 0, False)]
    assert source.episodes[1].tags == {"exception": "out of memory"}
    assert [each[:19] for each in source.caveats] == ["1 episode(s) of the", "1 episode(s) ended "]


def test_a_logs_order_tells_apart_tasks_with_one_sentence(tmp_path):
    names = task_names("libero_90")
    path = log(tmp_path, "libero_90", *((name, 1, "Success: True") for name in names))
    assert [each.task for each in read_source(path, {}).episodes] == names


def test_ofts_log_is_refused_where_it_has_init_states_of_its_own(tmp_path):
    episode = MILK, 1, "Episode error: x\nSuccess: False"
    path = log(tmp_path, "libero_object", episode, before="Using default initial states\n")
    assert outcomes(read_source(path, {})) == [(MILK, 0, False)]
    path = log(tmp_path, "libero_object", episode, before="Using initial states from a.json\n")
    with pytest.raises(InputError, match="not LIBERO's trials"):
        read_source(path, {})
