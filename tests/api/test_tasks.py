import shutil

import pytest

import galahad
from galahad.errors import InputError
from galahad.tasks.catalog import find_task


def test_a_folder_is_checked_in_silence_and_each_refusal_is_given_back(tmp_path, capfd):
    shutil.copy(find_task("libero_object", "milk").bddl_path, tmp_path / "sound.bddl")
    (tmp_path / "torn.bddl").write_text("(define (problem")
    checks = galahad.check_tasks(tmp_path, build=False, quiet=True)
    assert {each.name: bool(each.refusal) for each in checks} == {"sound": False, "torn": True}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "wrong", [{"trials": 0}, {"trials": 10**9}, {"workers": 0}, {"workers": 1.5}, {"module": "m"}]
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        galahad.check_tasks("libero_object", build=False, quiet=True, **wrong)
