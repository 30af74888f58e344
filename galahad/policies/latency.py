"""Refuse, before the first episode, a policy that can't be run in the mode of latency asked for."""

from collections.abc import Iterable

from galahad.errors import InputError
from galahad.policies.adapting import as_choice
from galahad.policies.base import AdaptsToLatency, ChunksInRealTime, Finish, Policy, QueuesActions
from galahad.policies.checks import Choice, Sample, play_samples
from galahad.policies.process_state import seed_generators
from galahad.records.latency import Latency
from galahad.sim.observation import Observation


def tell_latency(policy: Policy, latency: Latency | None, name: str) -> None:
    """Call it before the policy is prepared. `name` is that of its option."""
    can_chunk = isinstance(policy, ChunksInRealTime) and policy.real_time_chunking
    if latency and latency.mode == "rtc" and not can_chunk:
        raise InputError(
            f"policy={name} doesn't do real-time chunking, so latency.mode=rtc would only be skip "
            "under another name. Use latency.mode=skip. For a policy of your own that runs in "
            "this process, read observation.delay and observation.actions_left, and add this to "
            "its class:\n    real_time_chunking = True"
        )
    if isinstance(policy, AdaptsToLatency):
        policy.use_latency(latency)


def own_queue_advice(latency: Latency) -> str:
    return (
        f"The policy keeps its actions in a queue of its own, where latency.mode={latency.mode} "
        "can neither run them on nor skip them. Use latency.mode=hold, or have it return its "
        "whole chunk."
    )


def check_replies(policy: Policy, latency: Latency, samples: Iterable[Sample]) -> None:
    """The policy is judged by the first of `samples` that it answers with actions."""

    def ask(observations: list[Observation]) -> list[Choice]:
        seed_generators(observations[0].seed)
        choice = as_choice(policy.act(observations[0]))
        if isinstance(policy, QueuesActions) and policy.queued_actions():
            raise InputError(own_queue_advice(latency))
        return [choice]

    for sample in samples if latency.mode != "hold" else ():
        try:
            [[choice]] = play_samples([policy], [sample], ask, queries=1)
        except InputError:
            raise
        except Exception:  # The episode will meet the same error, and record it.
            continue
        if isinstance(choice, Finish):
            continue
        if len(choice) <= latency.skipped:
            raise InputError(
                f"The policy returns {len(choice)} action(s) a query, and "
                f"latency.mode={latency.mode} skips the first {latency.skipped}, so none would "
                "ever run. Have it return its whole chunk, shorten the delay, or use "
                "latency.mode=hold."
            )
        return
