"""Which episode has which slot, and which are being made ready for the next free one."""

import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Lease:
    """A group's claim on a slot, from before its scene is built until it ends."""

    worker: int
    key: int
    """What its worker knows the rollout by."""
    slot: int | None = None
    may_begin: threading.Event = field(default_factory=threading.Event)
    """Set when its scene may be built, which can be before it has a slot."""
    has_slot: threading.Event = field(default_factory=threading.Event)


class SlotAllocator:
    """Gives the slots 0 to `size` - 1 to the groups that wait for one. Any thread may call it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._leases: list[Lease] = []
        self._lock = threading.Lock()
        self._closed = False

    @contextmanager
    def lease(self, worker: int) -> Iterator[Lease]:
        """Join the wait for a slot, without blocking. The slot is freed when the block ends."""
        with self._lock:
            used = {each.key for each in self._leases if each.worker == worker}
            lease = Lease(worker, _least_not_in(used))
            self._leases.append(lease)
            self._fill()
        try:
            yield lease
        finally:
            with self._lock:
                self._leases.remove(lease)
                self._fill()

    def in_flight(self) -> list[Lease]:
        """Those that have a slot."""
        with self._lock:
            return [each for each in self._leases if each.slot is not None]

    def begin_ahead(self) -> None:
        """Let each worker build and settle one more scene. More might outlast the model's call."""
        with self._lock:
            held = [each for each in self._leases if not each.may_begin.is_set()]
        for lease in {each.worker: each for each in reversed(held)}.values():
            lease.may_begin.set()

    def close(self) -> None:
        """Wake all who wait, with no slot."""
        with self._lock:
            self._closed = True
            self._fill()

    def _fill(self) -> None:
        """A free slot goes to the worker with the fewest, since a batch waits for the busiest."""
        waiting = [each for each in self._leases if each.slot is None]
        taken = {each.slot for each in self._leases if each.slot is not None}
        loads = Counter(each.worker for each in self._leases if each.slot is not None)
        while waiting and (self._closed or len(taken) < self._size):
            lease = min(waiting, key=lambda each: loads[each.worker])
            waiting.remove(lease)
            if not self._closed:
                lease.slot = _least_not_in(taken)
                taken.add(lease.slot)
                loads[lease.worker] += 1
            lease.may_begin.set()
            lease.has_slot.set()


def _least_not_in(numbers: set[int]) -> int:
    return next(each for each in itertools.count() if each not in numbers)
