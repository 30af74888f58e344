"""The `galahad` command against servers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from galahad.config.compose import compose
from tests.command import DEMO_CELL, environment, fake_run, rows_of, run_into
from tests.policies.remote.served import serve_command
from tests.policies.remote.spies import OpenpiSpy, VlaEvalSpy
from tests.policies.remote.support import CONF

pytestmark = pytest.mark.slow

BLIND = ("policy.cameras.agentview=null", "policy.cameras.wrist=null")
STOPPED_ON_ITS_BANNER = """
import signal
from galahad import terminal
from galahad.cli.main import main

terminal.stdout.print = lambda line: "Serving" in line and signal.raise_signal(signal.SIGTERM)
main()
"""


def actions_of(folder):
    rows = rows_of(folder)
    return [np.load(folder / "episodes" / row["episode_id"] / "actions.npy") for row in rows]


def test_a_server_that_dies_gives_one_error_and_stops_the_run_and_no_file_has_the_key(tmp_path):
    def die_at_the_second_query(spy, connection):
        if len(spy.queries) == 1:
            return spy.reply(connection, np.zeros((5, 7)))
        spy.refuse_new_connections()
        return spy.send_error(connection, "out of memory; your key was hush-hush")

    with OpenpiSpy(die_at_the_second_query) as spy:
        printed = fake_run(
            tmp_path,
            *("policy=openpi", f"policy.port={spy.port}", *BLIND, "env.max_steps=5"),
            *("task.names=[milk]", "task.trials=40", "swap=none"),
            code=1,
            env={"OPENPI_API_KEY": "hush-hush"},
        )
    rows = rows_of(tmp_path)
    assert [(row["status"], row["verdict"]) for row in rows[:2]] == [
        ("ok", "FAILURE"),
        ("error", None),
    ]
    assert "out of memory" in rows[1]["error"] and "can't be reached" in printed
    assert len(rows) < 40 and all(row["status"] == "error" for row in rows[1:])
    summary, status, manifest = (
        json.loads((tmp_path / f"{name}.json").read_text())
        for name in ("summary", "status", "manifest")
    )
    counts = [summary[key] for key in ("planned", "n", "ok", "error", "missing")]
    assert counts == [40, 1, 1, len(rows) - 1, 40 - len(rows)]
    assert status["state"] == "incomplete"
    assert manifest["contract"]["name"] == "openpi" and "uncontrolled" in manifest["caveats"][0]
    assert spy.headers[0]["Authorization"] == "Api-Key hush-hush"
    assert not [path for path in tmp_path.rglob("*.*") if b"hush-hush" in path.read_bytes()]


def test_the_command_that_serve_prints_finds_a_contract_of_the_users_own(tmp_path):
    (tmp_path / "env").mkdir()
    shutil.copy(CONF / "env/openvla.yaml", tmp_path / "env/own.yaml")
    with serve_command("policy=random", "env=own", f"--config-dir={tmp_path}") as client:
        assert client[0] == f"--config-dir={tmp_path}" and "env=own" in client


def test_the_command_that_serve_prints_has_the_contract_and_suite_that_an_option_sets(tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/own.yaml").write_text(
        "# @package _global_\ndefaults: [/policy/random@policy, _self_]\ntask: {suite: libero_10}\n"
        "env: {render_size: 448, settle_action: [0,0,0,0,0,0,1], suite_steps: {libero_10: 9, a: 1}}"
    )
    own = "policy=own", "env.resize=64"
    with serve_command(*own, f"--config-dir={tmp_path}") as client:
        served, run = compose(own, [tmp_path]), compose(client)
    assert (run.env, run.task) == (served.env, served.task) and run.env["render_size"] == 448


def test_a_server_that_is_stopped_as_it_announces_itself_ends():
    command = [sys.executable, "-c", STOPPED_ON_ITS_BANNER, "serve", "--port=0", "policy=random"]
    result = subprocess.run(command, env=environment(), capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.long
def test_a_stateful_policy_acts_the_same_in_process_and_served_with_one_worker_and_four(tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/own.yaml").write_text("_target_: stateful.Stateful")
    shutil.copy(Path(__file__).with_name("stateful.py"), tmp_path)
    own = ("policy=own", f"--config-dir={tmp_path}")
    env = ("env.render_size=32", "env.settle_steps=2", "env.max_steps=16", "env.chunk_size=10")
    cell = (DEMO_CELL[0], DEMO_CELL[2], "task.trials=4", "swap.step=9")
    run_into(tmp_path / "direct", *own, *env, *cell)
    with serve_command(*own, *env) as client:
        for workers in 1, 4:
            run_into(tmp_path / str(workers), *client, *cell, f"executor.workers={workers}")
            assert np.array_equal(
                actions_of(tmp_path / str(workers)), actions_of(tmp_path / "direct")
            )
            assert all(row["reproducible"] for row in rows_of(tmp_path / str(workers)))


@pytest.mark.long
@pytest.mark.parametrize("kind", ["act", "smolvla"])
def test_a_lerobot_checkpoint_acts_the_same_in_process_and_served(kind, tmp_path):
    checkpoints = pytest.importorskip("tests.policies.lerobot.checkpoints")
    folder = getattr(checkpoints, f"save_{kind}")(tmp_path / "checkpoint")
    policy = ("policy=lerobot", f"policy.path={folder}", "env.render_size=64", "env.max_steps=24")
    run_into(tmp_path / "direct", *policy, *DEMO_CELL, "swap.step=7")
    with serve_command(*policy) as client:
        run_into(tmp_path / "served", *client, *DEMO_CELL, "swap.step=7")

    runs = tmp_path / "direct", tmp_path / "served"
    [direct], [served] = map(actions_of, runs)
    assert direct.shape == (24, 7) and direct.std() > 0 and np.array_equal(direct, served)
    assert [row["swap_step_effective"] for run in runs for row in rows_of(run)] == [7, 7]
    own, clients = (json.loads((run / "manifest.json").read_text()) for run in runs)
    assert clients["serving"]["server"]["serving"] == own["serving"]
    assert clients["contract"] == own["contract"] and clients["caveats"] == []


@pytest.mark.parametrize(
    ("asked", "keys", "line", "mend"),
    [
        ({"env_seed": 0, "seed": 7}, (), "env.seed=0", "env.seed=0"),
        ({"seed": 0}, (), "env.seed=0", "env.seed=null"),
        ({"num_steps_wait": 3}, (), "env.settle_steps=3", "env.settle_steps=3"),
        ({}, ("swap.queue=drain",), "policy.server_queue=N", "policy.server_queue=10"),
        ({}, ("env.chunk_size=10",), "policy.server_queue=N", "policy.server_queue=10"),
    ],
)
def test_what_a_vla_eval_run_would_ignore_is_refused(tmp_path, asked, keys, line, mend):
    with VlaEvalSpy(greeting={"observation_params": asked}) as spy:
        client = "policy=vla_eval", f"policy.port={spy.port}", "env.render_size=16"
        keys = (*client, *DEMO_CELL, "env.max_steps=22", *keys)
        assert line in fake_run(tmp_path, *keys, code=2) and not spy.queries
        fake_run(tmp_path, *keys, mend)
    assert rows_of(tmp_path)[0]["swap_step_effective"] is not None
