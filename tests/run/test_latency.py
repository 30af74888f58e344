"""Late replies: which actions run, what an event does to a reply on its way, and the audit."""

import random
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
import pytest

import galahad
from galahad.analysis.results import load_results
from galahad.audit.delays import check_delays
from galahad.audit.episode import open_case
from galahad.config.compose import compose
from galahad.config.options import build
from galahad.config.settings import LatencyConfig
from galahad.errors import GalahadError, InputError
from galahad.experiment.plan import make_plan
from galahad.experiment.schedules import AtStep
from galahad.policies.base import Finish, Refutation
from galahad.records.audit import read_audit
from galahad.records.latency import Latency, LatencyMode
from galahad.records.run import Run, find_runs
from galahad.records.schema import PolicyTraits
from galahad.run.rollout import Rollout, RolloutParts
from galahad.scoring.score import score
from galahad.tasks.catalog import load_task
from tests.api.test_evaluate import FAKE, OPTIONS
from tests.audit.altering import change_outcome
from tests.command import DEMO_CELL, USER_OPTIONS, inline_run, tree_bytes
from tests.run.in_process import play_all
from tests.user_options.wanderer import Queued, Stateless, Wanderer

MODES = get_args(LatencyMode)
UNIT = 1e-3


class Numbered:
    """Each action says which query it answers, and which of that reply's it is."""

    real_time_chunking = True
    traits = PolicyTraits(libero_actions=True, stateless=True)

    def __init__(self, lengths=(12,), finishes=()):
        self.lengths, self.finishes, self.seen, self.events = lengths, finishes, {}, []

    def length(self, step):
        return self.lengths[step % len(self.lengths)]

    def reset(self, seed):
        pass

    def notify(self, event):
        self.events.append(event.step)

    def act(self, observation):
        step = observation.step
        self.seen[step] = observation.instruction, observation.delay, observation.actions_left
        if step in self.finishes:
            return Finish(True)
        numbers = range(self.length(step))
        return np.array([[UNIT, step * UNIT, n * UNIT, 0, 0, 0, n % 2 * 2 - 1] for n in numbers])

    def act_batch(self, observations):
        return [self.act(each) for each in observations]


def numbers(actions):
    """(query, number) for each action, and None for a rest."""
    return [tuple(round(each / UNIT) for each in a[1:3]) if a[:6].any() else None for a in actions]


def drawn(actions):
    """As docs/switching.md draws them, with a letter for each reply that ran."""
    ran = numbers(actions)
    letters = dict(zip(dict.fromkeys(each[0] for each in ran if each), "abcdefghij", strict=False))
    return " ".join(f"{letters[each[0]]}{each[1]}" if each else "." for each in ran)


class Expected(NamedTuple):
    ran: list
    queries: list
    heard: int | None


def by_the_table(policy, mode, delay, chunk_size, switch, flush, n_steps):
    """Worked out a reply at a time, where the rollout goes a step at a time."""
    ran, queries, asked = [None] * n_steps, [], 0
    while asked < n_steps:
        queries.append(asked)
        late, length = delay * (asked > 0), policy.length(asked)
        comes, first = asked + late, late * (mode in ("skip", "rtc"))
        following = comes + max(0, min(chunk_size, length) - first)
        is_cut = flush and asked < switch <= following
        following = switch if is_cut else following
        if not (is_cut and switch <= comes):
            last = following - comes if mode == "hold" else length
            own = [(asked, number) for number in range(first, last)]
            ran[comes:] = own + [None] * n_steps
        asked = following
    ran = ran[:n_steps]
    heard = next((step for step, each in enumerate(ran) if each and each[0] >= switch), None)
    return Expected(ran, queries, heard)


@pytest.fixture(scope="module")
def play():
    """Play the demo cell in the fake world, with these fields of its episode changed."""
    config = compose([*DEMO_CELL, "sim=fake", "env.settle_steps=1"], [USER_OPTIONS])
    [episode] = make_plan(config)
    world = build(config.sim, "sim").open(load_task(episode.suite, episode.task))

    def play(policy, mode, delay, chunk_size=4, verifier=None, **fields):
        parts = RolloutParts.of(config, policy.traits, verifier=verifier)
        contract = replace(parts.contract, chunk_size=chunk_size)
        latency = Latency(steps=delay, mode=mode) if delay else None
        fields = {"latency": latency, "max_steps": 16, "fresh_budget": False} | fields
        own = episode.model_copy(update=fields)
        schedules = tuple(AtStep(turn.planned_step) for turn in own.planned_turns)
        record = Rollout(replace(parts, contract=contract, schedules=schedules), own).run(
            policy, lambda: world
        )
        assert record.meta.status == "ok", record.meta.error
        assert not list(check_delays(record.meta, record.trace, chunk_size, verifier is not None))
        return record

    play.episode, play.config = episode, config
    return play


def random_case(generator):
    delay, chunk_size = generator.randint(0, 6), generator.randint(1, 7)
    lengths = [generator.randint(1, 14) for _ in range(5)]
    switch, flush = generator.randint(0, 32), generator.random() < 0.5
    return Numbered(lengths), generator.choice(MODES), delay, chunk_size, switch, flush


def test_the_actions_that_run_are_those_of_the_table(play):
    generator = random.Random(0)
    for _ in range(200):
        case = policy, mode, delay, chunk_size, switch, flush = random_case(generator)
        fields = {"planned_step": switch, "queue": "flush" if flush else "drain", "max_steps": 30}
        record = play(policy, mode, delay, chunk_size, **fields)
        actions, queries = record.trace.actions, record.trace.query_steps.tolist()
        expected = by_the_table(*case, n_steps=30)
        assert (numbers(actions), queries, record.meta.swap_step_effective) == expected, case
        rests = [step for step, each in enumerate(expected.ran) if each is None]
        assert all(actions[step, 6] == actions[step - 1, 6] for step in rests)
        for step, (sentence, told, left) in policy.seen.items():
            assert (sentence == record.meta.instruction_B) == (step >= switch)
            assert told == delay * (mode == "rtc" and step > 0)
            meanwhile = [each for each in expected.ran[step : step + told] if each]
            if mode == "rtc" and delay:
                assert numbers([] if left is None else left)[: len(meanwhile)] == meanwhile
                assert (left is None) == (not meanwhile)
            else:
                assert left is None


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "mode"), list(enumerate(MODES)))
def test_so_are_they_in_a_batch_with_shared_prefixes(seed, mode, tmp_path):
    generator = random.Random(seed)
    policy = Numbered([14, *(generator.randint(1, 14) for _ in range(4))])
    delay, chunk_size = generator.randint(1, 6), generator.randint(1, 7)
    keys = {"latency.mode": mode, "latency.steps": delay, "env.chunk_size": chunk_size}
    keys |= {"swap": "at_steps", "swap.steps": generator.sample(range(1, 25), 3)}
    keys |= {"executor.batch": 4, "policy_seed": "per_scene"}
    run = Run(galahad.Evaluator(FAKE | keys, tmp_path, **OPTIONS).run(policy).folder)
    assert len(run.rows()) == 6
    for row in run.rows():
        trace = run.trace(row.episode_id)
        found = numbers(trace.actions), trace.query_steps.tolist(), row.swap_step_effective
        case = policy, mode, delay, chunk_size, row.swap_step, True, trace.n_steps
        assert found == by_the_table(*case)


@pytest.mark.parametrize(
    ("mode", "ran"),
    [
        ("hold", "a0 a1 a2 a3 . . b0 b1 b2 b3 . . c0"),
        ("stale", "a0 a1 a2 a3 a4 a5 b0 b1 b2 b3 b4 b5 c0"),
        ("skip", "a0 a1 a2 a3 a4 a5 b2 b3 b4 b5 c2 c3 c4"),
    ],
)
def test_the_timeline_of_the_docs(play, mode, ran):
    assert drawn(play(Numbered(), mode, 2, planned_step=99, max_steps=13).trace.actions) == ran


def test_with_no_delay_every_mode_gives_the_same_bytes():
    def files(*overrides):
        keys = (*DEMO_CELL, "sim=fake", "policy=drifter", "env.max_steps=25", "counterfactual=true")
        return [each.record.files() for each in play_all(*keys, *overrides)]

    usual = files()
    assert all(files(f"latency.mode={mode}", "latency.ms=0") == usual for mode in MODES)
    assert not any(b"latency" in each["meta.json"] for each in usual)
    assert not any(b"query_delays" in each["traj.npz"] for each in usual)


@pytest.mark.parametrize(("ms", "steps"), [(1, 1), (50, 1), (100, 2), (120, 3), (150.0, 3)])
def test_milliseconds_are_rounded_up(ms, steps):
    assert LatencyConfig(ms=ms).planned == LatencyConfig(steps=steps).planned


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["latency.steps=2", "latency.ms=100"], "keep one"),
        (["latency.steps=-1"], "latency.steps"),
        (["latency.steps=1.5"], "latency.steps"),
        (["latency.ms=inf"], "latency.ms"),
        (["latency.mode=wait"], "stale"),
    ],
)
def test_a_bad_key_is_refused(overrides, cause):
    with pytest.raises(InputError, match=cause):
        compose(overrides)


# Events. The reply to step 4 is on its way until step 7.


@pytest.mark.parametrize(
    ("mode", "queue", "ran", "queries", "heard"),
    [
        ("hold", "flush", "a0 a1 a2 a3 . . . . b0 b1 b2 b3 . . . c0", [0, 4, 5, 12], 8),
        ("stale", "flush", "a0 a1 a2 a3 a4 a5 a6 a7 b0 b1 b2 b3 b4 b5 b6 c0", [0, 4, 5, 12], 8),
        ("hold", "drain", "a0 a1 a2 a3 . . . b0 b1 b2 b3 . . . c0 c1", [0, 4, 11], 14),
    ],
)
def test_a_switch_while_a_reply_is_on_its_way(play, mode, queue, ran, queries, heard):
    record = play(policy := Numbered(), mode, 3, planned_step=5, queue=queue)
    assert (drawn(record.trace.actions), record.trace.query_steps.tolist()) == (ran, queries)
    assert (record.meta.swap_step_effective, policy.events) == (heard, [5])


@pytest.mark.parametrize(
    ("policy", "mode", "switch"), [(Numbered(), "hold", 13), (Numbered([9] + [3] * 20), "skip", 5)]
)
def test_an_episode_in_which_no_reply_to_the_new_sentence_ran_is_no_test(
    play, policy, mode, switch
):
    record = play(policy, mode, 3, planned_step=switch)
    detector = build(play.config.detector, "detector")
    scores = score(record.meta, record.trace, detector, play.config.thresholds)
    assert policy.seen[switch][0] == record.meta.instruction_B
    assert (scores.verdict, scores.not_swapped_reason) == ("NOT_SWAPPED", "never_heard")


@pytest.mark.parametrize(("queue", "heard"), [("flush", [None, 9]), ("drain", [None, 14])])
def test_a_turn_is_not_heard_if_the_next_comes_before_its_reply(play, queue, heard):
    [first] = play.episode.model_copy(update={"planned_step": 4}).planned_turns
    fields = {"earlier_turns": (first,), "planned_step": 6, "queue": queue}
    record = play(Numbered(), "hold", 3, **fields)
    assert [time.heard for time in record.meta.turn_times] == heard


def test_a_finish_is_late_too_and_counts_as_a_reply(play):
    record = play(Numbered(finishes=[4]), "stale", 3, planned_step=4)
    assert drawn(record.trace.actions) == "a0 a1 a2 a3 a4 a5 a6"
    assert (record.meta.end_reason, record.meta.swap_step_effective) == ("policy_finished", 7)


@pytest.mark.parametrize("queue", ["flush", "drain"])
def test_a_finish_for_the_old_sentence_does_not_end_the_new_one(play, queue):
    record = play(Numbered(finishes=[4]), "hold", 3, planned_step=6, queue=queue)
    assert (record.meta.end_reason, record.meta.swap_step_effective) == ("max_steps", 9)


def test_a_finish_before_an_awaited_turn_stops_the_old_plan(play):
    record = play(Numbered(finishes=[4]), "stale", 3, planned_step=10, on_old_goal="continue")
    assert drawn(record.trace.actions) == "a0 a1 a2 a3 a4 a5 a6 . . . . . . b0 b1 b2"


class RefutesAt:
    def __init__(self, step):
        self.step = step

    def reset(self):
        pass

    def observe(self, view):
        return Refutation(view.step, "milk", np.zeros(3), 1.0) if view.step == self.step else None


@pytest.mark.parametrize(
    ("step", "ran", "heard"),
    [(5, "a0 a1 a2 a3 a4 . . . b0 b1 b2 b3", 8), (7, "a0 a1 a2 a3 a4 a5 a6 . . . b0 b1", 10)],
)
def test_a_refutation_drops_every_action_and_the_reply_on_its_way(play, step, ran, heard):
    record = play(Numbered(), "stale", 3, verifier=RefutesAt(step), planned_step=4, max_steps=12)
    assert (drawn(record.trace.actions), record.meta.swap_step_effective) == (ran, heard)


def test_with_absolute_control_each_rest_holds_the_pose_at_which_it_began(play):
    trace = play(Numbered(), "hold", 3, control="absolute", planned_step=5).trace
    for start, stop in ((4, 5), (5, 8), (12, 15)):
        assert (trace.actions[start:stop, :3] == trace.eef[start]).all()
    assert (trace.eef[4] != trace.eef[12]).any()


@pytest.mark.parametrize("seeded", ["policy.seeded=true", "policy.seeded=false"])
@pytest.mark.parametrize(("mode", "queue", "same"), [("stale", "flush", 12), ("hold", "drain", 26)])
def test_a_counterfactual_shares_the_reply_that_is_on_its_way(seeded, mode, queue, same):
    keys = (*DEMO_CELL, "sim=fake", "policy=drifter", "env.max_steps=30", "counterfactual=true")
    keys += (seeded, "policy.has_memory=false", "latency.steps=3", f"latency.mode={mode}")
    hold, *others = play_all(*keys, f"swap.queue={queue}")
    for each in others:
        assert np.array_equal(each.trace.actions[:same], hold.trace.actions[:same])
        assert not np.array_equal(each.trace.actions, hold.trace.actions) or queue == "drain"
        assert not list(check_delays(each.meta, each.trace, 10, has_verifier=False))
    assert others[-1].meta.swap_step_effective == (15 if queue == "flush" else 26)


@pytest.mark.slow
def test_shared_prefixes_skip_queries_for_the_same_bytes(tmp_path):
    keys = {"swap": "at_steps", "swap.steps": [11, 14, 21, 22, 23], "policy_seed": "per_scene"}
    keys |= {"latency.steps": 3, "latency.mode": "skip", "env.render_size": 32}
    shared, alone = Stateless(), Stateless()
    with galahad.Evaluator(FAKE | keys, tmp_path, **OPTIONS) as evaluator:
        runs = evaluator.run(shared), evaluator.run(alone, {"share_prefixes": False})
    assert tree_bytes(runs[0].folder) == tree_bytes(runs[1].folder)
    assert len(shared.asked) < len(alone.asked)


# Policies.


class OwnQueue(Numbered):
    traits = PolicyTraits(libero_actions=True)

    def reset(self, seed):
        self.queue = []

    def notify(self, event):
        self.queue = [] if event.flush else self.queue

    def queued_actions(self):
        return len(self.queue)

    def act(self, observation):
        self.queue = self.queue or list(super().act(observation)[:4])
        return self.queue.pop(0)


@pytest.mark.parametrize("queue", ["flush", "drain"])
@pytest.mark.parametrize("switch", [2, 5, 9])
def test_a_policy_with_its_own_queue_waits_only_for_an_inference(play, queue, switch):
    own, ours = (
        play(each, "hold", 3, planned_step=switch, queue=queue) for each in (OwnQueue(), Numbered())
    )
    assert np.array_equal(own.trace.actions, ours.trace.actions)
    assert own.meta.swap_step_effective == ours.meta.swap_step_effective is not None


class PlansAhead(OwnQueue):
    def act(self, observation):
        if len(self.queue) < 2:
            self.queue += list(Numbered.act(self, observation)[:4])
        return self.queue.pop(0)


class PlansAheadTogether:
    def __init__(self):
        self.slots = defaultdict(PlansAhead)

    def for_slot(self, slot):
        return self.slots[slot]

    def act_batch(self, observations):
        return [self.slots[each.slot].act(each) for each in observations]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "batch"), [(PlansAhead, 1), (PlansAheadTogether, 2)])
def test_a_queue_that_is_refilled_early_does_not_escape_the_delay(kind, batch, tmp_path):
    keys = FAKE | {"swap": "none", "latency.steps": 3, "executor.batch": batch}
    with pytest.raises(GalahadError, match="before its queue is empty"):
        galahad.Evaluator(keys, tmp_path, **OPTIONS).run(kind())
    [run] = find_runs(tmp_path)
    assert all(row.status == "error" for row in run.rows())


class Forgets(Queued):
    def reset(self, seed):
        self.queue = []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "mode", "cause"),
    [
        (Wanderer(), "rtc", "real_time_chunking = True"),
        ("obedient", "rtc", "Use latency.mode=skip"),
        (Numbered([3]), "skip", r"returns 3 action\(s\) .* skips the first 3"),
        (OwnQueue(), "stale", "Use latency.mode=hold"),
        (Forgets(), "hold", "def queued_actions"),
    ],
)
def test_what_cannot_work_is_refused_before_the_first_episode(policy, mode, cause, tmp_path):
    keys = FAKE | {"swap": "none", "latency.steps": 3, "latency.mode": mode}
    with pytest.raises(InputError, match=cause):
        galahad.Evaluator(keys, tmp_path, **OPTIONS).run(policy)
    assert not list(tmp_path.rglob("meta.json"))


@pytest.mark.parametrize("mode", ["hold", "stale", "skip"])
@pytest.mark.parametrize("policy", ["obedient", "skilled"])
def test_a_scripted_policy_keeps_its_place_in_its_routine(policy, mode):
    keys = (f"policy={policy}", "latency.steps=2", f"latency.mode={mode}")
    [played] = play_all(*DEMO_CELL, "sim=fake", *keys)
    assert (played.row.verdict, played.row.swap_step_effective) == ("COMPLETED_B", 14)


@pytest.mark.slow
def test_runs_with_other_delays_are_named_apart_and_paired(tmp_path):
    delays = ({}, {"latency.steps": 2}, {"latency.ms": 200})
    with galahad.Evaluator(FAKE, tmp_path, **OPTIONS) as evaluator:
        folders = [evaluator.run("obedient", each).folder for each in delays]
    groups = load_results(folders).groups
    assert [group.condition_name for group in groups] == [
        "switch at step 12",
        *(f"switch at step 12, replies {steps} steps late (hold)" for steps in (2, 4)),
    ]
    assert all(groups[0].differences(each).keys() == {"latency"} for each in groups[1:])
    assert len({tuple(entry.plan.cell for entry in group.entries) for group in groups}) == 1


# The audit.


@pytest.mark.parametrize("mode", MODES)
def test_the_audit_refutes_any_other_heard_step_or_delay(play, mode):
    record = play(Numbered(), mode, 3, planned_step=5, max_steps=24)
    meta, trace = record.meta, record.trace

    def faults(trace=trace, **fields):
        return list(check_delays(meta.model_copy(update=fields), trace, 4, has_verifier=False))

    assert [each for each in (None, *range(25)) if not faults(swap_step_effective=each)] == [8]
    assert faults(latency=None) and faults(latency=Latency(steps=2, mode=mode))
    others = {"hold": "skip", "stale": "hold", "skip": "hold", "rtc": "hold"}
    assert faults(latency=Latency(steps=3, mode=others[mode]))
    prompt = play(Numbered(), mode, 0, planned_step=5, max_steps=24).trace
    claimed = 3 * np.sign(prompt.query_steps)
    assert faults(prompt)
    if mode in ("hold", "stale"):  # The other modes ask at the same steps as without a delay.
        assert faults(replace(prompt, query_delays=claimed))


@pytest.mark.simulator
@pytest.mark.slow
def test_a_real_run_passes_its_audit_and_a_forged_one_fails(tmp_path):
    keys = ("latency.steps=3", "latency.mode=stale", "env.max_steps=17", "env.settle_steps=2")
    inline_run(tmp_path, *DEMO_CELL, *keys, "audit=all")
    [row] = Run(tmp_path).rows()
    assert read_audit(Run(tmp_path), row).agrees
    turns = [row.turns[0].model_dump(mode="json") | {"heard": 12}]
    change_outcome(tmp_path, swap_step_effective=12, turns=turns)
    planned, rules = Run(tmp_path).manifest.plan[0], None
    case = open_case(Run(tmp_path), Run(tmp_path).rows()[0], rules, planned, [])
    assert "the first reply to it ran at 15" in str(case.faults)
