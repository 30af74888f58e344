"""Episodes of an agent in this process, through the real loop, daemon and sandbox."""

import json
import textwrap

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.experiment.plan import make_plan
from galahad.policies.base import Refutation
from galahad.run.loading import prepare_policy
from galahad.run.rollout import Rollout, RolloutParts
from galahad.run.verifier import NoVerifier
from galahad.tasks.catalog import find_task, load_task
from tests.fake_world import FakeWorld
from tests.shared_worlds import shared_world

MILK = ("task.names=[milk]", "task.trials=[0]", "env.settle_steps=5")


def milk_world():
    return shared_world(find_task("libero_object", "milk"))


def play(*overrides, verifier=None, real=False):
    """The record of one episode in the milk scene with no swap, unless `overrides` differ.

    It runs in the fake world, or with `real` in LIBERO.
    """
    swap = [] if any(each.startswith("swap") for each in overrides) else ["swap=none"]
    config = compose([*MILK, "policy.image_size=128", *swap, *overrides])
    contract = build(config.env, "env")
    policy, _ = prepare_policy(config, contract)
    parts = RolloutParts.of(config, policy.traits, verifier=verifier)
    episode = make_plan(config)[0]
    task = load_task(episode.suite, episode.task)
    return Rollout(parts, episode).run(
        policy, lambda: shared_world(task) if real else FakeWorld(task)
    )


def run_program(folder, source, *overrides, **options):
    path = folder / "program.py"
    path.write_text("import robot, json, numpy as np\n" + textwrap.dedent(source))
    return play("policy=reference", f"policy.program={path}", *overrides, **options)


class RefuteOnce(NoVerifier):
    def __init__(self, when):
        self.when = when

    def observe(self, view):
        if not (view.belief and self.when(view)):  # A refutation clears the belief.
            return None
        return Refutation(view.step, view.belief.phrase, view.belief.position, 0.9)


def endpoint(server):
    return f"policy.client.base_url={server.url}", "policy.client.model=playback"


def block(source):
    return f"Here it is.\n```python\nimport robot\n{textwrap.dedent(source)}\n```"


def printed(record):
    assert record.meta.status == "ok", record.meta.error
    return record.attachments["agent/programs/001.txt"].decode()


def assert_ran(record):
    """For a program that makes its own assertions."""
    assert record.meta.end_reason == "program_ended", printed(record)


def lines_of(data):
    return [json.loads(line) for line in data.splitlines()]


def journal_of(record, event):
    entries = lines_of(record.attachments["agent/journal.jsonl"])
    return [entry for entry in entries if entry["event"] == event]
