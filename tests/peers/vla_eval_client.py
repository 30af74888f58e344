"""Ask a server with vla-eval's own client and state. Usage: PORT INPUTS.npz OUTPUT.npy"""

import sys

import anyio
import numpy as np
from vla_eval.connection import Connection
from vla_eval.rotation import quat_to_axisangle


async def main(port, inputs, output):
    given = np.load(inputs)
    state = np.concatenate([np.zeros(3), quat_to_axisangle(given["quat"]), np.zeros(2)])
    images = {camera: given[camera] for camera in ("agentview", "wrist")}
    actions = []
    async with Connection(f"ws://127.0.0.1:{port}") as connection:
        await connection.start_episode({"task": {"name": "a task"}})
        for prompt in given["prompts"].tolist():
            observation = {"images": images, "states": state, "task_description": prompt}
            actions.append((await connection.act(observation))["actions"])
    np.save(output, actions)


anyio.run(main, *sys.argv[1:])
