"""Which episode has which slot, and which are being made ready for the next free one."""

import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Place:
    """One group of episodes, from before its scene is built until it ends."""

    worker: int
    ticket: int
    """What its worker knows it by."""
    slot: int | None = None
    may_begin: threading.Event = field(default_factory=threading.Event)
    has_slot: threading.Event = field(default_factory=threading.Event)


class Seating:
    def __init__(self, size: int) -> None:
        self._size = size
        self._places: list[Place] = []
        self._lock = threading.Lock()
        self._closed = False

    @contextmanager
    def place(self, worker: int) -> Iterator[Place]:
        with self._lock:
            used = {each.ticket for each in self._places if each.worker == worker}
            place = Place(worker, _least_not_in(used))
            self._places.append(place)
            self._fill()
        try:
            yield place
        finally:
            with self._lock:
                self._places.remove(place)
                self._fill()

    def playing(self) -> list[Place]:
        with self._lock:
            return [each for each in self._places if each.slot is not None]

    def begin_ahead(self) -> None:
        """Let each worker build and settle one more scene. More might outlast the model's call."""
        with self._lock:
            held = [each for each in self._places if not each.may_begin.is_set()]
        for place in {each.worker: each for each in reversed(held)}.values():
            place.may_begin.set()

    def close(self) -> None:
        """Wake all who wait, with no slot."""
        with self._lock:
            self._closed = True
            self._fill()

    def _fill(self) -> None:
        """A free slot goes to the worker with the fewest, since a batch waits for the busiest."""
        standing = [each for each in self._places if each.slot is None]
        taken = {each.slot for each in self._places if each.slot is not None}
        loads = Counter(each.worker for each in self._places if each.slot is not None)
        while standing and (self._closed or len(taken) < self._size):
            place = min(standing, key=lambda each: loads[each.worker])
            standing.remove(place)
            if not self._closed:
                place.slot = _least_not_in(taken)
                taken.add(place.slot)
                loads[place.worker] += 1
            place.may_begin.set()
            place.has_slot.set()


def _least_not_in(numbers: set[int]) -> int:
    return next(each for each in itertools.count() if each not in numbers)
