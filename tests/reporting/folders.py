"""Made-up run folders, so that a table can be checked against counts that are known."""

import itertools
import uuid
from dataclasses import fields

import numpy as np

from galahad.analysis.results import load_results
from galahad.api.reports import make_report
from galahad.records.audit import Audit, row_hash
from galahad.records.episode import EpisodeRecord, Trace
from galahad.records.hashing import hash_value
from galahad.records.run import Run
from galahad.records.schema import (
    STAGES,
    Episode,
    Identity,
    Launch,
    Manifest,
    Meta,
    PolicyTraits,
    RolloutOutcome,
    Row,
    Status,
)
from galahad.records.writer import as_lines

HOSTILE = '=1+1 </script><img src=x onerror="window.hacked=1"> $x_1$ & 50% {\\bad} | [b] 把牛奶'
PLACES = {"milk_1": (-0.12, -0.24), "juice_1": (0.1, 0.06), "basket_1": (0.0, 0.26)}
STEPS = 60


def goal(name):
    return (("in", name, "basket_1_contain_region"),)


def episodes(verdict, count, **values):
    """`count` episodes, each in a scene of its own. "error" and "missing" are verdicts here."""
    return in_turn((verdict, count), **values)


def in_turn(*groups, **values):
    """Episodes from (verdict, count) or (verdict, count, fields), on consecutive trials."""
    trials = itertools.count()
    return [
        {"verdict": verdict, "trial": next(trials), **values, **dict(*more)}
        for verdict, count, *more in groups
        for _ in range(count)
    ]


def make_run(
    folder, specs, policy="mine", config=None, traces=False, audits=False, status=None, **manifest
):
    """A run folder. Each spec has a `verdict` and any fields of the plan or the row."""
    traits = manifest.setdefault("traits", PolicyTraits())
    plan = [_planned(spec, policy) for spec in specs]
    ended = [(e, spec) for e, spec in zip(plan, specs, strict=True) if spec["verdict"] != "missing"]
    rows = [_row(episode, spec, traits) for episode, spec in ended]
    defaults = {
        "run_id": uuid.uuid4().hex[:12],
        "created": "2026-01-01T00:00:00+00:00",
        "launch": Launch(),
        "versions": {"mujoco": "3.3.2", "numpy": "2.0"},
        "gl_backend": "egl",
        "contract": {"name": "galahad", "hash": "abc", "values": {"chunk_size": 10}},
        "serving": {},
        "task_files": {},
    }
    choices = {"policy": policy, "normalizer": "none", "env": "galahad", "detector": "predicate"}
    values = {
        "arm": policy,
        "choices": choices,
        "policy": {"_target_": f"made.up.{policy}"},
        "wandb": {"_target_": "galahad.tracking.wandb_runs.Wandb", "mode": "offline"},
    }
    for group, changes in (config or {}).items():
        values[group] = values.get(group, {}) | changes if isinstance(changes, dict) else changes

    run = Run(folder)
    folder.mkdir(parents=True)
    record = Manifest(config=values, plan=plan, **defaults | manifest)
    (folder / "manifest.json").write_text(record.model_dump_json())
    (folder / "episodes.jsonl").write_text(as_lines(rows))
    status = status or Status(state="complete", exit_code=0)
    (folder / "status.json").write_text(status.model_dump_json())
    for row, (episode, spec) in zip(rows, ended, strict=True):
        if traces and row.status == "ok":
            _write_episode(run, episode, row, spec.get("hand"))
        if audits:
            _write_audit(run, row, spec.get("agrees", True))
    return run


def random_runs(folder, draw, reruns=True):
    """A few runs with every kind of gap. With `reruns`, some share their arm and their cells."""
    arms = list(itertools.product("ab", (5, 12)))
    runs = []
    for number, (policy, step) in enumerate((draw.choices if reruns else draw.sample)(arms, k=4)):
        specs = []
        for trial in range(draw.randint(1, 5)):
            verdict = draw.choice(["COMPLETED_B", "KEPT_A", "NOT_SWAPPED", "error", "missing"])
            spec = {"verdict": verdict, "trial": trial, "planned_step": step}
            if verdict == "NOT_SWAPPED":
                spec["not_swapped_reason"] = draw.choice(["never_fired", "never_heard"])
            if verdict == "KEPT_A":
                spec |= {"rerouted": draw.choice([None, False]), "separation": draw.random()}
            specs.append(spec | {"checksum": str(draw.random())})
        traits = PolicyTraits(reproducible=policy == "a")
        run_id = f"{draw.getrandbits(48):x}"
        runs.append(make_run(folder / str(number), specs, policy, traits=traits, run_id=run_id))
    return runs


def report_of(*runs, **options):
    return make_report(load_results([run.path for run in runs]), **options)


def table_of(report, name):
    """A table's rows as dicts."""
    (table,) = [each for each in report.tables if each.name == name]
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def count(rate):
    return rate.k, rate.n


def _planned(spec, policy):
    decoy = spec.get("B", "juice_1")
    values = {
        "suite": "libero_object",
        "task": "pick_up_the_milk",
        "trial": 0,
        "seed": 0,
        "A": "milk_1",
        "B": decoy,
        "old_goal": goal("milk_1"),
        "new_goal": decoy and goal(decoy),
        "arm": policy,
        "policy": policy,
        "schedule": "at_step",
        "queue": "flush",
        "planned_step": 12,
        "probe": "none",
        "repeat": 0,
        "parent_id": None,
        "instruction_A": "Pick the milk",
        "instruction_B": "Pick the juice",
        "env_seed": 1,
        "policy_seed": 2,
        "sends": "new",
        "settle_steps": 0,
        "settle_action": (0.0,) * 7,
        "max_steps": 400,
        "post_done": 20,
        "owners": {},
    }
    values |= {name: spec[name] for name in Episode.model_fields.keys() & spec.keys()}
    turns = [turn.model_dump() for turn in values.get("earlier_turns", ())]
    dumped = {"earlier_turns": turns} if turns else {}
    dumped |= {
        key: values[key].model_dump() for key in ("perturbation", "latency") if values.get(key)
    }
    name = hash_value(values | dumped)[:10]
    return Episode(episode_id=f"t{values['trial']}-{name}", **values)


def _row(episode, spec, traits):
    verdict = spec["verdict"]
    values = {name: getattr(episode, name) for name in Identity.model_fields}
    values |= traits.model_dump(include={"scripted", "privileged", "reproducible"})
    values |= {"detector": "predicate", "checksum": hash_value([episode.episode_id, verdict])}
    if verdict == "error":
        values |= {"status": "error", "error": "The server died.", "end_reason": "error"}
    else:
        done = verdict == "COMPLETED_B"
        values |= {
            "status": "ok",
            "end_reason": "max_steps",
            "verdict": verdict,
            "swap_step": episode.planned_step,
            "success_new_goal": done,
            "success_old_goal": verdict == "KEPT_A",
            "rerouted": done,
            "separation": 0.372,
            "min_dB_post": 0.002 if done else 0.2,
            "lift_B": 0.2 if done else 0.0,
            "n_steps": STEPS,
            "other_object": None,
        }
        if stage := spec.get("stage_reached"):
            values["stages_seen"] = tuple(
                each for each in STAGES[: STAGES.index(stage) + 1] if each != "pushed"
            )
        if verdict == "NOT_SWAPPED":
            values["not_swapped_reason"] = "never_fired"
    not_of_the_row = {"verdict", "hand", "agrees", *Episode.model_fields}
    return Row(**values | {name: spec[name] for name in spec.keys() - not_of_the_row})


def _write_episode(run, episode, row, hand):
    if hand is None:
        target = PLACES["juice_1" if row.verdict == "COMPLETED_B" else "milk_1"]
        corners = np.array([(-0.15, 0.0), (-0.13, -0.12), target, PLACES["basket_1"]])
        steps = np.arange(STEPS + 1)
        xy = [np.interp(steps, [0, 12, 30, STEPS], corners[:, axis]) for axis in (0, 1)]
        hand = np.stack([*xy, np.full(STEPS + 1, 0.2)], axis=1)
    places = np.array([(*place, 0.05) for place in PLACES.values()])
    arrays = {each.name: np.zeros(1) for each in fields(Trace)} | {
        "actions": np.zeros((len(hand) - 1, 7)),
        "eef": hand,
        "body_names": np.array(list(PLACES)),
        "body_pos": np.tile(places, (len(hand), 1, 1)),
        "gripper_qpos": np.tile([0.04, -0.04], (len(hand), 1)),
        "finger_contact": np.zeros((len(hand), len(places), 2), bool),
    }
    meta = Meta(
        **dict(episode), **{name: getattr(row, name) for name in RolloutOutcome.model_fields}
    )
    folder = run.episode_dir(row.episode_id)
    folder.mkdir(parents=True)
    for name, content in EpisodeRecord(meta, Trace(**arrays)).files().items():
        (folder / name).write_bytes(content)


def _write_audit(run, row, agrees):
    audit = Audit(
        episode_id=row.episode_id,
        subject=row_hash(row),
        agrees=agrees,
        disagreements=[] if agrees else ["The new goal never held."],
        replayed=True,
        drift=0.0,
    )
    path = run.audit_path(row.episode_id)
    path.parent.mkdir(exist_ok=True)
    path.write_text(audit.model_dump_json())


BUDGETS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520}


def benchmark_run(folder, arm, suite, outcomes, config=None, **options):
    """A plain benchmark. `outcomes` has, for each task, each trial's success or its verdict."""
    config = {"env": {"suite_steps": BUDGETS}} | (config or {})
    budget = config["env"].get("max_steps") or config["env"]["suite_steps"][suite]
    plain = {"B": None, "schedule": "none", "planned_step": None, "instruction_B": None}
    specs = [
        {
            "verdict": each if isinstance(each, str) else "SUCCESS" if each else "FAILURE",
            **{"suite": suite, "task": f"task_{task}", "trial": trial, "max_steps": budget},
            **plain,
        }
        for task, trials in enumerate(outcomes)
        for trial, each in enumerate(trials)
    ]
    contract = {"name": "libero", "hash": "abc", "values": {"max_steps": budget}}
    return make_run(folder, specs, arm, config, contract=contract, **options)
