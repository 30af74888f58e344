"""No command replaces a file that galahad didn't write."""

import shutil

import pytest

from galahad.analysis.table import Table
from galahad.api.claims import _write
from galahad.errors import InputError
from galahad.records.pin import HEADER
from tests.command import ROOT, galahad_here

pytestmark = pytest.mark.slow

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr("galahad.reporting.plots.draw_plots", lambda *_: [])


@pytest.mark.parametrize("name", ["report.md", "summary.json", "for-paper/methods.tex"])
def test_a_report_leaves_a_users_file_and_writes_nothing(whole_run, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert name in galahad_here("report", whole_run, "--out", tmp_path, code=2)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_a_report_is_written_again_beside_a_users_files(whole_run, tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    galahad_here("report", whole_run, "--out", tmp_path)
    (tmp_path / "report.md").write_text("outdated")
    galahad_here("report", whole_run, "--out", tmp_path)
    assert (tmp_path / "report.md").read_text().startswith("# galahad report")
    assert (tmp_path / "notes.md").read_text() == "mine"


def test_a_report_goes_into_the_folder_of_an_earlier_release(tmp_path):
    sweep = shutil.copytree(FIXTURES / "format-1/sweep", tmp_path / "sweep")
    galahad_here("report", sweep, "--out", sweep)
    assert (sweep / "report.md").is_file()


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_a_pin_replaces_only_a_pin_as_it_was_written(whole_run, tmp_path, release):
    file, old = tmp_path / "pin.yaml", (FIXTURES / release / "pin.yaml").read_text()
    for mine in (f"My notes on this line:\n{HEADER}", f"{old}# Table 2 of the paper\n"):
        file.write_text(mine)
        assert "is not a pin" in galahad_here("pin", whole_run, "--out", file, code=2)
        assert file.read_text() == mine
    file.write_text(old)
    galahad_here("pin", whole_run, "--out", file)
    assert "Drifter" in file.read_text()


def test_alignments_tables_replace_only_their_own(tmp_path):
    first, second = (Table(name, "Title", ["a"], [["b"]], []) for name in ("first", "second"))
    _write([first], tmp_path)
    _write([first], tmp_path)
    (tmp_path / "second.csv").write_text("mine")
    with pytest.raises(InputError, match=r"second\.csv"):
        _write([first, second], tmp_path)
