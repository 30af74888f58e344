"""How a request, or a whole episode, ends short of what the agent asked for."""

from typing import Any, Literal

Kind = Literal["refused", "blocked", "not_visible", "interrupted"]


class Failure(Exception):
    """The agent is told, and the episode goes on."""

    def __init__(self, kind: Kind, message: str, **evidence: Any) -> None:
        super().__init__(message)
        self.kind, self.evidence = kind, evidence


class BudgetSpent(Exception):
    """Ends the episode with no claim."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
