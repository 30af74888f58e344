"""The client of vla-eval's model servers, which asks as vla-eval 0.8's LIBERO benchmark does."""

import contextlib
import itertools
import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from galahad.errors import GalahadError, InputError
from galahad.policies.base import EpisodeReport, Serving
from galahad.policies.checkpoints import require_suite
from galahad.policies.remote.client import api_key
from galahad.policies.remote.connections import WebSocketConnection
from galahad.policies.remote.queueing import ServerQueueClient
from galahad.policies.serving import policy_state
from galahad.sim import transforms
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

PROTOCOL_VERSION = 1
HARNESS_VERSION = "0.8.0"
Wish = Literal["send_wrist_image", "send_state", "quat_no_antipodal"]
WISHES: tuple[Wish, ...] = ("send_wrist_image", "send_state", "quat_no_antipodal")
ENV_KEYS = {"seed": "seed", "env_seed": "seed", "num_steps_wait": "settle_steps"}
"""Our key of `env` for each that a server may ask for. As in vla-eval, `env_seed` beats `seed`."""
LIBERO_ACTIONS = {
    "position": (3, "delta_xyz"),
    "rotation": (3, "axis_angle"),
    "gripper": (1, "binary_close_positive"),
}
ABSOLUTE_POSITION = (3, "absolute_xyz")
GRIPPER_FORMATS = {"one_is_open": "continuous_01", "inverted": "binary_close_negative"}
GROOT_SERVER = "GR00TModelServer"
ONE_SUITE_SERVERS = ("OFTModelServer", "OpenVLAModelServer", "VLANeXtModelServer")
"""vla-eval starts each of these with the weights or the statistics of one suite."""


@dataclass(kw_only=True)
class VlaEvalClient(ServerQueueClient[WebSocketConnection]):
    observation_params: dict[Literal[Wish, "absolute_action"], bool] = field(default_factory=dict)
    """These beat the server's own."""
    check_action_spec: bool = True
    api_key_env: str | None = None

    takes_suites = False  # The server is told of the suite, and may choose its chunk size by it.
    protocol = "vla_eval"
    flush_method = "new_server_episode"

    def open_connection(self) -> WebSocketConnection:
        self._sequence = itertools.count(1)
        self._in_episode = False
        key = api_key(self.api_key_env)
        return WebSocketConnection(self.address, self.timeout, key, bytes_keys=False)

    def greet(self) -> dict[str, Any]:
        hello = {"harness_version": HARNESS_VERSION, "protocol_version": PROTOCOL_VERSION}
        return self._ask("hello", hello, "hello")

    def serving(self, contract: Contract) -> Serving:
        if (version := self.server.get("protocol_version")) != PROTOCOL_VERSION:
            raise InputError(f"The server speaks vla-eval's protocol {version}; we speak only 1.")
        self._check_model_server()
        asked = (self.server.get("observation_params") or {}) | self.observation_params
        spec = dict(self.server.get("action_spec") or {})
        position = _declared(spec.get("position", {}))
        declares_poses = self.check_action_spec and position == ABSOLUTE_POSITION
        _check_control(bool(asked.pop("absolute_action", declares_poses)), contract)
        if self.check_action_spec:
            _check_action_spec(spec, contract)
        self._check_budget(asked.get("max_steps"), contract)
        self._contract = contract
        self._wishes = {name: bool(asked.get(name)) for name in WISHES}
        serving = super().serving(contract)
        cameras = self.cameras | ({} if self._wishes["send_wrist_image"] else {"wrist": None})
        record = serving.record | {"observation_params": self._wishes, "cameras": cameras}
        if env := {ENV_KEYS[key]: asked[key] for key in ENV_KEYS if asked.get(key) is not None}:
            record["asks_for_env"] = env
        # Some servers also ask for what only another benchmark has, such as SimplerEnv.
        others = ", ".join(sorted(asked.keys() - {*WISHES, *ENV_KEYS, "max_steps"}))
        log = (f"As in vla-eval, the server's {others} doesn't apply to LIBERO.",) if others else ()
        return replace(serving, record=record, log=log)

    def start_on_server(self, instruction: str) -> None:
        self._end_on_server()
        # Some servers choose their chunk size by the suite.
        self._send("episode_start", {"task": {"name": instruction, "suite": self.suite}})

    def query(self, observation: Observation) -> np.ndarray:
        # Some servers take their cameras by position, so the order matters.
        cameras = ["agentview", "wrist"] if self._wishes["send_wrist_image"] else ["agentview"]
        request: dict[str, Any] = {
            "images": self.images(observation, *cameras),
            "task_description": observation.instruction,
        }
        if (state := self.sent_state(observation)) is not None:
            request["states"] = state
            if self._contract.control == "absolute":
                request["controller_states"] = self._controller_state(observation)
        self._in_episode = False  # After a fault, closing the connection ends the episode.
        reply = self._ask("observation", request, "action")
        self._in_episode = True
        actions = self.actions_in(reply, "action" if "action" in reply else "actions")
        if self._contract.gripper == "as_is":
            gripper = actions[:, -1]
            actions[:, -1] = np.where(np.isfinite(gripper), np.where(gripper < 0, -1, 1), gripper)
        return actions

    def end_episode(self) -> EpisodeReport:
        with contextlib.suppress(GalahadError):  # Every action is in hand; the episode is sound.
            self._end_on_server()
        return super().end_episode()

    def sent_state(self, observation: Observation) -> np.ndarray | None:
        """Unless a server asks otherwise, vla-eval gives each rotation an angle of at most pi."""
        if not self._wishes["send_state"]:
            return None
        state = policy_state(observation, self.zero_state).copy()
        if self._contract.state_layout == "axis_angle" and not self._wishes["quat_no_antipodal"]:
            angle = np.linalg.norm(state[3:6])
            if angle > np.pi:
                state[3:6] *= 1 - 2 * np.pi / angle
        return state

    def _check_model_server(self) -> None:
        name = self.server.get("model_server")
        if name == GROOT_SERVER:
            raise InputError(
                "vla-eval's GR00T server reads every state as SimplerEnv's, with a quaternion, so "
                "its model would get LIBERO's rotation and fingers out of order. Start NVIDIA's "
                "run_gr00t_server.py with the same checkpoint, and use policy=groot."
            )
        if name in ONE_SUITE_SERVERS:
            why = f"vla-eval's {name} holds one suite's statistics, and doesn't say which."
            require_suite(self.checkpoint_suite, self.suite, why)

    def _check_budget(self, asked: int | None, contract: Contract) -> None:
        """As in vla-eval, a budget that the user gives beats the server's."""
        if asked is None or contract.max_steps is not None or not isinstance(self.suite, str):
            return
        if (steps := contract.step_budget(self.suite)) != asked:
            raise InputError(
                f"The server asks for {asked} steps, but env={contract.name} gives {self.suite} "
                f"{steps}. Set ++env.suite_steps.{self.suite}={asked}, or your own env.max_steps."
            )

    def _controller_state(self, observation: Observation) -> np.ndarray:
        """(8,): the pose in the frame of absolute actions, and the fingers. X-VLA reads this."""
        robot = observation.robot
        state = np.concatenate([transforms.controller_pose(robot), robot.gripper_qpos])
        return (np.zeros_like(state) if self.zero_state else state).astype(np.float32)

    def _end_on_server(self) -> None:
        if self._in_episode:
            self._in_episode = False
            self._send("episode_end", {})

    def _send(self, kind: str, payload: dict[str, Any]) -> int:
        seq = next(self._sequence)
        self.connection.send(
            {"type": kind, "payload": payload, "seq": seq, "timestamp": time.time()}
        )
        return seq

    def _ask(self, kind: str, payload: dict[str, Any], answer: str) -> dict[str, Any]:
        seq = self._send(kind, payload)
        reply = self.connection.receive()
        if reply.get("type") == "error":
            self.connection.fail(f"sent an error: {reply.get('payload')}")
        if reply.get("type") != answer or not isinstance(reply.get("payload"), dict):
            self.connection.fail(f"sent no {answer!r} message")
        if answer == "action" and reply.get("seq") != seq:
            self.connection.fail(f"answered message {reply.get('seq')} in place of message {seq}")
        return dict(reply["payload"])


def _declared(part: dict[str, Any]) -> tuple[Any, Any]:
    return part.get("dims"), part.get("format")


def _check_control(gives_poses: bool, contract: Contract) -> None:
    if contract.action_layout != "axis_angle":
        raise InputError(
            f"env={contract.name} is for a bare model with {contract.action_layout} actions. "
            "vla-eval's servers convert actions and images themselves, so use env=vla_eval, "
            "with env.control=absolute for X-VLA."
        )
    if gives_poses and contract.control != "absolute":
        raise InputError(
            "The server's actions are poses (absolute_action, or absolute_xyz), but "
            f"env={contract.name} runs delta actions only. Set env.control=absolute."
        )
    if not gives_poses and contract.control == "absolute":
        raise InputError(
            "env.control=absolute would run the server's actions as poses, but it doesn't ask for "
            "that. If they are poses, set +policy.observation_params.absolute_action=true."
        )


def _check_action_spec(spec: dict[str, Any], contract: Contract) -> None:
    expected = dict(LIBERO_ACTIONS)
    if contract.gripper != "as_is":
        expected["gripper"] = (1, GRIPPER_FORMATS.get(contract.gripper, contract.gripper))
    # X-VLA's server declares its poses as deltas; its absolute_action tells the truth.
    if contract.control == "absolute" and _declared(spec.get("position", {})) == ABSOLUTE_POSITION:
        expected["position"] = ABSOLUTE_POSITION
    for name, part in spec.items():
        declared = _declared(part)
        whole_action = name == "actions" and declared[1] == "raw" and declared[0] in (0, 7)
        if not whole_action and declared not in (expected.get(name), (1, "raw"), (0, "raw")):
            needs = ", ".join(f"{key} as {form}" for key, (_, form) in expected.items())
            raise InputError(
                f"The server's action_spec gives {name} as {declared[1]} ({declared[0]} numbers), "
                f"but env={contract.name} needs {needs}. If you know that its actions fit, "
                "set policy.check_action_spec=false."
            )
