"""Spy servers on loopback, written from each protocol's description with none of galahad's code.

Like the real ones, the openpi spy answers with a chunk, and the other two keep a queue.
"""

import contextlib
import pickle
import socket
import struct
import threading
from dataclasses import dataclass

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

CHUNK = 10


@dataclass
class Query:
    sentence: str
    agentview: np.ndarray
    wrist: np.ndarray | None
    state: np.ndarray | None
    inferred: bool = False
    """False if it was answered from the queue."""


def mark(sentence):
    """The x of every action that was chosen under this sentence."""
    return len(sentence) / 1024


class Spy:
    """`fault(spy, connection)`, if set, answers each query in place of the spy."""

    def __init__(self, fault=None, greeting=None, gripper=-1.0):
        self.fault, self.greeting, self.gripper = fault, greeting or {}, gripper
        self.queries, self.messages, self.headers = [], [], []
        self.stopped = threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def infer(self, query):
        query.inferred = True
        return [[mark(query.sentence), 0, 0, 0, 0, 0, self.gripper]] * CHUNK

    def answer(self, connection, query, queue):
        self.queries.append(query)
        if self.fault is not None:
            return self.fault(self, connection)
        if queue is None:
            return self.reply(connection, self.infer(query))
        if not queue:
            queue.extend(self.infer(query))
        return self.reply(connection, queue.pop(0))


class WebSocketSpy(Spy):
    def start(self):
        self.server = serve(self.handle, sock=self.listener, max_size=None, compression=None)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def refuse_new_connections(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)

    def stop(self):
        self.stopped.set()
        self.refuse_new_connections()
        threading.Thread(target=self.server.shutdown, daemon=True).start()

    def handle(self, connection):
        self.headers.append(connection.request.headers)
        with contextlib.suppress(ConnectionClosed):
            self.converse(connection)

    def send_raw(self, connection, data):
        connection.send(data)

    def drop(self, connection):
        connection.socket.shutdown(socket.SHUT_RDWR)

    def wire_array(self, values):
        array = np.asarray(values, np.float32)
        fields = (True, array.tobytes(), array.dtype.str, array.shape)
        return dict(zip(self.keys, fields, strict=True))

    def array(self, fields):
        if fields is None:
            return None
        _, data, dtype, shape = (fields[key] for key in self.keys)
        return np.frombuffer(data, dtype).reshape(shape)


class OpenpiSpy(WebSocketSpy):
    keys = (b"__ndarray__", b"data", b"dtype", b"shape")

    def converse(self, connection):
        connection.send(msgpack.packb(self.greeting))
        for frame in connection:
            request = msgpack.unpackb(frame)
            self.messages.append(sorted(request))
            parts = ("image", "wrist_image", "state")
            arrays = (self.array(request.get(f"observation/{part}")) for part in parts)
            self.answer(connection, Query(request["prompt"], *arrays), None)

    def reply(self, connection, actions):
        connection.send(msgpack.packb({"actions": self.wire_array(actions)}))

    def send_error(self, connection, text):
        connection.send(text)
        connection.close(1011)


class VlaEvalSpy(WebSocketSpy):
    keys = ("__ndarray__", "data", "dtype", "shape")

    def converse(self, connection):
        queue = []
        for frame in connection:
            message = msgpack.unpackb(frame)
            assert set(message) == {"type", "payload", "seq", "timestamp"}
            kind, payload, connection.seq = message["type"], message["payload"], message["seq"]
            self.messages.append((kind, payload.get("task")))
            if kind == "hello":
                wishes = {"send_wrist_image": True, "send_state": True, "quat_no_antipodal": True}
                hello = {"protocol_version": 1, "observation_params": wishes} | self.greeting
                self.send(connection, "hello", hello)
            elif kind == "observation":
                images = payload["images"]
                parts = images["agentview"], images.get("wrist"), payload.get("states")
                query = Query(payload["task_description"], *map(self.array, parts))
                self.answer(connection, query, queue)
            else:
                queue.clear()

    def send(self, connection, kind, payload):
        message = {"type": kind, "payload": payload, "seq": connection.seq, "timestamp": 0.0}
        connection.send(msgpack.packb(message))

    def reply(self, connection, actions):
        self.send(connection, "action", {"actions": self.wire_array(actions)})

    def send_error(self, connection, text):
        self.send(connection, "error", {"error": text})


class TcpSpy(Spy):
    """It takes one connection at a time, and its one queue outlives a connection."""

    def start(self):
        threading.Thread(target=self.accept, daemon=True).start()

    def stop(self):
        self.stopped.set()
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        queue = []
        while not self.stopped.is_set():
            with contextlib.suppress(OSError), self.listener.accept()[0] as connection:
                while header := connection.recv(4, socket.MSG_WAITALL):
                    body = connection.recv(struct.unpack(">I", header)[0], socket.MSG_WAITALL)
                    self.handle(connection, pickle.loads(body), queue)

    def handle(self, connection, message, queue):
        self.messages.append(message["cmd"])
        if message["cmd"] == "act":
            obs = message["obs"]
            images = (
                np.frombuffer(obs[f"{name}_b"], obs[f"{name}_dtype"]).reshape(obs[f"{name}_shape"])
                for name in ("image", "wrist")
            )
            query = Query(obs["instruction"], *images, np.array(obs["state"]))
            return self.answer(connection, query, queue)
        if message["cmd"] == "reset":
            queue.clear()
        return self.send_raw(connection, pickle.dumps({"ok": True}))

    def send_raw(self, connection, data):
        connection.sendall(struct.pack(">I", len(data)) + data)

    def reply(self, connection, actions):
        self.send_raw(connection, pickle.dumps({"action": actions}))

    def send_error(self, connection, text):
        self.send_raw(connection, pickle.dumps({"err": text}))

    def drop(self, connection):
        connection.shutdown(socket.SHUT_RDWR)


SPIES = {"openpi": OpenpiSpy, "vla_eval": VlaEvalSpy, "galahad_tcp": TcpSpy}
