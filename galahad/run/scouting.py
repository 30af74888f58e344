"""Ask a stateless policy for a prefix's answers once, ahead of its episodes, and check them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

from galahad.errors import FatalError
from galahad.policies.base import Finish
from galahad.records.episode import EpisodeRecord
from galahad.records.schema import Episode
from galahad.run.calls import Answer, Asking, Choice, Query, same_choice
from galahad.run.prefix import Prefix, Savings
from galahad.run.rollout import Rollout, RolloutParts
from galahad.sim.observation import LiveObservation
from galahad.sim.world import World


@dataclass
class Scouted:
    savings: Savings
    """Negative: what it took."""
    doubt: str | None = None
    """What the policy did that a stateless one doesn't."""
    fatal: FatalError | None = None


def scout(
    new_parts: Callable[[], RolloutParts],
    episode: Episode,
    prefix: Prefix,
    slot: int,
    open_world: Callable[[], World],
) -> Asking[Scouted]:
    """Fill `prefix` as far as the episode's first switch, with answers only if they pass.

    The check is what each branch will do: after a reset, its first query under the new sentence,
    without those before it. A model that keeps its first sentence fails only that one.
    """
    first = _Scout(new_parts(), episode, prefix, slot)
    record = yield from first.play(open_world)
    scouted = Scouted(first.cost, first.doubt(record), first.fatal)
    if scouted.doubt or record.meta.status == "error" or len(first.asked) < 2:
        return scouted
    last = max(first.asked)
    earlier = {step: answer for step, answer in first.asked.items() if step != last}
    again = _Checker(new_parts(), episode, replace(prefix, answers=earlier), slot)
    record = yield from again.play(open_world)
    scouted = Scouted(first.cost + again.cost, again.doubt(record), again.fatal)
    if scouted.doubt or record.meta.status == "error":
        return scouted
    wanted = first.asked[last].choice
    if last not in again.asked or not same_choice(again.asked[last].choice, wanted):
        scouted.doubt = f"answered step {last} differently without the queries before it"
    elif not same_choice(again.repeats[-1].choice, wanted):
        scouted.doubt = f"answered step {last} differently after another episode's first query"
    else:
        prefix.answers = first.before_the_switch
    return scouted


class _Scout(Rollout):
    """It ends after one query past the first switch, and its record is not kept."""

    def __init__(self, parts: RolloutParts, episode: Episode, prefix: Prefix, slot: int) -> None:
        # This one episode's goal must not end the prefix.
        episode = episode.model_copy(update={"on_new_goal": "continue"})
        super().__init__(parts, episode, None, slot, prefix)
        self.asked: dict[int, Answer] = {}
        self.before_the_switch: dict[int, Answer] = {}

    @property
    def cost(self) -> Savings:
        return Savings(-len(self.asked), -self._branch.simulated if self._branch else 0)

    def doubt(self, record: EpisodeRecord) -> str | None:
        if self._declares_beliefs or record.meta.reported or record.attachments:
            return "has beliefs or an end_episode report, which may rest on earlier queries"
        if not all(answer.fresh for answer in self.asked.values()):
            return "keeps a queue of actions"
        return None

    def _announce_turn(self) -> Asking[None]:
        """The policy gets no `notify`, at which it might forget what the check looks for."""
        for _unsent in super()._announce_turn():
            pass
        yield from ()

    def _next_choice(self) -> Asking[Choice]:
        choice = yield from super()._next_choice()
        return Finish(None) if len(self.asked) > len(self.before_the_switch) else choice

    def query(self, observation: LiveObservation) -> Asking[Answer]:
        answer = yield from super().query(observation)
        self.asked[observation.step] = kept = copy.deepcopy(answer)
        if not self._turns.fired:
            self.before_the_switch[observation.step] = kept
        return answer


class _Checker(_Scout):
    """It also asks as if another episode began, and then repeats its own query.

    A reset doesn't clear a policy that starts afresh at step 0, and a branch skips that step.
    """

    def __init__(self, parts: RolloutParts, episode: Episode, prefix: Prefix, slot: int) -> None:
        super().__init__(parts, episode, prefix, slot)
        self.repeats: list[Answer] = []

    @property
    def cost(self) -> Savings:
        return super().cost + Savings(queries=-len(self.repeats))

    def query(self, observation: LiveObservation) -> Asking[Answer]:
        answer = copy.deepcopy((yield from super().query(observation)))
        for step, seed in ((0, observation.seed ^ 1), (observation.step, observation.seed)):
            shown = replace(observation, step=step, seed=seed)
            try:
                self.repeats.append(copy.deepcopy((yield Query(shown))))
            finally:
                shown.expire()
        return answer
