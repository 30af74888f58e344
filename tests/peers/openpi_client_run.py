"""Ask a server with openpi's own client and resize. Usage: PORT INPUTS.npz OUTPUT.npz"""

import sys

import numpy as np
from openpi_client.image_tools import resize_with_pad
from openpi_client.websocket_client_policy import WebsocketClientPolicy

port, inputs, output = sys.argv[1:]
given = np.load(inputs)
client = WebsocketClientPolicy("127.0.0.1", int(port), api_key="peer-key")
request = {
    "observation/image": resize_with_pad(given["agentview"][::-1, ::-1], 224, 224),
    "observation/wrist_image": resize_with_pad(given["wrist"][::-1, ::-1], 224, 224),
    "observation/state": given["state"],
}
actions = [
    client.infer(request | {"prompt": each})["actions"] for each in given["prompts"].tolist()
]
error = ""
try:
    client.infer({})
except RuntimeError as raised:
    error = str(raised)
policy = client.get_server_metadata()["galahad"]["policy"]
np.savez(output, actions=actions, image=request["observation/image"], error=error, policy=policy)
