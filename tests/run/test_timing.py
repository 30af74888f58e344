import io
import itertools
import re

import pytest
from rich.console import Console

from galahad.run.policy_host import PolicyHost
from galahad.run.timing import HostStats, TimeSpent
from galahad.sim import stopwatch
from galahad.sim.stopwatch import take_seconds, timed
from galahad.terminal import LoggedProgress


def test_a_frame_that_the_model_asks_for_is_not_the_models_time(monkeypatch):
    take_seconds()
    monkeypatch.setattr(stopwatch, "perf_counter", iter([0, 1, 3, 7, 15, 31, 63]).__next__)
    with timed("physics"), timed("model"), timed("rendering"):
        pass
    assert take_seconds() == {"physics": 1 + 16, "model": 2 + 8, "rendering": 4}


@pytest.mark.parametrize(
    ("model", "audit", "key", "advice"),
    [
        (100, 5, "all", "raise executor.batch (for act_batch or a server)"),
        (10, 5, "all", "raise executor.workers"),
        (10, 70, "all", "use audit=sample"),
        (10, 70, "sample", "raise executor.workers"),
    ],
)
def test_the_line_names_the_key_for_the_largest_part(model, audit, key, advice):
    spent = TimeSpent(workers=2)
    spent.add_from_worker({"model": model, "physics": 40, "rendering": 20})
    line = spent.line(90, audit, key)
    seconds = {name: int(value) for name, value in re.findall(r"(\w+) (\d+) s", line)}
    workers = {"model": model // 2, "physics": 20, "rendering": 10, "waiting": 60 - model // 2}
    assert seconds == {"Took": 90 + audit, "audit": audit, **workers}
    assert line.endswith(f"{advice}.")


def test_a_hosted_model_is_timed_by_its_host():
    take_seconds()
    spent = TimeSpent(workers=4)
    spent.add_host(HostStats(calls=10, queries=155, model_seconds=7200, gathers=True))
    assert spent.line(7900, 0, "none") == (
        "Took 2.2 h: model 2.0 h, physics 0 s, rendering 0 s, audit 0 s, waiting 12 min. "
        "Mean batch 15.5. To save time, raise executor.batch."
    )


@pytest.mark.parametrize(
    ("rendering", "playing", "advised"), [(40, 95, True), (40, 60, False), (10, 65, False)]
)
def test_overlap_is_advised_if_model_and_cameras_take_equal_turns(rendering, playing, advised):
    take_seconds()
    spent = TimeSpent(workers=1)
    spent.add_from_worker({"rendering": rendering})
    spent.add_host(HostStats(calls=10, queries=160, model_seconds=50, gathers=True))
    assert ("executor.min_batch" in spent.line(playing, 0, "none")) == advised


def test_frames_fetched_before_the_run_do_not_come_off_the_models_time(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", itertools.count(0, 30).__next__)
    with timed("waiting"):
        pass
    PolicyHost(None, [None])
    spent = TimeSpent(workers=1)
    spent.add_host(HostStats(model_seconds=50))
    assert spent.parts["model"] == 50


def test_a_log_file_gets_a_line_of_progress_now_and_then():
    log, clock = io.StringIO(), itertools.count(0, 5).__next__
    progress = LoggedProgress(console=Console(file=log, width=80), get_time=clock)
    task = progress.add_task("Episodes", total=100)
    for _ in range(30):
        progress.advance(task)
    lines = log.getvalue().splitlines()
    assert 2 <= len(lines) < 15 and all("Episodes" in line and "-:--" not in line for line in lines)
