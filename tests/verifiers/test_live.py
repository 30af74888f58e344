"""The live arm in real LIBERO. The model is a server with scripted replies."""

import json

import numpy as np
import pytest

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.experiment.plan import make_plan
from galahad.run.rollout import Rollout, RolloutParts
from galahad.tasks.catalog import load_task
from galahad.verifiers.checks import LIVE_CHECKS, EpisodeChecks
from galahad.verifiers.gates import firings_of
from tests.chat_server import BAD_KEY, HANG, ChatServer, Raw, dead_endpoint
from tests.command import (
    fake_run,
    galahad_here,
    inline_run,
    rows_of,
    run_into,
)
from tests.tracking.wandb_reader import read_wandb
from tests.verifiers.defaults import GATES, endpoint

pytestmark = pytest.mark.slow

MISLED = ("policy=misled", "swap=none", "task.names=[milk]", "env.settle_steps=10")
BRIEF = "env.max_steps=14"


def play(world, *overrides):
    config = compose([*MISLED, *overrides])
    policy, verifier = build(config.policy, "policy"), build(config.verifier, "verifier")
    parts = RolloutParts.of(config, policy.traits, verifier=verifier)
    record = Rollout(parts, make_plan(config)[0]).run(policy, lambda: world)
    assert record.meta.status == "ok", record.meta.error
    return record


def checks_of(record):
    return EpisodeChecks.model_validate_json(record.attachments[LIVE_CHECKS]).checks


@pytest.fixture(scope="module")
def unwatched(world):
    return play(world, "env.max_steps=250")


@pytest.mark.long
def test_a_wrong_binding_fails_alone_and_completes_once_it_is_refuted(unwatched, tmp_path):
    with ChatServer(["A small box.", "No 0.9", "A milk carton.", "Yes 0.9"]) as server:
        printed = inline_run(
            tmp_path, *MISLED, "env.max_steps=250", "verifier=blind", *endpoint(server.url),
            "wandb=offline", "audit=all",
        )  # fmt: skip
    [row] = rows_of(tmp_path)
    folder = tmp_path / "episodes" / row["episode_id"]
    checks = json.loads((folder / LIVE_CHECKS).read_text())["checks"]
    settings = json.loads((tmp_path / "manifest.json").read_text())["config"]["verifier"]

    assert unwatched.meta.end_reason == "max_steps" and not unwatched.trace.old_goal.any()
    assert row["verdict"] == "SUCCESS" and not row["reproducible"]
    assert [(each["truth"], each["gates"]) for each in checks] == [
        ("wrong", ["carried"]),
        ("right", ["carried"]),
        ("right", ["arriving"]),
    ]
    assert (row["verifier_calls"], row["verifier_refutations"], row["verifier_errors"]) == (6, 1, 0)
    assert all((folder / "verifier/crops" / each["crop"]).is_file() for each in checks)
    assert (row["verifier"], settings["threshold"]) == ("blind", 0.7)
    assert "The verifier failed" not in printed
    assert "What the live verifier did" in (tmp_path / "tally.txt").read_text()
    assert "What the live verifier did" in (tmp_path / "report.html").read_text()
    [arm] = read_wandb(tmp_path).table("tables/verifier_arms")
    assert (arm["completed k"], arm["refuted wrong"], arm["refuted right"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("reply", "errors"), [("No 0.69", 0), ("Yes 1", 0), ("Unsure 1", 0), ("Hm", 1), ("", 1)]
)
def test_anything_but_a_refutation_leaves_the_episode_as_it_was(world, unwatched, reply, errors):
    with ChatServer([reply]) as server:
        record = play(world, BRIEF, "verifier=anchored", *endpoint(server.url))
    assert np.array_equal(record.trace.actions, unwatched.trace.actions[:14])
    assert (record.meta.reported["verifier_errors"], len(server.requests)) == (errors, 1)


def test_a_dead_endpoint_stops_the_run_with_no_row(tmp_path):
    with dead_endpoint() as url:
        printed = fake_run(tmp_path, *MISLED, BRIEF, "verifier=blind", *endpoint(url), code=1)
    assert rows_of(tmp_path) == [] and "can't be reached" in " ".join(printed.split())


@pytest.mark.parametrize("fault", [BAD_KEY, Raw("Bad gateway", 502), Raw("<html>")])
def test_a_run_that_lost_its_verifier_is_resumed_whole(tmp_path, fault):
    with ChatServer([fault]) as server:
        fake_run(tmp_path, *MISLED, BRIEF, "verifier=anchored", *endpoint(server.url), code=1)
        assert rows_of(tmp_path) == []
        server.replies = ["Yes 1"]
        galahad_here("resume", tmp_path)
    (row,) = rows_of(tmp_path)
    assert (row["verifier_calls"], row["verifier_errors"]) == (1, 0)


def test_a_refutation_acts_at_its_own_step_and_the_cap_holds(world, unwatched):
    with ChatServer(["No 1"]) as server:
        overrides = ("verifier=anchored", "verifier.max_calls=1", "policy.glance_step=0")
        record = play(world, BRIEF, *overrides, *endpoint(server.url))
    first, second = checks_of(record)

    assert (first.step, first.gates, second.gates) == (0, ["rejected"], ["carried"])
    assert not np.array_equal(record.trace.actions[0], unwatched.trace.actions[0])
    assert len(server.requests) == 1 and "max_calls" in second.judgments["anchored"].error


def test_offline_gates_fire_where_live_ones_did(world):
    """With a policy that declares nothing."""
    overrides = ("policy=stubborn", "swap=at_step", "swap.to=orange_juice_1", "env.max_steps=60")
    with ChatServer(["Unsure 1"]) as server:
        record = play(world, *overrides, "verifier=anchored", *endpoint(server.url))
    live = checks_of(record)
    offline, steps = firings_of(
        record.meta, record.trace, GATES, load_task(record.meta.suite, record.meta.task)
    )

    assert [(each.step, each.gates) for each in live] == [(f.step, f.gates) for f in offline]
    assert (live[-1].phrase, live[-1].body, live[-1].truth) == ("orange juice", "milk_1", "wrong")
    assert steps == 60


def test_a_finish_is_checked_live_and_offline(world):
    overrides = ("policy.mistakes=0", "policy.claim_after=0", "verifier.gates.use=[arriving]")
    with ChatServer(["Yes 1"]) as server:
        live = "verifier=anchored", *endpoint(server.url)
        record = play(world, *overrides, "env.post_done=20", *live)
    assert record.meta.claimed_complete
    assert (
        firings_of(
            record.meta, record.trace, GATES, load_task(record.meta.suite, record.meta.task)
        )[1]
        == record.trace.n_steps + 1
    )
    saved = EpisodeChecks.model_validate_json(record.attachments[LIVE_CHECKS])
    assert saved.steps == record.trace.n_steps + 1


def test_a_verifier_without_a_model_is_refused_before_any_episode(tmp_path):
    assert "verifier.backend.base_url=" in fake_run(tmp_path, *MISLED, "verifier=blind", code=2)


@pytest.mark.long
def test_a_deadline_during_a_hung_call_keeps_the_finished_episodes(tmp_path):
    with ChatServer(["Yes 1", HANG]) as server:
        hung = ("verifier=anchored", "verifier.backend.timeout=600", *endpoint(server.url))
        run_into(tmp_path, *MISLED, BRIEF, "task.trials=2", "deadline=120", *hung, code=1)
    assert [row["status"] for row in rows_of(tmp_path)] == ["ok"]
    assert len(server.requests) == 2
