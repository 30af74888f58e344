"""One colour means one condition, and controls stand apart."""

import re

from galahad.reporting.palette import (
    COLOUR_A,
    COLOUR_B,
    CONTROL_COLOUR,
    colour_number,
    luminance,
)
from galahad.reporting.plots import INK, ON_DARK, PAPER
from tests.reporting.folders import episodes, make_run, report_of


def test_every_colour_is_its_own_and_shows_in_both_themes():
    colours = [*map(colour_number, range(40)), CONTROL_COLOUR, COLOUR_A, COLOUR_B]
    assert len(set(colours)) == len(colours)
    light, dark = (luminance(each) + 0.05 for each in (PAPER, ON_DARK[PAPER]))
    assert all(3 * dark <= luminance(each) + 0.05 <= light / 3 for each in colours)


def test_a_policy_keeps_its_colour_and_controls_have_their_own_panel(tmp_path):
    def at_two_steps(verdict, **values):
        return [e for step in (5, 12) for e in episodes(verdict, 2, planned_step=step, **values)]

    grasped = episodes("KEPT_A", 2, schedule="on_grasp", planned_step=None, swap_step=30)
    held = at_two_steps("KEPT_A", sends="nothing", schedule="hold", arm="b/hold")
    report = report_of(
        make_run(tmp_path / "a", grasped, "a"),  # It has no step, so it is in one plot alone.
        make_run(tmp_path / "b", at_two_steps("COMPLETED_B") + held, "b"),
    )
    colours = []
    for plot in report.plots:
        told, controls = plot.figure.axes
        assert told.get_ylabel() == "Followed the new instruction (%)"
        assert {line.get_color() for line in controls.lines} == {CONTROL_COLOUR}
        (legend,) = plot.figure.legends
        drawn = [each.lines[0].get_color() for each in told.containers]
        colours.append({t.get_text()[0]: c for t, c in zip(legend.texts, drawn, strict=False)})
        assert legend.texts[-1].get_text().startswith("Control: b, nothing new said")
    by_step, by_separation = colours
    assert by_step["b"] == by_separation["b"] != by_separation["a"]

    dark = report.plots[0].dark_svg().decode()
    assert not {INK, PAPER, "#000000"} & set(re.findall(r"#[0-9a-f]{6}\b", dark))
    assert all("fill: #" in text for text in re.findall(r"<text [^>]*>", dark))
