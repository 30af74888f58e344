"""Ask a stateless policy for a prefix's answers once, ahead of its episodes, and check them."""

import copy
from collections.abc import Callable
from dataclasses import replace

from galahad.policies.base import Finish
from galahad.records.schema import Episode
from galahad.run.calls import Answer, Asking, Choice, Query, same_choice
from galahad.run.groups import GroupJob, GroupResult, NewParts, cause_of
from galahad.run.prefix import Prefix, Savings
from galahad.run.rollout import Rollout, RolloutParts
from galahad.sim.observation import LiveObservation
from galahad.sim.world import World


def prefill(
    job: GroupJob, new_parts: NewParts, open_world: Callable[[], World]
) -> Asking[GroupResult]:
    """Fill the job's prefix as far as its episode's first switch, with answers only if they pass.

    The check is what each episode will do: after a reset, its first query under the new sentence,
    without those before it. A model that keeps its first sentence fails only that one.
    The result's savings are negative, since they are the queries and steps that this took.
    """
    (episode,), prefix = job.episodes, job.prefix
    assert prefix is not None
    first = _UntilSwitch(new_parts(episode), episode, prefix)
    result = yield from first.result(open_world)
    if not first.is_sound or len(first.asked) < 2:
        return replace(result, prefix=prefix)

    last = max(first.asked)
    earlier = {step: answer for step, answer in first.asked.items() if step != last}
    again = _UntilSwitch(
        new_parts(episode), episode, replace(prefix, answers=earlier), repeats=True
    )
    checked = yield from again.result(open_world)
    result = replace(checked, prefix=prefix, savings=result.savings + checked.savings)
    if not again.is_sound:
        return result

    wanted = first.asked[last].choice
    if last not in again.asked or not same_choice(again.asked[last].choice, wanted):
        when = "without the queries before it"
    elif not same_choice(again.repeated[-1].choice, wanted):
        when = "after another episode's first query"
    else:
        prefix.answers = first.before_the_switch
        return result
    return replace(result, sign_of_state=f"answered step {last} differently {when}")


class _UntilSwitch(Rollout):
    """A rollout that keeps the policy's answers, and ends one query after the first switch.

    With `repeats`, each query is followed by one that looks like another episode's first, and is
    then asked again. That finds a policy which starts afresh at step 0 and not at a reset.
    """

    def __init__(
        self, parts: RolloutParts, episode: Episode, prefix: Prefix, repeats: bool = False
    ) -> None:
        # This one episode's goal must not end the prefix.
        episode = episode.model_copy(update={"on_new_goal": "continue"})
        super().__init__(parts, episode, prefix=prefix)
        self._repeats = repeats
        self.asked: dict[int, Answer] = {}
        self.before_the_switch: dict[int, Answer] = {}
        self.repeated: list[Answer] = []
        self.is_sound = False
        """Whether it has ended with no error and no sign of state."""

    def result(self, open_world: Callable[[], World]) -> Asking[GroupResult]:
        record = yield from self.play(open_world)
        sign = None
        if self._declares_beliefs or record.meta.reported or record.attachments:
            sign = "has beliefs or an end_episode report, which may rest on earlier queries"
        elif not all(answer.fresh for answer in self.asked.values()):
            sign = "keeps a queue of actions"
        self.is_sound = sign is None and record.meta.status != "error"
        steps = self._prefix_world.simulated if self._prefix_world else 0
        cost = Savings(-len(self.asked) - len(self.repeated), -steps)
        return GroupResult([], cause_of(self.fatal), savings=cost, sign_of_state=sign)

    def query(self, observation: LiveObservation) -> Asking[Answer]:
        answer = yield from super().query(observation)
        self.asked[observation.step] = copy.deepcopy(answer)
        if not self._turns.fired:
            self.before_the_switch[observation.step] = self.asked[observation.step]
        if self._repeats:
            yield from self._repeat(replace(observation, step=0, seed=observation.seed ^ 1))
            yield from self._repeat(replace(observation))
        return answer

    def _repeat(self, observation: LiveObservation) -> Asking[None]:
        try:
            self.repeated.append((yield Query(observation)))
        finally:
            observation.expire()

    def _announce_turn(self) -> Asking[None]:
        """The policy gets no `notify`, at which it might forget what the check looks for."""
        for _unsent in super()._announce_turn():
            pass
        yield from ()

    def _next_choice(self) -> Asking[Choice]:
        choice = yield from super()._next_choice()
        return Finish(None) if len(self.asked) > len(self.before_the_switch) else choice
