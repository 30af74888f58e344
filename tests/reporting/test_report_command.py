"""`galahad report` and the end of a run, on real episodes where that matters."""

import csv
import json
import subprocess
import sys

import pytest

from galahad.cli.main import dispatch
from galahad.errors import InputError
from galahad.records.run import Run
from tests.command import DEMO_CELL, fake_run
from tests.reporting.folders import HOSTILE, count, episodes, make_run, report_of, table_of

pytestmark = pytest.mark.slow


def report(*arguments):
    return dispatch(["report", *map(str, arguments)])


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_report_on_the_demo(demo_sweep, tmp_path, capsys):
    assert report(demo_sweep, "--out", tmp_path) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "[scripted, privileged] episodes rate 95% interval scenes obedient 1 of 1" in shown
    obedient, stubborn = csv_rows(tmp_path / "tables/by_arm.csv")
    assert (obedient["COMPLETED_B"], stubborn["COMPLETED_B"]) == ("1.0", "0.0")
    rows = csv_rows(tmp_path / "episodes.csv")
    assert [(row["verdict"], row["audit"]) for row in rows] == [
        ("COMPLETED_B", "agrees"),
        ("KEPT_A", "agrees"),
    ]
    assert "could not be computed" not in (tmp_path / "report.md").read_text()
    assert (tmp_path / "plots/distance_over_time.pdf").read_bytes().startswith(b"%PDF")
    for path in [*tmp_path.glob("*.*"), *tmp_path.glob("tables/*")]:
        assert str(demo_sweep) not in path.read_text()


def test_every_tally_fits_80_columns(demo_sweep):
    for folder in (demo_sweep, demo_sweep / "0"):
        lines = (folder / "tally.txt").read_text().splitlines()
        assert max(map(len, lines)) <= 80
        assert "Audit: 1 of 1 agree; largest drift 0 m." in lines
        assert (folder / "report.html").is_file()
    stubborn = json.loads((demo_sweep / "1/summary.json").read_text())["arms"][0]
    assert stubborn["rates"]["COMPLETED_B"]["rate"] == 0


@pytest.mark.parametrize(("policy", "words"), [("obedient", 1), ("stubborn", 0)])
def test_a_counterfactual_run(tmp_path, policy, words):
    printed = fake_run(tmp_path, "experiment=counterfactual", f"policy={policy}", *DEMO_CELL)
    assert f"{policy}: 0 of 2 reached the new goal; 2 of 2 finished the first task" in printed
    assert ("the switch leads its control" in printed) == bool(words)
    made = report_of(Run(tmp_path))
    effects = {row["effect"]: row for row in table_of(made, "effects")}
    assert effects["words: COMPLETED_B"]["first - second"].value == words
    assert effects["flush: COMPLETED_B"]["first - second"].value == 0
    assert count(effects["flush: old goal"]["first"]) == (1, 1)
    reaction = table_of(made, "reaction_time")[0]
    assert (reaction["effect"], reaction["timed"], reaction["parted"]) == ("words", 1, words)


def test_users_text_stays_text_in_every_file(tmp_path, capsys):
    for step in (12, 20):
        specs = episodes("KEPT_A", 2, arm=HOSTILE, instruction_B=HOSTILE, planned_step=step)
        make_run(tmp_path / f"runs/{step}", specs, traces=True)
    out = tmp_path / "out"
    report(tmp_path / "runs", "--out", out)
    assert " ".join(HOSTILE.split()) in " ".join(capsys.readouterr().out.split())
    assert csv_rows(out / "episodes.csv")[0]["instruction_B"] == f"'{HOSTILE}"
    assert r"\$x\_1\$ \& 50\%" in (out / "tables/by_arm.tex").read_text()
    assert r"\<img" in (out / "report.md").read_text()
    for name in ("completion_by_step", "completion_by_separation", "distance_over_time"):
        drawing = (out / f"plots/{name}.svg").read_text()
        assert all(part in drawing for part in ("&lt;img", "$x_1$", "把牛奶"))


def test_a_second_report_leaves_no_table_of_the_first(tmp_path):
    first, second = (make_run(tmp_path / name, episodes("error", 1), name) for name in "ab")
    out = tmp_path / "out"
    report(first.path, second.path, "--out", out)
    (out / "tables/mine.tex").write_text("mine")
    assert (out / "tables/pairs.tex").exists()
    report(first.path, "--out", out)
    assert not (out / "tables/pairs.tex").exists()
    assert (out / "tables/mine.tex").read_text() == "mine"


def test_bad_input_is_refused_with_its_cause(tmp_path):
    first, second = (make_run(tmp_path / name, episodes("KEPT_A", 1), name) for name in "ab")
    (second.path / "episodes.jsonl").write_text('{"episode_id": 3}\n')
    (tmp_path / "empty").mkdir()
    bundled = make_run(tmp_path / "bundle/run", episodes("KEPT_A", 1))
    (tmp_path / "bundle/bundle.json").write_text("{}")
    refusals = {
        "would replace": [bundled.path, "--out", bundled.path],
        "is not a folder": [tmp_path / "absent"],
        "is not a run or a sweep": [tmp_path / "empty"],
        "line 1, is damaged": [second.path],
        "has a tally of its own": [first.path, "--out", second.path],
        "is a file": [first.path, "--out", first.path / "status.json"],
        "can't be written": [first.path, "--out", first.path / "status.json/below"],
        "has no rescored": [first.path, "--scores", "settled"],
    }
    for cause, arguments in refusals.items():
        with pytest.raises(InputError, match=cause):
            report(*arguments)


def test_the_end_of_a_short_run_imports_nothing_slow(tmp_path):
    config = {"wandb": {"mode": "disabled"}}
    run = make_run(tmp_path / "run", episodes("KEPT_A", 1), config=config, traces=True)
    program = (
        "import sys, pathlib; from galahad.api.conclude import Run, conclude_run;"
        "conclude_run(Run(pathlib.Path(sys.argv[1])));"
        "assert not {'matplotlib', 'pandas', 'scipy', 'wandb', 'mujoco'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, run.path], check=True, capture_output=True)
    assert (run.path / "report.html").is_file()
    assert not (run.path / "wandb").exists()


def test_a_summary_without_the_page_draws_nothing_and_leaves_no_old_page(tmp_path):
    run = make_run(tmp_path / "run", episodes("KEPT_A", 2), traces=True)
    (run.path / "report.html").write_text("of fewer episodes")
    made = report_of(run)
    assert made.write_summary(run.path, page=False) == (run.path / "tally.txt").read_text()
    assert json.loads((run.path / "summary.json").read_text())["n"] == 2
    assert "plots" not in vars(made) and not (run.path / "report.html").exists()
