"""One diagnosis in real LIBERO, of a scripted policy that reads colours and is given BGR."""

import shlex

import pytest

from tests.command import galahad_inline, inline_run, rows_of

pytestmark = [pytest.mark.simulator, pytest.mark.slow]
RUN = (
    *("policy=colour_reader", "task.names=[orange_juice]", "swap=none"),
    *("env.render_size=128", "env.settle_steps=10", "env.post_done=0"),
    *("env.chunk_size=20", "env.channels=bgr"),
)


def test_the_overrides_that_it_prints_mend_a_run_on_yet_another_scene(tmp_path):
    printed = galahad_inline("diagnose", *RUN, "--out", tmp_path / "diagnosis", code=1)
    (line,) = (each for each in printed.splitlines() if each.startswith("Try:"))
    overrides = shlex.split(line)[1:]
    assert overrides == ["env.channels=rgb"]
    assert "Before: 0 of 6" in printed and "After: 6 of 6" in printed
    inline_run(tmp_path / "run", *RUN, *overrides, "task.trials=[40]")
    assert [row["stage_reached"] for row in rows_of(tmp_path / "run")] == ["placed"]
