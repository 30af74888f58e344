"""`swap.file`, and what the reader of users' tables offers beyond imported sheets."""

import pytest
from pydantic import Field

from galahad.alignment.sources import read_imported
from galahad.errors import InputError
from galahad.tasks.instruction import Instruction, Unfit
from galahad.tasks.sheets import Sentence, TaggedRow, read_table
from tests.tasks.test_sentences import MILK, seconds

HEADER = "task,instruction,goal\n"
GOAL = (("in", "butter_1", "basket_1_contain_region"), ("on", "milk_1", "butter_1"))
ENTRY = "- task: milk\n  instruction: 'No, butter'\n  Kind of change: no\n  goal: "


def from_file(folder, text, name="switches.csv", task=MILK):
    (folder / name).write_text(text)
    return seconds(task, file=str(folder / name))


@pytest.mark.parametrize(
    "goal",
    [
        "in(butter_1, basket_1_contain_region) and on(milk_1, butter_1)",
        "[[in,butter_1,basket_1_contain_region],[on,milk_1,butter_1]]",
        "(And (In butter_1 basket_1_contain_region) (On milk_1 butter_1))",
    ],
)
def test_a_row_reads_the_same_in_every_form(tmp_path, goal):
    sheet = f'Task;Instruction;Goal;Kind of change;note\nmilk;No, butter;"{goal}";no;\n'
    expected = [Instruction("No, butter", GOAL, None, {"kind_of_change": "no"})]
    assert from_file(tmp_path, sheet) == from_file(tmp_path, ENTRY + goal, "s.yaml") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task,instruction\nmilk,Go\n", "no column named goal"),
        (HEADER + "milk,,up butter_1\n", "line 2: instruction is missing"),
        (HEADER + "milk,Go,up butter_1\nmlk,Go,up butter_1\n", "line 3: No task"),
        (HEADER + "milk,Go,up butter_1\nketchup,Go,up buter_1\n", "line 3: Unknown object"),
        (HEADER + "milk,Go,on(butter_1, milk_1)\n", "line 2 has more cells"),
        (HEADER + "milk,Go,not up butter_1\n", "line 2: Unknown predicate: 'not'"),
        (HEADER + "milk,Go,up butter_1 or up milk_1\n", "line 2: .*takes 1"),
        (HEADER + "milk,Go,in milk_1 basket_1_contain_region\n", "line 2: .*already the goal"),
        (HEADER + "milk,Go,up butter_1\nmilk,Go,up butter_1\n", "line 3: .*already .*line 2"),
        (HEADER + "milk,Go\u200b,up butter_1\n", "line 2: .*U\\+200B"),
    ],
)
def test_a_bad_sheet_gets_its_line_and_cause_and_is_never_skipped(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"switches.csv.*{cause}") as refusal:
        from_file(tmp_path, text)
    assert not isinstance(refusal.value, Unfit)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{ENTRY}up butter_1\n{ENTRY}up nothing_1", "line 5, entry 2: Unknown object"),
        (ENTRY + "{up: butter_1}", "neither text nor a short list"),
        (ENTRY + "&a [*a]", "neither text nor a short list"),
        (ENTRY + "up butter_1\n  kinds: [a, b]", "kinds=.*valid string"),
        ("- milk", "must have the keys"),
        ("#" * 2_000_001, "limit of 2 MB"),
    ],
    ids=range(6),
)
def test_a_bad_yaml_file_gets_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        from_file(tmp_path, text, "s.yaml")


def test_a_task_with_no_row_doesnt_fit_and_an_edited_file_is_read_again(tmp_path):
    with pytest.raises(Unfit, match="no row for pick_up_the_milk"):
        from_file(tmp_path, HEADER + "ketchup,Go,up milk_1\n")
    rows = "milk,Up,up butter_1\nmilk,Go,up milk_1\n"
    assert [each.sentence for each in from_file(tmp_path, HEADER + rows)] == ["Up", "Go"]


class Wording(TaggedRow):
    text: Sentence = Field(alias="new_instruction")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("w.csv", "New instruction,text,kind\nGo,other,short\n"),
        ("w.yaml", "- {new_instruction: Go, text: other, kind: short}"),
    ],
)
def test_a_field_may_be_read_from_a_column_of_another_name(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (row,) = read_table(tmp_path / name, Wording).values()
    assert (row.text, row.tags) == ("Go", {"text": "other", "kind": "short"})


@pytest.mark.parametrize(
    ("written", "trial"),
    [
        ("0E+00", 0),
        ("1.2e1", 12),
        ("1.00E+01", 10),
        ("1E+01", None),
        ("1.5E+00", None),
        ("1.23E+05", None),
    ],
)
def test_a_whole_number_may_have_an_exponent_unless_it_may_be_rounded(tmp_path, written, trial):
    (path := tmp_path / "rows.csv").write_text(
        f"task,trial,success,claimed_complete\nm,{written},1,"
    )
    if trial is None:
        with pytest.raises(InputError, match="whole number"):
            read_imported(path)
    else:
        assert read_imported(path)[0].trial == trial
