"""`--config-dir tests/user_options executor=inline`: workers that are objects of this process."""

import pickle
import sys
from dataclasses import dataclass

from galahad.run.replicas import Replica
from galahad.workers.base import HostedObject, WorkerLost


class Death(BaseException):
    """Raised in an inline worker, it stands for a crash of the worker's process."""


@dataclass(frozen=True)
class InlineExecutor:
    workers: int = 1
    retries: int = 2
    batch: int = 1
    models: int | None = None

    def for_models(self, calls_at_once):
        return InlineExecutor(self.models, self.retries)

    def start(self, make_host, index, log_dir):
        return InlineWorker(make_host)

    def close(self):
        pass


class InlineWorker:
    """All that goes in or out is pickled, as it is for a real worker."""

    def __init__(self, make_host):
        self._host = HostedObject(_sent(make_host))
        self.takes_calls_at_once = getattr(make_host, "func", None) is Replica

    def call(self, method, *arguments):
        try:
            result, error = _sent(self._host.call(method, _sent(arguments)))
        except Death as death:
            raise WorkerLost("The worker died.") from death
        finally:
            release_gl_context()
        if error is not None:
            raise error
        return result

    def stop(self, wait):
        if wait:
            self._host.close()


def release_gl_context():
    """A pool calls its workers from threads, and EGL lends a context to one thread at a time."""
    if egl := sys.modules.get("OpenGL.EGL"):
        egl.eglReleaseThread()


def _sent(value):
    return pickle.loads(pickle.dumps(value))
