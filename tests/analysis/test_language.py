"""The language table: each cell says from what it differs, and whether that is established."""

import pytest

from galahad.reporting.paper.main_table import main_table
from tests.analysis.test_by_task import saved, tasks_of
from tests.reporting.folders import make_run, report_of

SWITCH, STOP = "switch at step 12", '"stop" at step 12'


def runs_of(folder, policy, plain, synonyms, switch, stop, control, method=None):
    """Each is the successes on each task, of 10 scenes."""

    def task(wins, **more):
        words = {"COMPLETED_B": "SUCCESS", "KEPT_A": "FAILURE"}
        none = {"B": None, "instruction_B": None, "schedule": "none", "planned_step": None}
        return [e | {"verdict": words[e["verdict"]]} for e in tasks_of(wins, 10, **none, **more)]

    specs = [
        *tasks_of(switch, 10),
        *tasks_of(control, 10, probe="reworded", arm=f"{policy}/reworded"),
        *tasks_of(stop, 10, new_goal=(("stop",),), arm=f"{policy}"),
    ]
    config = {"method": method}
    return [
        make_run(folder / f"{policy}-switch", specs[: -len(stop) * 10], policy, config),
        make_run(
            folder / f"{policy}-stop",
            specs[-len(stop) * 10 :],
            policy,
            config | {"swap": {"command": "stop"}},
        ),
        make_run(folder / f"{policy}-plain", task(plain), policy, config),
        make_run(folder / f"{policy}-words", task(synonyms, probe="paraphrase"), policy, config),
    ]


def two_policies(folder):
    return report_of(
        *runs_of(folder, "base", [9] * 6, [4] * 6, [1] * 6, [0] * 6, [1] * 6),
        *runs_of(folder, "ours", [9] * 6, [9] * 6, [8] * 6, [10, 10, 0, 0, 0, 0], [1] * 6),
    )


def two_methods(folder):
    return report_of(
        *(
            run
            for method, switches in (("base", (1, 1, 2)), ("ours", (9, 8, 9)))
            for seed, k in enumerate(switches)
            for run in runs_of(
                folder, f"{method}{seed}", [9] * 6, [k] * 6, [k] * 6, [0] * 6, [1] * 6, method
            )
        )
    )


def lead(row, name):
    ends = ("established", "established by task")
    return pytest.approx(float(row[name])), *(row[f"{name} {end}"] == "True" for end in ends)


def test_each_cell_has_its_own_differences(tmp_path):
    report = two_policies(tmp_path)
    base, ours = saved(report, "language")
    assert list(base)[:2] == ["method", "no switch"]
    assert lead(ours, "no switch vs base") == (0, False, False)
    assert lead(ours, f"{SWITCH} vs base") == (0.7, True, True)
    assert lead(ours, f"{STOP} vs base") == (1 / 3, True, False)
    assert lead(ours, f"{SWITCH} vs control") == (0.7, True, True)
    assert lead(base, f"{SWITCH} vs control") == (0, False, False)
    assert lead(base, "synonyms vs usual") == (-0.5, True, True)
    assert [float(ours[name]) for name in ours if name.endswith("(control)")] == [0.1]
    table = main_table(report)
    assert "+70 vs base**" in table and "+33 vs base* " in table and " 0 vs base " in table
    assert all(name in report.differences[0] for name in ("3 of 4", SWITCH, STOP, "synonyms"))


def test_methods_are_rows_and_are_tested_over_their_seeds(tmp_path):
    report = two_methods(tmp_path)
    base, ours = saved(report, "language")
    assert (float(ours[SWITCH]), ours[f"{SWITCH} seeds"]) == (pytest.approx(26 / 30), "3")
    assert lead(ours, f"{SWITCH} vs base") == (22 / 30, True, False)
    assert lead(ours, f"{SWITCH} vs control") == (23 / 30, True, True)
    assert lead(base, f"{SWITCH} vs control") == (1 / 30, False, False)
    assert r"+73 vs base*\par" in main_table(report)
