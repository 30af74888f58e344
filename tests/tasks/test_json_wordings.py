"""Wordings in the shapes of JSON that people publish."""

import pytest

from galahad.errors import InputError
from galahad.tasks.catalog import name_in
from galahad.tasks.custom import OwnSuite
from galahad.tasks.instruction_files import read_wordings
from tests.tasks.own_tasks import write, write_task

ONE, TWO = '{"task": "milk", "instruction": "a"}', '{"Task": "milk", "instruction": "b", "x": null}'


def read(folder, name, text, match="task"):
    return read_wordings(write(folder / name, text), "instruction", match, [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("w.json", f"[{ONE}, {TWO}]"),
        ("w.JSONL", f"\ufeff{ONE}\r\n\r\n{TWO}\r\n"),
        ("w.json", '{"milk": ["a", "b"]}'),
        ("w.json", '{"note": "Held out.", "overrides": {"milk": ["a", "b"]}}'),
    ],
)
def test_every_shape_gives_the_same_wordings(tmp_path, name, text):
    found = [(each.match, each.sentence, each.tags) for each in read(tmp_path, name, text)]
    assert found == [("milk", "a", {}), ("milk", "b", {})]


def test_numbers_and_truth_values_are_tags_as_written(tmp_path):
    (wording,) = read(tmp_path, "w.jsonl", ONE[:-1] + ', "level": 1.50, "hard": true}')
    assert wording.tags == {"level": "1.50", "hard": "true"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("w.json", '{"milk": "a", "milk": "b"}', "'milk' twice"),
        ("w.json", f"{ONE}\n{TWO}", "suffix .jsonl"),
        ("w.json", "[]", "no entries"),
        ("w.json", '["a"]', "entry 1 must be an object"),
        ("w.json", "[" * 100_000, "not valid JSON"),
        ("w.jsonl", f"{ONE}\n{TWO[:-1]}", "line 2 is not valid JSON"),
        ("w.jsonl", '{"task": "milk"}', "line 1: .*instruction"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, text)


def test_a_number_and_a_variant_name_a_task_as_in_libero_x(tmp_path):
    names = ["S__T1__A1_put", "S__T1__A10_put", "S__T10_put"]
    for name in [*names, "S__T100_put"]:
        write_task(tmp_path, name)
    row = '{{"instruction": "a", "task_id": "{}", "variant": "{}"}}\n'.format
    rows = read(
        tmp_path, "w.jsonl", row("001", "A1") + row("001", "A10") + row("010", ""), "task_id"
    )
    assert [name_in(OwnSuite.in_folder(tmp_path), each.match) for each in rows] == names
