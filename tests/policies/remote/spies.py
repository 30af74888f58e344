"""Spy servers on loopback, written from each protocol's description with none of galahad's code.

Like the real ones, vla-eval's and Galahad's keep a queue, and the others answer with a chunk.
"""

import base64
import contextlib
import io
import json
import pickle
import socket
import struct
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgpack
import numpy as np
import zmq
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
    controller_state: np.ndarray | None = None


def mark(sentence):
    """The x of every action that was chosen under this sentence."""
    return len(sentence) / 1024


class Spy:
    """`fault(spy, connection)`, if set, answers each query in place of the spy."""

    chunk = CHUNK
    keeps_queue = False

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
        return [[mark(query.sentence), 0, 0, 0, 0, 0, self.gripper]] * self.chunk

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
    keeps_queue = True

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
                query.controller_state = self.array(payload.get("controller_states"))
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

    keeps_queue = True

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


class StarVlaSpy(OpenpiSpy):
    def converse(self, connection):
        connection.send(msgpack.packb({"action_chunk_size": self.chunk} | self.greeting))
        for frame in connection:
            request = msgpack.unpackb(frame)
            [example] = request.pop("examples")
            self.messages.append(request)
            assert set(example) == {"image", "lang"}
            query = Query(example["lang"], *map(self.array, example["image"]), None)
            self.answer(connection, query, None)

    def reply(self, connection, actions):
        data = {"actions": self.wire_array([actions])}
        connection.send(msgpack.packb({"ok": True, "data": data}))

    def send_error(self, connection, text):
        connection.send(msgpack.packb({"ok": False, "error": {"message": text}}))


class OftSpy(Spy):
    """It closes each connection after one reply, as the real one does with an idle one."""

    image_key = "full_image"

    def start(self):
        spy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                spy.send_raw(self, b"{}", 405 if self.path == "/act" else 404)

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                with contextlib.suppress(OSError):
                    spy.handle(self, json.loads(body["encoded"]))

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(None, Handler, bind_and_activate=False)
        self.server.socket.close()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                self.server.process_request(*self.listener.accept())

    stop = TcpSpy.stop

    def handle(self, connection, request):
        self.messages.append(request)
        arrays = (self.array(request.get(key)) for key in (self.image_key, "wrist_image", "state"))
        self.answer(connection, Query(request["instruction"], *arrays), None)

    def array(self, fields):
        if fields is None:
            return None
        flat = np.frombuffer(base64.b64decode(fields["__numpy__"]), fields["dtype"])
        return flat.reshape(fields["shape"])

    def send_raw(self, connection, data, status=200):
        connection.send_response(status)
        connection.send_header("Content-Length", len(data))
        connection.end_headers()
        connection.wfile.write(data)

    def reply(self, connection, actions):
        array = np.asarray(actions, "<f8")
        data = base64.b64encode(array.tobytes()).decode()
        encoded = json.dumps({"__numpy__": data, "dtype": "<f8", "shape": array.shape})
        self.send_raw(connection, json.dumps(encoded).encode())

    def send_error(self, connection, text):
        self.send_raw(connection, text.encode(), 500)

    def drop(self, connection):
        connection.connection.shutdown(socket.SHUT_RDWR)


class OpenVlaSpy(OftSpy):
    chunk = 1
    image_key = "image"


class GrootSpy(Spy):
    """On libzmq, as the real one is. It answers on threads, so that a test can stall an answer."""

    parts = ("x", "y", "z", "roll", "pitch", "yaw", "gripper")
    language = "annotation.human.action.task_description"
    as_npy = False
    wrapped = True

    def start(self):
        self.listener.close()
        self.context = zmq.Context()
        self.front, self.back = self.context.socket(zmq.ROUTER), self.context.socket(zmq.PULL)
        self.front.bind("tcp://127.0.0.1:*")
        self.back.bind("inproc://replies")
        self.port = int(self.front.last_endpoint.rpartition(b":")[2])
        self.thread = threading.Thread(target=self.relay, daemon=True)
        self.thread.start()

    def relay(self):
        with contextlib.suppress(zmq.ContextTerminated), self.front, self.back:
            self.front.linger = 0
            while True:
                ready, _, _ = zmq.select([self.front, self.back], [], [])
                if self.back in ready:
                    self.front.send_multipart(self.back.recv_multipart())
                if self.front in ready:
                    sender, empty, request = self.front.recv_multipart(copy=False)
                    assert not empty.bytes
                    arguments = (sender.bytes, request.get(zmq.SRCFD)), request.bytes
                    threading.Thread(target=self.handle, args=arguments, daemon=True).start()

    def stop(self):
        self.stopped.set()
        self.context.term()

    def modalities(self):
        keys = {"video": ["image", "wrist_image"], "state": self.parts, "action": self.parts}
        configs = {
            name: {"modality_keys": each, "delta_indices": [0]}
            for name, each in (keys | {"language": [self.language]}).items()
        }
        configs["action"]["delta_indices"] = list(range(self.chunk))
        marker = "__ModalityConfig_class__" if self.as_npy else "__ModalityConfig__"
        return {
            name: {marker: True, "as_json": config | self.greeting.get(name, {})}
            for name, config in configs.items()
        }

    def handle(self, connection, frame):
        request = msgpack.unpackb(frame)
        self.messages.append((request["endpoint"], request["api_token"]))
        if request["endpoint"] != "get_action":
            reply = {} if request["endpoint"] == "reset" else self.modalities()
            return self.send_raw(connection, msgpack.packb(reply))
        seen = request["data"]["observation"]
        if self.wrapped == ("video" in seen):
            return self.send_error(connection, "Observation must contain a 'video' key")
        if not self.wrapped:
            flat = {f"{kind}.{name}": each for kind in seen for name, each in seen[kind].items()}
            seen = flat | {self.language: seen["language"][self.language][0]}
        images = (self.array(seen[f"video.{name}"], "uint8") for name in ("image", "wrist_image"))
        state = [self.array(seen[f"state.{part}"], "float32") for part in self.parts]
        assert [len(part) for part in state] == [1, 1, 1, 1, 1, 1, 2]
        [sentence] = seen[self.language]
        return self.answer(connection, Query(sentence, *images, np.concatenate(state)), None)

    def array(self, fields, dtype):
        if self.as_npy:
            array = np.load(io.BytesIO(fields["as_npy"]))
        else:
            array = np.frombuffer(fields[b"data"], fields[b"type"]).reshape(fields[b"shape"])
        assert array.dtype == dtype and array.shape[:2] == (1, 1)
        return array[0, 0]

    def wire_array(self, array):
        if not self.as_npy:
            return {b"nd": True, b"type": "<f4", b"shape": array.shape, b"data": array.tobytes()}
        np.save(file := io.BytesIO(), array)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}

    def send_raw(self, connection, data):
        with contextlib.suppress(zmq.ZMQError), self.context.socket(zmq.PUSH) as replies:
            replies.connect("inproc://replies")
            replies.send_multipart([connection[0], b"", data])

    def reply(self, connection, actions):
        columns = np.atleast_2d(np.asarray(actions, np.float32)).T
        action = {
            f"action.{part}" if self.wrapped else part: self.wire_array(column[None, :, None])
            for part, column in zip(self.parts, columns, strict=False)
        }
        self.send_raw(connection, msgpack.packb([action, {}]))

    def send_error(self, connection, text):
        self.send_raw(connection, msgpack.packb({"error": text}))

    def drop(self, connection):
        with socket.fromfd(connection[1], socket.AF_INET, socket.SOCK_STREAM) as peer:
            peer.shutdown(socket.SHUT_RDWR)


SPIES = {
    "openpi": OpenpiSpy,
    "vla_eval": VlaEvalSpy,
    "galahad_tcp": TcpSpy,
    "groot": GrootSpy,
    "openvla": OpenVlaSpy,
    "openvla_oft": OftSpy,
    "starvla": StarVlaSpy,
}
