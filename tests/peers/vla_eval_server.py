"""A scripted model in vla-eval's own server, on loopback. It prints its port."""

import anyio
import numpy as np
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve_async
from vla_eval.specs import GRIPPER_CLOSE_POS, POSITION_DELTA, ROTATION_AA


class Model(PredictModelServer):
    def get_observation_params(self):
        return {"send_wrist_image": True, "send_state": True}

    def get_action_spec(self):
        return {"position": POSITION_DELTA, "rotation": ROTATION_AA, "gripper": GRIPPER_CLOSE_POS}

    async def on_episode_start(self, config, ctx):
        if config["task"]["name"] == "fail to start":
            raise ValueError("no such task")
        await super().on_episode_start(config, ctx)

    def predict(self, obs, ctx):
        actions = np.zeros((10, 7))
        actions[:, 0] = len(obs["task_description"]) / 1024
        actions[:, 1] = obs["images"]["agentview"][:4, :4].mean() / 1024
        actions[:, 2] = obs["images"]["wrist"][:4, :4].mean() / 1024
        actions[:, 3] = obs["states"][3] / 64
        actions[:, 4] = np.arange(10) / 1024
        actions[:, 6] = -1
        return {"actions": actions}


async def main():
    async with anyio.create_task_group() as tasks:
        print(await tasks.start(serve_async, Model(chunk_size=10), "127.0.0.1", 0), flush=True)


anyio.run(main)
