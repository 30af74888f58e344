"""Time vla-eval's own LIBERO loop beside ours, on the same actions and the same core.

Run it with a Python that has torch, which vla-eval's benchmark imports. Its episode runner gets
the actions from an object in this process, so it pays for no server and no network.
"""

import argparse
import asyncio
import site

import numpy as np

from galahad.bench.comparison import spread, workers_on_one_core, workload
from galahad.bench.loops import CLOCKS, OurLoop
from galahad.experiment.plan import make_plan
from galahad.records.schema import Episode
from galahad.tasks.installation import import_libero_envs

OPEN_GRIPPER = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0)
"""vla-eval settles with this action."""


class GivenActions:
    """Stands where vla-eval's connection to a model server would."""

    def __init__(self, actions: np.ndarray) -> None:
        self._actions = iter(actions)

    async def act(self, observation: object) -> dict[str, np.ndarray]:
        return {"actions": next(self._actions)}

    async def start_episode(self, payload: object) -> None:
        pass

    end_episode = start_episode


class VlaEvalLoop:
    def __init__(self, first: Episode, clock: str) -> None:
        import_libero_envs()
        from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark
        from vla_eval.runners.sync_runner import SyncEpisodeRunner

        self._benchmark = LIBEROBenchmark(first.suite, send_wrist_image=True, send_state=True)
        self._runner, self._clock = SyncEpisodeRunner(), CLOCKS[clock]
        tasks = self._benchmark.get_tasks()
        self._task = next(task for task in tasks if task["task_obj"].name == first.task)
        self.play(first, np.array([OPEN_GRIPPER]))  # Builds its env.

    def play(self, episode: Episode, actions: np.ndarray) -> tuple[float, int, np.ndarray]:
        """Seconds, steps and the final state. vla-eval stops at the first success."""
        np.random.seed(episode.env_seed)  # noqa: NPY002 (LIBERO draws from the global generator.)
        task, started = self._task | {"episode_idx": episode.trial}, self._clock()
        playing = self._runner.run_episode(
            self._benchmark, task, GivenActions(actions), max_steps=len(actions)
        )
        steps = asyncio.run(playing)["steps"]
        return self._clock() - started, steps, self._benchmark._env.get_sim_state()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", help="the site-packages folder that holds vla-eval")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=170, help="at most")
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    args = parser.parse_args()
    site.addsitedir(args.packages)  # After our own, whose OmegaConf it must not replace.

    native = "env.collisions=native"  # As vla-eval has them under our MuJoCo.
    config = workload("libero_object", "milk", args.rounds + 1, args.steps, native)
    warm_up, *episodes = (
        each.model_copy(update={"settle_action": OPEN_GRIPPER}) for each in make_plan(config)
    )
    ratios = []
    with workers_on_one_core() as start:
        ours, chooser = (start(OurLoop, config, args.clock) for _ in range(2))
        ours.call("play", warm_up, np.array([OPEN_GRIPPER]), True)
        theirs = VlaEvalLoop(warm_up, args.clock)
        for episode in episodes:
            actions = chooser.call("choose_actions", episode)
            actions[:, 6] = np.where(actions[:, 6] < 0, -1, 1)  # As vla-eval sends them.
            seconds, steps, state = theirs.play(episode, actions)
            played = ours.call("play", episode, actions[:steps], True)
            difference = np.abs(state - played.arrays["final_state"]).max()
            ratios.append(seconds / played.seconds)
            print(
                f"trial {episode.trial}, {steps} steps: vla-eval {seconds:.2f} s, "
                f"ours {played.seconds:.2f} s; the final states differ by {difference:g}"
            )
    print(f"ratio {spread(ratios, 'x')}")


if __name__ == "__main__":
    main()
