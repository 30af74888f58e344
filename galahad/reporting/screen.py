"""The answer as it ends a run: one screen, however many episodes, policies and conditions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from galahad.analysis.answer import Answer, Line
from galahad.analysis.arms import flagged
from galahad.analysis.table import printable
from galahad.reporting import findings, sentences
from galahad.reporting.glossary import DEEDS
from galahad.reporting.text import GAP, WIDTH

HEIGHT = 30
LINES_A_SENTENCE = 3
FIGURES = ("episodes", "rate", "95% interval", "scenes")
GROWTH = (
    *(("rates", 1), ("warnings", 1), ("told", 2), ("rates", 4), ("differences", 1)),
    *(("causes", 2), ("controls", 2), ("rates", 14), ("task controls", 3), ("warnings", 3)),
    *(("told", 3), ("differences", 3), ("causes", 4), ("controls", 4)),
    *((name, HEIGHT) for name in ("rates", "task controls", "differences", "warnings", "causes")),
    *((name, HEIGHT) for name in ("controls", "told")),
)
"""Each part gets up to this many items, in this order, while there is room."""
NEEDED = {"rates": HEIGHT, "task controls": HEIGHT, "told": 2, "causes": 2, "warnings": 2}
"""Blank lines are given up before a part has fewer items than this, or none."""


@dataclass(frozen=True)
class _Part:
    size: int
    lines: Callable[[int], list[str]]
    """With only that many of its items."""


@dataclass(frozen=True)
class _Layout:
    answer: Answer
    width: int
    clips: bool
    """Whether a long sentence is cut short."""

    def parts(self) -> dict[str, _Part]:
        answer = self.answer
        tests = [line for each in answer.conditions for line in each.lines]
        blind = [line for each in answer.controls for line in each.lines if line.kind != "control"]
        told = [f'{when}: "{each}"' for when, each in sentences.instruction_lines(answer)]
        if among := sentences.other_instructions(answer):
            told[:2] = [*told[:2][:-1], f"{told[:2][-1]} ({among})"]
        parts = {
            "told": self._listed("", told),
            "rates": _Part(len(tests), lambda count: self._rates(tests, count)),
            "differences": self._listed("", findings.differences(answer)),
            "controls": self._listed(findings.CONTROLS, findings.controls(answer)),
            "task controls": _Part(len(blind), lambda count: self._rates(blind, count)),
            "causes": self._listed("Why episodes failed", findings.causes(answer)),
        }
        if self.clips:  # In full, all of a report's caveats follow its tables.
            parts["warnings"] = self._listed(*findings.warnings(answer))
        return {name: part for name, part in parts.items() if part.size}

    def wrapped(self, text: str, indent: str = "") -> list[str]:
        room = self.width - len(indent + GAP)
        if cell_len(text := printable(text)) <= room + len(GAP):
            return [indent + text]
        lines = [each.plain.rstrip() for each in Text(text).wrap(_MEASURE, room)]
        if self.clips and len(lines) > LINES_A_SENTENCE:
            last = Text(lines[LINES_A_SENTENCE - 1])
            last.truncate(room - 4)
            lines[LINES_A_SENTENCE - 1 :] = [f"{last.plain} ..."]
        return [indent + lines[0], *(indent + GAP + line for line in lines[1:])]

    def _listed(self, title: str, items: Sequence[str]) -> _Part:
        def lines(count: int) -> list[str]:
            shown = [line for item in items[:count] for line in self.wrapped(item, indent)]
            if not title:
                return [*shown, *_more(len(items) - count)]
            cut = f" ({count} of {len(items)} shown)" if count < len(items) else ""
            return [*self.wrapped(title + cut), *shown]

        indent = GAP if title else ""
        return _Part(len(items), lines)

    def _rates(self, lines: Sequence[Line], count: int) -> list[str]:
        """Where not all fit, whole conditions come first, so that like stands beside like."""
        order = self.answer.policies.index
        shown = sorted(lines[:count], key=lambda line: order(line.policy))
        kinds = dict.fromkeys(line.kind for line in lines[:count])
        tables = (self._table([line for line in shown if line.kind == kind]) for kind in kinds)
        return [*(each for table in tables for each in table), *_more(len(lines) - count)]

    def _table(self, lines: Sequence[Line]) -> Iterator[str]:
        """A row for each line. What all of them share is said once, above."""
        first = lines[0]
        shared = [flag for flag in first.arm.flags if all(flag in e.arm.flags for e in lines)]
        is_alike = len({line.condition for line in lines}) == 1
        deed = DEEDS[first.kind].words
        title = f"{sentences.condition_heading(first)}: {deed}" if is_alike else deed.capitalize()
        yield from self.wrapped(f"Controls. {title}" if first.is_control else title)

        who = [flagged(e.policy, [f for f in e.arm.flags if f not in shared]) for e in lines]
        names = [printable(each) for each in who]
        if not is_alike:
            widest = max(map(cell_len, names))
            names = [
                _padded(name, min(widest, self.width // 4)) + GAP + printable(line.condition)
                for name, line in zip(names, lines, strict=True)
            ]
        figures = _aligned([FIGURES, *map(figures_of, lines)])
        start = min(max(map(cell_len, names)), self.width - len(figures[0]) - 2 * len(GAP))
        marks = flagged("", shared).strip()
        if len(marks) > self.width - len(figures[0]) - 2 * len(GAP):
            yield from self.wrapped(marks, GAP)
        else:
            start = max(start, len(marks))
        yield GAP + _padded(marks if len(marks) <= start else "", start) + GAP + figures[0]
        for line, name, own in zip(lines, names, figures[1:], strict=True):
            if cell_len(name) > start:
                yield from self.wrapped(name, GAP)
            yield GAP + _padded(name if cell_len(name) <= start else "", start) + GAP + own
            for remark in findings.remarks_on(line, self.answer):
                # What a rate leaves out is never cut short.
                yield from _Layout(self.answer, self.width, False).wrapped(remark, 2 * GAP)


_MEASURE = Console()


def screen(answer: Answer, ending: Sequence[str] = (), width: int = WIDTH) -> str:
    """At most HEIGHT lines. Those of `ending` are for pasting, so the terminal may fold them."""
    parts = _Layout(answer, width, clips=True).parts()
    room = HEIGHT - sum(math.ceil(cell_len(line) / width) or 1 for line in ending)
    counts = _fitted(parts, room, spaced=True)
    spaced = all(counts[name] >= min(parts[name].size, NEEDED.get(name, 1)) for name in parts)
    if not spaced:
        counts = _fitted(parts, room, spaced=False)
    return "\n".join([*_joined(parts, counts, spaced), *ending])


def in_full(answer: Answer, width: int = WIDTH) -> str:
    """The same with nothing cut, and no warnings."""
    parts = _Layout(answer, width, clips=False).parts()
    return "\n".join(_joined(parts, {name: each.size for name, each in parts.items()}, True)[:-1])


def _fitted(parts: dict[str, _Part], room: int, spaced: bool) -> dict[str, int]:
    counts = dict.fromkeys(parts, 0)
    heights = {name: len(part.lines(0)) for name, part in parts.items()}
    room -= len(_joined(parts, counts, spaced)) - sum(heights.values())
    for name, most in GROWTH:
        for count in range(min(most, parts[name].size), counts[name], -1) if name in parts else ():
            height = len(parts[name].lines(count))
            if sum(heights.values()) - heights[name] + height <= room:
                counts[name], heights[name] = count, height
                break
    return counts


def _joined(parts: dict[str, _Part], counts: dict[str, int], spaced: bool) -> list[str]:
    lines: list[str] = []
    for name, part in parts.items():
        if name == "differences" and spaced:
            lines.pop()  # They belong to the rates.
        lines += [*part.lines(counts[name]), *[""] * spaced]
    return lines


def _more(count: int) -> list[str]:
    return [f"{GAP}... and {count} more"] if count else []


def figures_of(line: Line) -> tuple[str, ...]:
    rate = line.rate
    if not rate.n:
        return "none", "-", "-", "0"
    share = f"{sentences.whole_percent(rate.k / rate.n)}%"
    scenes = str(line.arm.counts.scenes)
    return f"{rate.k} of {rate.n}", share, sentences.interval_words(rate), scenes


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [GAP.join(map(str.rjust, row, widths)) for row in rows]


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
