import nbclient
import nbformat
import pytest

from tests.command import ROOT, environment

EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.simulator


def test_the_notebook_shows_progress_and_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=500)
    _, run, frame, metric = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert not [each.text for each in run if each.output_type == "stream"]
    shown = [each.data["text/plain"] for each in run]
    assert any("Episodes" in text and "1/1" in text for text in shown)
    assert "<table" in run[-1].data["text/html"] and shown[-1].startswith("<Results")
    assert "orange juice" in frame[0].data["text/html"]
    assert metric[0].data["text/plain"] == "1.0"
