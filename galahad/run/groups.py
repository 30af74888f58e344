"""A worker's unit of work: one episode, or the arms of a counterfactual, played in order."""

from collections.abc import Callable
from dataclasses import dataclass, field

from galahad.config.credentials import redact
from galahad.errors import FatalError, Postponed
from galahad.records.episode import EpisodeRecord, error_record
from galahad.records.schema import Episode, Setup
from galahad.run.action_queue import PolicyReply
from galahad.run.calls import Asking
from galahad.run.prefix import Prefix, Savings
from galahad.run.rollout import Rollout, RolloutParts
from galahad.sim.stopwatch import Part
from galahad.sim.world import World

type Group = list[Episode]
type NewParts = Callable[[Episode], RolloutParts]


@dataclass(frozen=True)
class GroupJob:
    episodes: Group
    setup: Setup
    """What the run's manifest says. A worker that differs from it refuses the job."""
    prefix: Prefix | None = None
    prefill: bool = False
    """If true, the job is to fill `prefix` with the policy's answers, and gives no record."""


@dataclass(frozen=True)
class GroupResult:
    records: list[EpisodeRecord]
    fatal: str | None = None
    """Why the run should stop here."""
    postponed: bool = False
    """The records count as attempts and get no rows, so that a resume plays them again."""
    seconds: dict[Part, float] = field(default_factory=dict)
    """What its worker has spent since its last result."""
    query_times: dict[str, list[tuple[float, int]]] = field(default_factory=dict)
    """By episode id, as `Rollout.query_times`."""
    savings: Savings = field(default_factory=Savings)
    prefix: Prefix | None = None
    """The job's prefix, if it has grown."""
    sign_of_state: str | None = None
    """What the policy did in a prefill that a stateless one doesn't."""


def play_group(
    job: GroupJob, new_parts: NewParts, open_world: Callable[[], World]
) -> Asking[GroupResult]:
    """Play each episode with parts of its own. The first is the parent of those that have one."""
    records: list[EpisodeRecord] = []
    times: dict[str, list[tuple[float, int]]] = {}
    prefix, fatal, savings = job.prefix, None, Savings()
    known_steps = len(prefix.actions) if prefix else 0
    replies: dict[int, PolicyReply] = {}
    for episode in job.episodes:
        parts = new_parts(episode)
        parent = records[0] if episode.parent_id else None
        if parent is not None and parent.meta.status == "error":
            cause = f"Its hold episode ended in an error: {parent.meta.error}"
            records.append(error_record(episode, parts.traits, cause))
            continue
        rollout = Rollout(parts, episode, replies if parent else None, prefix)
        replies = replies if parent else rollout.replies_by_step
        records.append((yield from rollout.play(open_world)))
        times[episode.episode_id] = rollout.query_times
        if isinstance(rollout.fatal, Postponed):
            return GroupResult(records, cause_of(rollout.fatal), postponed=True)
        fatal, savings = fatal or rollout.fatal, savings + rollout.savings
    grown = prefix if prefix and len(prefix.actions) > known_steps else None
    return GroupResult(records, cause_of(fatal), query_times=times, savings=savings, prefix=grown)


def cause_of(fatal: FatalError | None) -> str | None:
    return redact(str(fatal)) if fatal else None
