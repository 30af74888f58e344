"""The files that users write: revisions, another harness's rows, and the review log."""

import pytest

from galahad.alignment.claims import find_record, log_path, record_correction
from galahad.alignment.ias import stages_by_arm
from galahad.alignment.sources import read_claims, read_imported
from galahad.errors import InputError
from galahad.experiment.revisions import Revisions
from galahad.records.hashing import hash_file
from galahad.tasks.catalog import find_task

HEADER = "task,trial,success,claimed_complete\n"
ROWS = HEADER + "milk,0,true,\nmilk,1,false,true\n"
WORDING = '=Grab the "milk", then: 牛奶 ${x}'
REVISIONS = {
    "wording.yaml": f"""
- {{suite: libero_object, task: milk, stage: 2, instruction: '{WORDING}'}}
- suite: libero_object
  task: milk
  stage: 1
  instruction: no
- {{suite: libero_object, task: butter, stage: 1, instruction: take the butter}}
""",
    "wording.csv": "\ufeffSuite;Task;Stage;Instruction\r\n"
    "libero_object;butter;1;take the butter\r\n"
    'libero_object;milk;1;no\r\nlibero_object;milk;2;"=Grab the ""milk"", then: 牛奶 ${x}"\r\n',
}


def saved(folder, text, name="rows.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "\ufeff" + ROWS.replace("\n", "\r\n"),
        "sep=;\n" + ROWS.replace(",", ";"),
        ROWS.replace(",", "\t"),
        "Results, May\n\n" + ROWS + ",,,\n\n",
        "Task, Trial, Success, Claimed complete\nmilk , 0, TRUE , N/A\nmilk, 1, No, Yes",
        ",task,trial,success,claimed_complete,note,\n0,milk,0.0,1,,,\n1,milk,1.0,0,1.0,x,\n",
        HEADER + "milk,0,true\n" + HEADER + "milk,1,false,true\n",
    ],
)
def test_rows_read_the_same_however_they_were_saved(tmp_path, text):
    found = [(j.task, j.trial, j.success, j.claim) for j in read_imported(saved(tmp_path, text))]
    assert found == [("milk", 0, True, None), ("milk", 1, False, True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row"),
        (HEADER, "no rows"),
        ("task,trial,success\nmilk,0,true\n", "no column named claimed_complete"),
        ("success," + HEADER, "2 columns named success"),
        (HEADER + "milk,0,maybe,\n", "line 2: success='maybe'"),
        (HEADER + "milk,0,,true\n", "line 2: success is empty"),
        (HEADER + "milk,1.000,true,\n", "whole number"),
        (HEADER + "milk, cold,0,true,true\n", "more cells"),
        (HEADER + '"milk,0,true,\nmilk,1,true,\n', "Check its quotes"),
        ("stage," + HEADER + "1,milk,0,true,\n,milk,1,true,\n", "line 3: stage is empty"),
        ("arm," + HEADER + "pi,milk,0,true,\nPi,milk,1,true,\n", "differ only in case"),
        (ROWS.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_unclear_rows_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_imported(saved(tmp_path, text))


def test_names_that_look_the_same_are_one_task(tmp_path):
    names = ("caf\u00e9 milk", "cafe\u0301\u00a0milk", "caf\u00e9  milk")
    path = saved(tmp_path, HEADER + "".join(f"{name},{n},1,\n" for n, name in enumerate(names)))
    assert [each.task for each in read_imported(path)] == [names[0]] * 3


def test_an_arm_that_claims_in_one_file_can_claim_in_all(tmp_path):
    later = saved(tmp_path, f"stage,{HEADER}1,milk,0,true,\n1,milk,1,false,\n", "later.csv")
    records = read_claims([saved(tmp_path, ROWS), later]).records
    assert [results.ias() for results in stages_by_arm(records)["imported"]] == [0.5, 1]


@pytest.mark.parametrize("name", REVISIONS)
def test_each_task_gets_its_newest_wording_up_to_the_stage(tmp_path, name):
    path = saved(tmp_path, REVISIONS[name], name)
    tasks = [find_task("libero_object", part) for part in ("milk", "butter", "ketchup")]
    tasks.append(find_task("libero_object_task", "milk"))

    def sentences(stage):
        return [Revisions(path, stage).sentence(task, "old") for task in tasks]

    assert sentences(0) == ["old"] * 4
    assert sentences(1) == ["no", "take the butter", "old", "old"]
    assert sentences(2) == sentences(None) == [WORDING, "take the butter", "old", "old"]
    record = Revisions(path, 1).record()
    assert (record["stage"], record["sha256"]) == (1, hash_file(path))
    assert [each["instruction"] for each in record["versions"]] == [
        "take the butter",
        "no",
        WORDING,
    ]


ENTRY = "- {suite: libero_object, task: milk, stage: 1, instruction: take it}\n"


@pytest.mark.parametrize(
    ("text", "stage", "message"),
    [
        (ENTRY, 3, "Unknown stage"),
        (ENTRY * 2, 1, "entry 2: .* already has a wording in revision 1"),
        (ENTRY.replace("milk", "sauce"), 1, "fits 2 tasks"),
        (ENTRY.replace("take it", "take it, now"), 1, "now is not a known key"),
        (ENTRY.replace("take it", "a, instruction: b"), 1, "line 1 gives instruction again"),
        (ENTRY.replace("take it", "''"), 1, "instruction=''"),
        (ENTRY.replace("take it", "take\u00a0it"), 1, r"entry 1: .*Character 5 is U\+00A0"),
        ("milk: take it", 1, "must be a list"),
        ("- [", 1, "not valid YAML"),
    ],
)
def test_unclear_revisions_are_refused_with_the_cause(tmp_path, text, stage, message):
    with pytest.raises(InputError, match=message):
        Revisions(saved(tmp_path, text, "wording.yaml"), stage)


def test_a_review_counts_only_for_the_episode_that_was_seen(tmp_path):
    path = saved(tmp_path, ROWS)
    success, failure = read_claims([path]).records
    with pytest.raises(InputError, match="never a verdict"):
        record_correction(success, False, "no", None)
    with pytest.raises(InputError, match="fits 2 episodes"):
        find_record([success, failure], "milk")
    record_correction(failure, True, "looks done", None)
    log = log_path(path)
    log.write_text(log.read_text().rstrip())
    record_correction(failure, False, "on second\u2028look,\nnot done", None)
    saved(tmp_path, ROWS.replace(",", ";"))
    assert read_claims([path]).records[1].reviewed_claim is False

    saved(tmp_path, ROWS.replace("false,true", "false,false"))
    changed = read_claims([path])
    assert changed.records[1].reviewed_claim is None
    assert changed.stale_reviews == [failure.episode_id]
