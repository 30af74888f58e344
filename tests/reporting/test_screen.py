"""The screen that ends a run and a sweep, and that `galahad report` prints."""

import math
import random
import re

import pytest
from rich.cells import cell_len

from galahad import load, terminal
from galahad.api.conclude import show_answer
from galahad.errors import InputError
from galahad.records.schema import PolicyTraits, Status
from galahad.reporting.screen import in_full, screen
from galahad.tasks.goals import STOP
from tests.analysis.test_summary import PLAIN, counterfactual
from tests.command import DEMO_CELL, fake, galahad_here
from tests.reporting.folders import HOSTILE, episodes, in_turn, make_run, report_of
from tests.reporting.matrix import matrix_run

JARGON = re.compile(
    r"\b(arms?|cells?|decoys?|COMPLETED_B|GRASPED_B|KEPT_A|NEITHER|NOT_SWAPPED|OBEYED_NAME|"
    r"SUCCESS|FAILURE|min_dB_post|lift_B)\b(?!=)|swap\.step="
)
KINDS = (
    {},
    {"sends": "nothing", "schedule": "hold"},
    {"new_goal": STOP},
    PLAIN,
    PLAIN | {"probe": "occ"},
)


def squeezed(shown):
    return " ".join(shown.split())


def any_runs(folder, draw):
    """Up to 24 runs of every kind, with long names, gaps, errors and caveats."""

    def text():
        return draw.choice(["short", HOSTILE, "把牛奶" * 40, "x" * 200, "many words " * 30])

    names = [f"{text()}{number}" for number in range(draw.randint(1, 6))]
    for number in range(draw.choice([1, 2, 6, 24])):
        kind = {"planned_step": draw.randrange(9)} | draw.choice(KINDS)
        scored = ["SUCCESS", "FAILURE"] if "B" in kind else ["COMPLETED_B", "KEPT_A", "NOT_SWAPPED"]
        specs = [
            {"verdict": draw.choice([*scored, "missing", "error"]), "trial": trial}
            | {"instruction_A": text(), "instruction_B": text(), **kind}
            for trial in range(draw.randint(1, 4))
        ]
        specs = [each | {"error": text()} if each["verdict"] == "error" else each for each in specs]
        yield make_run(
            folder / str(number),
            specs,
            draw.choice(names),
            traits=PolicyTraits(scripted=draw.random() < 0.5, reproducible=draw.random() < 0.5),
            caveats=[text() for _ in range(draw.randrange(3))],
            status=Status(state="incomplete", cause=text(), exit_code=1),
        )


@pytest.mark.parametrize("seed", range(12))
def test_any_results_fit_one_screen(tmp_path, seed, capsys, monkeypatch):
    monkeypatch.setattr(terminal.stdout, "_width", 80)
    report = report_of(*any_runs(tmp_path, random.Random(seed)))
    show_answer(report, tmp_path / "report.html")
    printed = capsys.readouterr().out.splitlines()
    assert sum(math.ceil(cell_len(line) / 80) or 1 for line in printed) <= 30
    assert all(cell_len(line) <= 80 or str(tmp_path) in line for line in printed)

    # A rate is shown with what it leaves out, or else is counted among those not shown.
    rated = [line for line in report.groups if line.kind != "control"]
    shown = [at for at, line in enumerate(printed) if re.search(r"(%|-) +\d+$", line)]
    whole = in_full(report).splitlines()
    assert len([line for line in whole if re.search(r"(%|-) +\d+$", line)]) == len(rated)
    assert len(shown) == len(rated) or any("... and" in line for line in printed)
    assert shown or not rated
    if all(line.success_rate.left_out for line in rated):
        assert all("left out" in printed[at + 1] for at in shown)


def test_a_counterfactual_sweep_reads_as_its_answer(tmp_path):
    runs = [
        counterfactual(tmp_path, policy, verdict, step=step)
        for step in (60, 12)
        for policy, verdict in (("good", "COMPLETED_B"), ("deaf", "KEPT_A"))
    ]
    report = report_of(*runs)
    expected = """
        First told: "Pick the milk"
        Then told: "Pick the juice"
        Followed the new instruction
                                 episodes  rate  95% interval  scenes
        deaf  switch at step 12    0 of 8    0%      0 to 32%       8
        deaf  switch at step 60    0 of 8    0%      0 to 32%       8
        good  switch at step 12    8 of 8  100%    68 to 100%       8
        good  switch at step 60    8 of 8  100%    68 to 100%       8
        Switch at step 12. good leads deaf by 100 points (43 to 100): an established difference,
        on this one task.
        Switch at step 60. good leads deaf by 100 points (43 to 100): an established difference,
        on this one task.
        That the switch differs from its control is established for deaf in 0 of 2 conditions
        and good in 2 of 2 conditions. It is not shown for other tasks.
        Controls, never told the new instruction
        deaf: 0 of 32 reached the new goal; 32 of 32 finished the first task
        good: 0 of 32 reached the new goal; 32 of 32 finished the first task
        Why episodes failed
        deaf: 16 kept to the first instruction
        Notes
        Not audited: 96 of 96 episodes.
    """
    assert squeezed(screen(report)) == squeezed(expected)
    assert not JARGON.search(report.to_text())
    assert not JARGON.search(report.write_summary(tmp_path, page=False))


def test_many_conditions_are_counted_and_none_is_set_against_another(tmp_path):
    def run(policy, step):
        verdict = "COMPLETED_B" if (policy == "early") == (step < 50) else "KEPT_A"
        specs = episodes(verdict, 8, planned_step=step)
        return make_run(tmp_path / f"{policy}{step}", specs, policy)

    report = report_of(*(run(p, step) for p in ("early", "late") for step in (0, 9, 20, 40, 60)))
    shown = squeezed(screen(report))
    assert "over late in 4 of 5 conditions (switch at step 0; switch at step 9;" in shown
    assert "and late in 1 of 5 conditions (switch at step 60)." in shown
    assert shown.count(" of 8 ") == 10


def test_a_matrix_is_one_line_with_its_ceiling(tmp_path):
    def outcome(episode):
        return "COMPLETED_B" if episode.planned_step < 10 else "KEPT_A"

    few = ("swap.steps=[0,5,10,15]", "task.trials=1", "task.names=[turn_on_the_stove]")
    run = matrix_run(tmp_path / "run", outcome, *few)
    shown = squeezed(screen(report_of(run)))
    assert "Switch at 4 steps from 0 to 15: followed the new instruction" in shown
    assert "mine 18 of 36 50%" in shown and "from the first step, it followed 9 of 9" in shown


def test_a_run_that_scores_near_zero_says_where_it_stalls(tmp_path):
    run = make_run(tmp_path / "run", episodes("FAILURE", 3, stage_reached="moved", **PLAIN))
    shown = squeezed(screen(report_of(run)))
    assert "Why episodes failed mine scores near zero: in 3 of 3 episodes the hand moved" in shown
    assert "galahad diagnose" in shown and "mine: 3 ran out of steps" in shown


def test_notes_give_way_before_differences(tmp_path):
    traits = PolicyTraits(scripted=True, privileged=True, reproducible=False)
    runs = [make_run(tmp_path / p, episodes("KEPT_A", 1), p, traits=traits) for p in "abcd"]
    shown = screen(report_of(*runs), ["the ending"] * 8)
    assert shown.count("ties with") == 6 and "Notes (2 of 4 shown)" in shown


def test_a_failed_audit_is_the_last_warning_to_give_way(tmp_path):
    specs = in_turn(("KEPT_A", 1, {"agrees": False}), ("error", 1))
    runs = [make_run(tmp_path / str(n), specs, f"p{n}", audits=True) for n in range(20)]
    assert "[audit disagrees]: a replay" in screen(report_of(*runs))


@pytest.mark.slow
def test_a_sweep_prints_its_answer_once_and_report_prints_the_same(tmp_path):
    overrides = ("policy=obedient,stubborn", *DEMO_CELL, "hydra.sweep.dir=sweep")
    printed = galahad_here("-m", *fake(*overrides), cwd=tmp_path)
    again = galahad_here("report", "sweep", cwd=tmp_path)
    assert printed.endswith(again) and printed.count("95% interval") == 1
    assert again.endswith(
        "Report: sweep/report.html\nEvery table: galahad report sweep --all\n"
        "To watch an episode: galahad video sweep\n"
    )
    assert not JARGON.search(printed + galahad_here("report", "sweep", "--all", cwd=tmp_path))


def test_labels_reach_the_screen_the_tables_and_python(tmp_path):
    for name in ("a", "b=1"):
        make_run(tmp_path / "runs" / name, episodes("KEPT_A", 1), name)
    labels = ("--label", "b=1=Ours, k=2", "--label", "a", "--label", "Switch at step 12=early")
    shown = squeezed(galahad_here("report", tmp_path / "runs", "--all", *labels))
    assert shown.index("early: followed") < shown.index("Ours, k=2 0 of 1") < shown.index("a 0 of")
    assert "Ours, k=2 vs a" in shown
    assert "Valid: a, b=1," in galahad_here("report", tmp_path / "runs", "--label", "c=x", code=2)

    results = load(tmp_path / "runs")
    results.report(tmp_path / "out", labels={"b=1": "Ours"})
    assert "Ours vs a" in (tmp_path / "out/report.md").read_text()
    assert "b=1 vs a," in (tmp_path / "out/tables/pairs.csv").read_text()
    with pytest.raises(InputError, match="must be some text"):
        results.report(tmp_path / "out", labels={"a": ""})
