"""The paper's parts say what the records say, and fit a two-column article."""

import re
import subprocess

import pytest

from galahad.analysis import stats
from galahad.analysis.names import protocol_name
from galahad.analysis.table import Table
from galahad.api.reports import make_report
from galahad.records.schema import PolicyTraits
from galahad.reporting.paper.files import PAPER
from galahad.reporting.paper.latex import latex_text
from galahad.reporting.paper.main_table import main_table
from galahad.reporting.paper.methods import methods
from galahad.reporting.paper.tables import to_latex
from galahad.reporting.plots import COLUMN, draw_plots
from tests.reporting.folders import episodes, in_turn, make_run, report_of
from tests.reporting.matrix import matrix_run

pytestmark = pytest.mark.slow

LABEL = '[π₀] Müller & 5% {x_1} $y$ #1 \\b ~^<|> "a" --b'
STORED = re.compile(r"COMPLETED|GRASPED|KEPT|NEITHER|SWAPPED|\barms?\b|\[scripted|resizebox")
SCRIPTED = PolicyTraits(scripted=True, privileged=True)
HELD = {"sends": "nothing", "schedule": "hold", "arm": "script/hold"}


def two_suites(folder, **options):
    mixed = in_turn(("COMPLETED_B", 6), ("KEPT_A", 2), ("error", 1), ("NOT_SWAPPED", 1))
    on_goal = episodes("COMPLETED_B", 4, suite="libero_goal", max_steps=300)
    scripted = episodes("KEPT_A", 10) + episodes("KEPT_A", 10, **HELD)
    results = report_of(
        make_run(folder / "a", mixed, "net", **options),
        make_run(folder / "b", on_goal, "net", **options),
        make_run(folder / "c", scripted, "script", traits=SCRIPTED, audits=True, **options),
    ).results
    return make_report(results.labelled({"script": "Base", "net": LABEL}))


def shuffled_matrix(folder):
    def outcome(episode):
        return ("COMPLETED_B", "KEPT_A", "COMPLETED_B", "NOT_SWAPPED")[episode.policy_seed % 4]

    return report_of(matrix_run(folder, outcome, "sample=200", "task.trials=2"))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return two_suites(tmp_path_factory.mktemp("runs"))


def test_the_main_table_has_policies_by_suite_with_controls_apart(report):
    table = main_table(report)
    told, controls = table.split(r"\emph{Controls: reached the new goal unasked")
    assert r"Followed the new instruction (\%), switch at step 12}" in told
    assert told.index("LIBERO-Object &") < told.index(r"LIBERO-Goal \tabularnewline")
    base, ours = (line for line in told.splitlines() if "{[}" in line or " [" in line)
    name, _, on_goal = base.split(" & ")
    assert r"Base\textsuperscript{a,b}" in name and " -- " in on_goal
    assert latex_text(LABEL) in ours
    assert re.search(r"75 \[41, 93\].*6 of 8.*2 left out\\textsuperscript\{c\}.*4 of 4", ours)
    assert "0 of 10" in controls and latex_text(LABEL) not in controls.partition("bottomrule")[0]
    assert r"{a}\,Scripted: a programmed" in table and r"{b}\,Privileged: it reads" in table
    assert r"{c}\,Left out: 1 ended in an error, 1 ended before the switch; 60.0\% if" in table


def test_the_methods_give_each_setting_with_those_that_had_it(report):
    text = methods(report)
    for fact in (
        f"We evaluated Base and {LABEL} ",
        "MuJoCo 3.3.2",
        "The policy Base is a scripted controller and reads true object poses.",
        "10 scenes of 1 task in LIBERO-Object and 4 scenes of 1 task in LIBERO-Goal",
        "at most 400 steps (on LIBERO-Object) or 300 steps (on LIBERO-Goal).",
        "Of 34 planned episodes, we scored 32.",
        "1 ended in an error, 1 ended before the switch.",
        "the actions of 20 episodes (of 33)",
    ):
        assert fact in text
    assert "Not every policy and condition had all of these scenes." not in text
    assert "pixels" not in text  # These records don't say.


def test_the_methods_own_up_to_a_replay_that_disagrees(tmp_path):
    specs = in_turn(("COMPLETED_B", 2), ("COMPLETED_B", 1, {"agrees": False}))
    answer = report_of(make_run(tmp_path / "run", specs, audits=True))
    assert "confirmed the scores of 2. The check contradicts 1 episode" in methods(answer)
    assert "Audit disagrees: a replay" in main_table(answer)


def test_a_paper_speaks_for_its_authors(tmp_path):
    answer = report_of(make_run(tmp_path / "run", episodes("KEPT_A", 2, probe="wordings")))
    for text in (main_table(answer), methods(answer)):
        assert "our wordings" in text and "your" not in text.lower()


def test_no_table_or_figure_has_a_stored_name(report):
    for table in (*report.tables, *report.provenance):
        assert not STORED.search(re.sub(r"\\label\{.*\}", "", to_latex(table))), table.name
    (plot,) = draw_plots(report, COLUMN)
    assert plot.figure.get_figwidth() == COLUMN and not plot.undrawable
    words = " ".join(re.findall(r">([^<>]+)</text>", plot.render("svg").decode()))
    assert not STORED.search(words) and words.index("Base") < words.index("{x_1} $y$")
    assert b"/FontFile2" in plot.render("pdf") and b"/Type3" not in plot.render("pdf")
    plot.figure.suptitle("牛奶 π")
    assert plot.undrawable == set("牛奶")


def test_steps_rise_in_whatever_order_a_run_met_them(tmp_path):
    specs = [e for step in (0, 95, 80) for e in episodes("KEPT_A", 1, planned_step=step)]
    (table,) = [t for t in report_of(make_run(tmp_path / "r", specs)).tables if t.name == "by_arm"]
    assert table.column("swap step") == [0, 80, 95]


def wide_and_long():
    rows = [[f"row{r}x", *(stats.rate(c, 100 + r) for c in range(17))] for r in range(45)]
    return Table("large", "Large", ["name", *(f"column {c}" for c in range(17))], rows)


def test_a_table_too_large_for_a_page_is_parted_and_loses_no_cell():
    latex = to_latex(wide_and_long())
    cells = re.findall(r" (\d+)/(\d+) ", latex)
    assert sorted(cells) == sorted((str(c), str(100 + r)) for c in range(17) for r in range(45))
    assert latex.count(r"\begin{longtable}") > 1 and latex.count(r"\label") == 1


def test_names_of_models_need_no_package():
    assert latex_text('π₀ ≥ "x" --y') == (
        r"\ensuremath{\pi}\textsubscript{0} \ensuremath{\geq} ``x'' -{}-y"
    )
    assert latex_text("u\N{COMBINING DIAERESIS}") == "ü"


def one_episode(folder):
    return report_of(make_run(folder, episodes("COMPLETED_B", 1), traces=True))


def many_conditions(folder):
    steps = [
        make_run(folder / f"{policy}{step}", specs, policy * 40, traits=SCRIPTED)
        for policy in "ab"
        for step in range(5, 50, 5)
        for specs in [in_turn(("COMPLETED_B", 3), ("missing", step % 2), planned_step=step)]
    ]
    return report_of(*steps)


def assert_compiles(path):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    assert not re.findall(r"(?:Overfull|.*Float too large|.*multiply defined).*", log)


@pytest.mark.long
@pytest.mark.parametrize(
    "make",
    [one_episode, lambda folder: two_suites(folder, traces=True), shuffled_matrix, many_conditions],
    ids=["one", "suites", "matrix", "many"],
)
def test_the_preview_compiles_and_nothing_sticks_out(make, tmp_path):
    make(tmp_path / "runs").write_files(tmp_path / "out")
    with (tmp_path / "out/tables/versions.tex").open("a") as file:
        file.write(to_latex(wide_and_long()))
    assert_compiles(tmp_path / "out" / PAPER / "preview.tex")


@pytest.mark.long
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_a_short_table_compiles_with_booktabs_alone(report, tmp_path, columns):
    preamble = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text(preamble + main_table(report) + r"\end{document}")
    assert_compiles(tmp_path / "paper.tex")


@pytest.mark.parametrize(("count", "is_marked"), [(4, False), (6, True)])
def test_a_column_whose_policies_had_other_episodes_is_marked(tmp_path, count, is_marked):
    report = report_of(
        make_run(tmp_path / "a", episodes("COMPLETED_B", 4), "one"),
        make_run(tmp_path / "b", episodes("KEPT_A", count), "other"),
    )
    assert ("not all given the same episodes" in main_table(report)) == is_marked


def test_unevenly_spaced_steps_are_all_named(report):
    plan = report.groups[0].plan
    assert protocol_name(plan, [0, 30, 60, 90]) == "switch at 4 steps from 0 to 90"
    assert protocol_name(plan, [0, 70, 80, 90]) == "switch at steps 0/70/80/90"
