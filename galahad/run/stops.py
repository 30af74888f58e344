"""What cut a run short, as its status records it."""

from galahad.records.schema import Stop
from galahad.workers.pool import DeadlinePassed
from galahad.workers.scheduler import Preempted


def kind_of_stop(stop: BaseException | None) -> Stop | None:
    match stop:
        case None:
            return None
        case DeadlinePassed():
            return "deadline"
        case Preempted():
            return "scheduler"
        case KeyboardInterrupt():
            return "interrupt"
    return "error"
