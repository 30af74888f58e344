"""An OpenAI-compatible endpoint on loopback, with scripted replies."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
"""A reply that never comes."""


@dataclass(frozen=True)
class Raw:
    """A reply that is sent as it is."""

    body: str
    status: int = 200
    headers: tuple = (("Retry-After-Ms", "1"),)


def completion(text="", calls=(), logprobs=None):
    """A reply's JSON. `calls` are (name, arguments); `logprobs` are those of the first token."""
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {
                "id": f"call_{index}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                },
            }
            for index, (name, arguments) in enumerate(calls)
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    if logprobs:
        top = [{"token": token, "logprob": value} for token, value in logprobs.items()]
        choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}


def ended(reason, text="", calls=(), **message):
    """A reply with this `finish_reason`, and further fields in its message."""
    reply = completion(text, calls)
    reply["choices"][0]["finish_reason"] = reason
    reply["choices"][0]["message"] |= message
    return reply


NO_ANSWERS = {
    "refused: I can't help": ended("stop", refusal="I can't help"),
    "content filter": ended("content_filter", "No 0.9"),
    "token limit": ended("length", "No 0.9"),
    "empty": ended("stop", reasoning_content="Let me see."),
}
"""Replies that must never be scored, by words of the error that each gives."""
SLOW_DOWN = Raw('[{"error": {"code": 429, "message": "You exceeded your current quota"}}]', 429)
"""Gemini's words for a limit that passes within the minute."""
BAD_KEY = Raw('[{"error": {"code": 400, "message": "Please pass a valid API key"}}]', 400)
"""Gemini's."""
OUT_OF_QUOTA = Raw('{"error": {"type": "insufficient_quota", "code": "insufficient_quota"}}', 429)


class ChatServer(ThreadingHTTPServer):
    """`replies` is a list, whose last entry repeats, or a function of the request's JSON.

    A reply is a text, a `completion(...)`, a `Raw` or `HANG`.
    """

    def __init__(self, replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies = replies
        self.requests = []
        self.headers = []
        self._stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self._stopping.set()
        self.shutdown()
        self.server_close()

    def answer(self, request, headers):
        self.requests.append(request)
        self.headers.append(headers)
        if callable(self.replies):
            reply = self.replies(request)
        else:
            reply = self.replies[min(len(self.requests), len(self.replies)) - 1]
        if reply is HANG:
            self._stopping.wait()
            return Raw("", 503)
        if isinstance(reply, Raw):
            return reply
        return Raw(json.dumps(completion(reply) if isinstance(reply, str) else reply))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.answer(request, self.headers)
        with suppress(ConnectionError):  # The client may have given up.
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            for name, value in reply.headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode())

    def log_message(self, *_arguments):
        pass


@contextmanager
def dead_endpoint():
    """The URL of a port that we hold and don't listen on, so that it refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"
