"""A policy server for galahad. Load your model at the top of this file, and fill in `act`.

It needs Python 3.8 or later, and not galahad:

    pip install numpy msgpack "websockets>=13"
    python THIS_FILE --port 8000

Then, in galahad's environment, with LIBERO's usual contract or the one that your model needs:

    galahad policy=openpi policy.port=8000 env=libero
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import hashlib
import hmac
import ipaddress
import os
import random
import socket
import sys
import traceback
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

# Load your model here, once. Call eval() on a torch model.


def act(observation: ServedObservation) -> np.ndarray:
    """The next actions, (n, 7): position (3), axis-angle (3), gripper. Keep no queue of them."""
    raise NotImplementedError("Fill in act() in the server's file.")


REPRODUCIBLE = True
"""Set it to False if `act` draws noise that `observation.seed` doesn't fix. Python's, NumPy's and
PyTorch's global generators are seeded before each call; anything else, such as JAX, is yours."""


@dataclass
class ServedObservation:
    agentview: np.ndarray | None
    """(H, W, 3) uint8, already flipped and resized by the env contract. None if it isn't sent."""
    wrist: np.ndarray | None
    state: np.ndarray
    """By default (8,): position (3), axis-angle (3), fingers (2)."""
    instruction: str
    """It may change during an episode, so read it at every call."""
    step: int
    chunk_size: int
    """How many of the actions will run before the next call."""
    seed: int
    """The same all through an episode."""
    events: list[dict[str, Any]]
    """Since the last call. A swap is {"kind": "Swap", "step", "instruction", "flush"}."""
    memory: dict[str, Any]
    """Empty as an episode starts. Keep its state here only, since episodes may take turns."""


# Nothing below needs a change.

MAX_REQUEST_BYTES = 32 * 2**20


class _Episode:
    """Each has a connection of its own, whose first request is `reset`."""

    def __init__(self) -> None:
        self.seed = 0
        self.events: list[dict[str, Any]] = []
        self.memory: dict[str, Any] = {}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "galahad" not in request:
            raise ValueError("This server answers only galahad's policy=openpi.")
        call, reply = request["galahad"], {"galahad": {"queued": 0, "fields": {}}}
        if call["command"] == "reset":
            self.seed = call["seed"]
        elif call["command"] == "notify":
            self.events.append({"kind": call["kind"], **call["event"]})
        elif call["command"] == "act":
            return {**reply, "actions": self.actions(request, call["counts"])}
        elif call["command"] != "end":
            raise ValueError(f"Unknown command: {call['command']}")
        return reply

    def actions(self, request: dict[str, Any], counts: dict[str, int]) -> list[Any]:
        observation = ServedObservation(
            agentview=request.get("observation/image"),
            wrist=request.get("observation/wrist_image"),
            state=request["observation/state"],
            instruction=request["prompt"],
            step=counts["step"],
            chunk_size=counts["chunk_size"],
            seed=self.seed,
            events=self.events,
            memory=self.memory,
        )
        self.events = []
        seed_generators(self.seed, observation.step)
        return list(np.asarray(act(observation), np.float64).tolist())


def seed_generators(episode_seed: int, step: int) -> None:
    """For each call, so that other episodes' calls in between change nothing."""
    seed = int(np.random.SeedSequence([episode_seed, step]).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def greeting() -> dict[str, Any]:
    """It goes into the run's record. The hash keeps a run from resuming with a changed file."""
    file_hash = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
    return {
        "version": 1,
        "policy": Path(__file__).stem,
        "contract": None,
        "traits": {"reproducible": REPRODUCIBLE},
        "serving": {"file_sha256": file_hash},
        "log": [],
        "caveats": [],
    }


def decode(fields: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in fields:
        return fields
    return np.frombuffer(fields[b"data"], fields[b"dtype"]).reshape(fields[b"shape"]).copy()


def admit(connection: ServerConnection, request: Any) -> Any:
    key = os.environ.get("OPENPI_API_KEY", "").strip()
    given = "".join(request.headers.get_all("Authorization")).encode(errors="replace")
    if key and not hmac.compare_digest(given, f"Api-Key {key}".encode()):
        return connection.respond(HTTPStatus.UNAUTHORIZED, "The API key is missing or wrong.\n")
    return None


async def listen(host: str, port: int) -> None:
    """`act` runs on the main thread, one call at a time."""
    hello = msgpack.packb({"galahad": greeting()})

    async def converse(connection: ServerConnection) -> None:
        episode = _Episode()
        with contextlib.suppress(ConnectionClosed):
            await connection.send(hello)
            async for frame in connection:
                try:
                    reply = episode.answer(msgpack.unpackb(frame, object_hook=decode))
                except Exception:  # It becomes that episode's error, and the server goes on.
                    traceback.print_exc()
                    return await connection.send(traceback.format_exc())
                await connection.send(msgpack.packb(reply))

    async with serve(
        converse,
        host,
        port,
        origins=[None],  # Any web page could otherwise reach a loopback server.
        process_request=admit,
        compression=None,
        max_size=MAX_REQUEST_BYTES,
        open_timeout=None,  # A slow `act` holds up handshakes and pings.
        ping_interval=None,
    ) as server:
        port = next(iter(server.sockets)).getsockname()[1]
        print(f"Serving on {host}, port {port}. To evaluate it, with your model's env contract:")
        print(f"  galahad policy=openpi policy.port={port} env=libero", flush=True)
        await server.serve_forever()


def is_loopback(host: str) -> bool:
    found = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve a policy to galahad.")
    parser.add_argument("--host", default="127.0.0.1", help="for others, set OPENPI_API_KEY too")
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")
    parser.add_argument("--no-key", action="store_true", help="serve other machines with no key")
    args = parser.parse_args()
    if not (args.no_key or os.environ.get("OPENPI_API_KEY", "").strip() or is_loopback(args.host)):
        parser.error(
            f"With --host {args.host} and no key, anyone who can reach the port could use the "
            "policy. Set OPENPI_API_KEY here and for the client, or add --no-key."
        )
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(listen(args.host, args.port))


if __name__ == "__main__":
    main()
