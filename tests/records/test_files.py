import errno
import os

import pytest

from galahad.errors import InputError
from galahad.records.files import write_atomically
from galahad.records.writer import RunWriter, sole_writer
from tests.command import DEMO_CELL, SHORT, fake_run


def test_a_full_disk_is_named_and_the_old_file_stays(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "summary.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"summary\.json can't be written: No space left"):
        write_atomically(tmp_path / "summary.json", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(InputError, match=r"galahad\.log can't be written: No space left"):
        RunWriter(tmp_path).log("A line.")


def test_a_run_folder_under_a_file_names_that_file(tmp_path):
    (tmp_path / "notes").touch()
    refused = pytest.raises(InputError, match=r"run can't be written: .*/notes is not a folder")
    with refused, sole_writer(tmp_path / "notes" / "deep" / "run"):
        pass


@pytest.mark.parametrize(
    "name", ["status.json", "episodes.jsonl", "galahad.log", "summary.json", "tally.txt"]
)
def test_a_folder_in_the_way_of_a_record_is_named(tmp_path, name):
    (tmp_path / name).mkdir()
    shown = fake_run(tmp_path, *DEMO_CELL, *SHORT, code=2)
    assert f"{name} can't be written: Is a directory" in shown
