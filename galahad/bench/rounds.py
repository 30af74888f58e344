"""Play each episode in every loop before the next, so that a change in load meets them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from galahad.bench.our_loop import AuditLoop, OurLoop
from galahad.bench.played import Played, largest_differences
from galahad.bench.startup import seconds_to_first_step
from galahad.bench.stock_loop import StockLoop
from galahad.bench.workload import CHUNK_SIZE, workload
from galahad.config.options import build
from galahad.experiment.plan import make_plan
from galahad.workers.base import Worker


@dataclass(frozen=True)
class Round:
    """One episode's costs. The `Played` have been compared, and no longer hold their arrays."""

    stock: Played
    stock_blind: Played
    ours: Played
    ours_blind: Played
    ours_every_frame: Played
    audit_seconds: float
    startup_seconds: float
    differences: list[dict[str, float]]


def play_rounds(
    start: Callable[..., Worker], suite: str, task: str, rounds: int, steps: int, clock: str
) -> Iterator[Round]:
    """Each round has a trial of its own, so none finds its scene already settled."""
    config = workload(suite, task, rounds + 1, steps)
    warm_up, *episodes = make_plan(config)
    contract = build(config.env, "env")
    stock, stock_blind = (start(StockLoop, warm_up, contract, on, clock) for on in (True, False))
    ours, ours_blind = (start(OurLoop, config, clock) for _ in range(2))
    every_frame = start(OurLoop, workload(suite, task, 1, steps, "env.chunk_size=1"), clock)
    audit = start(AuditLoop, clock)

    first_action = ours.call("choose_actions", warm_up)[:1]
    for worker, pixels in ((ours, True), (ours_blind, False), (every_frame, True)):
        worker.call("play", warm_up, first_action, pixels)
    audit.call("seconds", warm_up, first_action)

    chooser = start(OurLoop, config, clock)
    for episode in episodes:
        actions = chooser.call("choose_actions", episode)
        played = {
            "ours_blind": ours_blind.call("play", episode, actions, False),
            "stock_blind": stock_blind.call("play", episode, actions),
            "ours": ours.call("play", episode, actions, True),
            "stock": stock.call("play", episode, actions),
            "ours_every_frame": every_frame.call("play", episode, actions, True),
        }
        chunks = {"ours": CHUNK_SIZE, "ours_blind": CHUNK_SIZE, "ours_every_frame": 1}
        yield Round(
            **{name: replace(each, arrays={}) for name, each in played.items()},
            audit_seconds=audit.call("seconds", episode, actions),
            startup_seconds=seconds_to_first_step(episode),
            differences=[
                largest_differences(played[name], played["stock"], chunk)
                for name, chunk in chunks.items()
            ],
        )
