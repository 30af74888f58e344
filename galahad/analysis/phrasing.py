"""Counts, shares and lists as parts of a sentence."""

from collections.abc import Iterable, Sequence

MAX_LISTED = 5


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return "; ".join(names[:MAX_LISTED]) + more


def and_joined(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def whole_percent(share: float) -> str:
    """Without the % sign, and never 0 or 100 for a share that isn't."""
    for decimals in range(6):
        text = f"{100 * share:.{decimals}f}"
        if abs(float(text)) not in (0, 100) or abs(share) in (0, 1):
            break
    return text
