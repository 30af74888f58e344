"""Time vla-eval's own sharded, batched run beside ours, with the same stand-in for a model.

Both read two cameras, and both use every core. Run it with a Python that has torch, which
vla-eval's benchmark imports.
"""

import argparse
import asyncio
import multiprocessing
import site
import tempfile
import time

from galahad.bench import stand_in
from galahad.bench.throughput import BATCH, StandInRuns
from galahad.tasks.installation import import_libero_envs


def serve(packages: str, ports: multiprocessing.SimpleQueue) -> None:
    site.addsitedir(packages)  # After our own, whose OmegaConf it must not replace.
    import anyio
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.model_servers.serve import serve_async

    class Model(PredictModelServer):
        def get_observation_params(self):
            return {"send_wrist_image": True, "send_state": True}

        def predict_batch(self, observations, contexts):
            stand_in.think(len(observations))
            return [{"actions": stand_in.sweep(each.step)} for each in contexts]

    async def listen() -> None:
        model = Model(chunk_size=stand_in.CHUNK_SIZE, max_batch_size=BATCH)
        async with anyio.create_task_group() as tasks:
            ports.put(await tasks.start(serve_async, model, "127.0.0.1", 0))

    anyio.run(listen)


def play_shard(packages: str, config: dict, shard: int, shards: int) -> list[int]:
    """The steps of each of its episodes."""
    site.addsitedir(packages)
    import_libero_envs()
    from vla_eval.orchestrator import Orchestrator

    (result,) = asyncio.run(Orchestrator(config, shard, shards, eval_id="bench").run())
    return [episode["steps"] for task in result["tasks"] for episode in task["episodes"]]


def their_seconds(packages: str, runs: StandInRuns, shards: int) -> float:
    processes, started = multiprocessing.get_context("spawn"), time.perf_counter()
    ports = processes.SimpleQueue()
    server = processes.Process(target=serve, args=(packages, ports), daemon=True)
    server.start()
    benchmark = {
        "benchmark": "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark",
        "params": {"suite": runs.suite, "seed": 7},
        "max_tasks": len(runs.tasks),
        "episodes_per_task": runs.episodes // len(runs.tasks),
        "max_steps": runs.steps,
    }
    with tempfile.TemporaryDirectory() as out, processes.Pool(shards) as pool:
        url = f"ws://127.0.0.1:{ports.get()}"
        config = {"server": {"url": url}, "output_dir": out, "benchmarks": [benchmark]}
        played = pool.starmap(play_shard, [(packages, config, n, shards) for n in range(shards)])
    server.terminate()
    steps = [count for shard in played for count in shard]
    if steps != [runs.steps] * runs.episodes:
        raise SystemExit(f"vla-eval played other episodes than ours, of these lengths: {steps}")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", help="the site-packages folder that holds vla-eval")
    parser.add_argument("--shards", type=int, default=4, help="each takes about 2.7 GB")
    parser.add_argument("--episodes", type=int, default=48)
    parser.add_argument("--steps", type=int, default=170)
    args = parser.parse_args()
    runs = StandInRuns("libero_object", args.episodes, args.steps)
    theirs = their_seconds(args.packages, runs, args.shards)
    print(f"vla-eval, {args.shards} shards: {theirs:.0f} s", flush=True)
    # With twice as many in flight, the model answers one half while the other steps and draws.
    for in_flight in (BATCH, 2 * BATCH):
        ours = runs.play(in_flight, pixels=True, more=[f"executor.min_batch={BATCH}"])
        print(
            f"galahad, batch={in_flight} min_batch={BATCH}: {ours.seconds:.0f} s. {ours.time_spent}"
        )
        print(f"Mean batch while episodes remain: {ours.mean_batch(runs.episodes):.1f}")
        print(f"ratio {theirs / ours.seconds:.1f}x", flush=True)


if __name__ == "__main__":
    main()
