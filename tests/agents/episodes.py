"""Episodes of an agent in this process, through the real loop, simulator, daemon and sandbox."""

import functools
import json
import textwrap

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.experiment.plan import make_plan
from galahad.experiment.rollout import Rig, Rollout
from galahad.experiment.runner import prepare_policy
from galahad.policies.base import Refutation
from galahad.sim.simulators import FastSimulator
from galahad.tasks.catalog import load_task
from galahad.verifiers.base import NoVerifier
from tests.fake_world import FakeWorld

MILK = ("task.names=[milk]", "task.trials=[0]", "env.settle_steps=5")


@functools.cache
def world_of(suite, task):
    return FastSimulator().open(load_task(suite, task))


def milk_world():
    return world_of("libero_object", "pick_up_the_milk_and_place_it_in_the_basket")


def play(*overrides, verifier=None, fake=False):
    """The record of one episode in the milk scene with no swap, unless `overrides` differ."""
    swap = [] if any(each.startswith("swap") for each in overrides) else ["swap=none"]
    config = compose([*MILK, "policy.image_size=128", *swap, *overrides])
    contract = build(config.env, "env")
    policy, _ = prepare_policy(config, contract)
    rig = Rig(
        policy=policy,
        traits=policy.traits,
        contract=contract,
        schedule=build(config.swap.schedule, "swap"),
        verifier=verifier or NoVerifier(),
        probe=build(config.probe, "probe"),
        thresholds=config.thresholds,
    )
    episode = make_plan(config)[0]
    if fake:
        return Rollout(rig, episode).run(lambda: FakeWorld(load_task(episode.suite, episode.task)))
    return Rollout(rig, episode).run(lambda: world_of(episode.suite, episode.task))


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
