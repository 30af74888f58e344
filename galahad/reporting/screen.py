"""The answer as it ends a run: one screen, however many episodes, policies and conditions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from galahad.analysis.answer import Answer, Line
from galahad.analysis.groups import flagged, shared_flags
from galahad.analysis.table import printable
from galahad.reporting import findings, sentences
from galahad.reporting.glossary import DEEDS
from galahad.reporting.text import GAP, WIDTH, rendered

HEIGHT = 30
LINES_A_SENTENCE = 3
FIGURES = ("episodes", "rate", "95% interval", "scenes")
LISTS = ("told", "differences", "causes", "warnings")
_MEASURE = Console()


def screen(answer: Answer, ending: Sequence[str] = (), width: int = WIDTH) -> str:
    """At most HEIGHT lines, with those of `ending`, which are for pasting and so are not wrapped.

    If not all fits, the blank lines go. Then the longest list loses its last item, until each has
    one. Then the rates lose their last row, with its controls. At last, the lists go altogether.
    """
    layout = _Layout(answer, width, is_brief=True)
    room = HEIGHT - sum(math.ceil(cell_len(line) / width) or 1 for line in ending)
    counts = {name: min(size, HEIGHT) for name, size in layout.sizes.items()}
    if len(lines := layout.lines(counts, spaced=True)) > room:
        for names, least in ((LISTS, 1), (["rates"], 1), (LISTS, 0), (["rates"], 0)):
            while len(lines := layout.lines(counts, spaced=False)) > room:
                if not (longer := [name for name in names if counts[name] > least]):
                    break
                counts[max(longer, key=lambda name: len(layout.part(name, counts[name])))] -= 1
    return "\n".join([*lines, *ending])


def in_full(answer: Answer, width: int = WIDTH) -> str:
    """The same with nothing cut. It has no warnings, since all caveats follow the tables."""
    layout = _Layout(answer, width, is_brief=False)
    return "\n".join(layout.lines(layout.sizes, spaced=True)[:-1])


def figures_of(line: Line) -> tuple[str, ...]:
    """The values of FIGURES."""
    rate = line.rate
    if not rate.n:
        return "none", "-", "-", "0"
    share = f"{sentences.whole_percent(rate.k / rate.n)}%"
    scenes = str(line.group.counts.scenes)
    return f"{rate.k} of {rate.n}", share, sentences.interval_words(rate), scenes


@dataclass(frozen=True)
class _Layout:
    answer: Answer
    width: int
    is_brief: bool
    """Whether a long sentence is cut short, and the warnings are shown."""

    @cached_property
    def sizes(self) -> dict[str, int]:
        """How many items each part has."""
        sizes = {name: len(items) for name, (_, items) in self._lists.items()}
        return sizes | {"rates": len(self._rows)}

    def lines(self, counts: dict[str, int], spaced: bool) -> list[str]:
        """The screen with `counts` items of each part."""
        told, differences, causes, warnings = (self.part(name, counts[name]) for name in LISTS)
        rates, controls = (self.part(name, counts["rates"]) for name in ("rates", "controls"))
        blocks = filter(None, [told, rates + differences, controls, causes, warnings])
        return [line for block in blocks for line in (*block, *[""] * spaced)]

    def part(self, name: str, count: int) -> list[str]:
        """The lines of one part's first `count` items."""
        if (name, count) not in self._parts:
            draw = {"rates": self._rates, "controls": self._controls}.get(name)
            self._parts[name, count] = draw(count) if draw else self._list(name, count)
        return self._parts[name, count]

    @cached_property
    def _parts(self) -> dict[tuple[str, int], list[str]]:
        return {}

    @cached_property
    def _lists(self) -> dict[str, tuple[str, Sequence[Sequence[str]]]]:
        """Each list's title, and its items. The sentences of one item are shown together."""
        answer = self.answer
        told = [f'{when}: "{each}"' for when, each in sentences.instruction_lines(answer)]
        first, later = told[:2], told[2:]
        if among := sentences.other_instructions(answer):
            first[-1] += f" ({among})"
        heading, warnings = findings.warnings(answer)
        return {
            "told": ("", [first, *zip(later)] if told else []),
            "differences": ("", [*zip(findings.differences(answer))]),
            "causes": ("Why episodes failed", [*zip(findings.causes(answer))]),
            "warnings": (heading, [*zip(warnings)] if self.is_brief else []),
        }

    def _list(self, name: str, count: int) -> list[str]:
        title, items = self._lists[name]
        said = (sentence for item in items[:count] for sentence in item)
        lines = [line for each in said for line in self._wrapped(each, GAP if title else "")]
        if not (title and items):
            return [*lines, *_more(len(items) - count)]
        cut = f" ({count} of {len(items)} shown)" if count < len(items) else ""
        return [title + cut, *lines]

    @cached_property
    def _rows(self) -> list[list[Line]]:
        """Each rate with its controls, which expose a cheat and so are never left off without it.

        Whole conditions come first, so that like stands beside like.
        """
        answer = self.answer
        tests = (line for each in answer.conditions for line in each.lines)
        rows = [[line, *answer.controls_of(line)] for line in tests]
        placed = {line for row in rows for line in row}
        return rows + [[e] for each in answer.controls for e in each.lines if e not in placed]

    def _shown(self, count: int) -> list[Line]:
        shown = dict.fromkeys(line for row in self._rows[:count] for line in row)
        return sorted(shown, key=lambda line: self.answer.policies.index(line.policy))

    def _rates(self, count: int) -> list[str]:
        tests = [line for line in self._shown(count) if not line.is_control]
        return [*self._tables(tests), *_more(len(self._rows) - count)]

    def _controls(self, count: int) -> list[str]:
        """Those that were never told the new instruction get one sentence for each policy."""
        controls = [line for line in self._shown(count) if line.is_control]
        untold = {line.policy for line in controls if line.kind == "control"}
        said = [each for name, each in findings.controls(self.answer).items() if name in untold]
        return [
            *([findings.CONTROLS] if said else []),
            *(line for each in said for line in self._wrapped(each, GAP, whole=True)),
            *self._tables([line for line in controls if line.kind != "control"]),
        ]

    def _tables(self, lines: Sequence[Line]) -> Iterator[str]:
        for kind in dict.fromkeys(line.kind for line in lines):
            yield from self._table([line for line in lines if line.kind == kind])

    def _table(self, lines: Sequence[Line]) -> Iterator[str]:
        """A row for each, with its remarks below it. What all of them share is said once, above."""
        first, shared = lines[0], shared_flags([line.group for line in lines])
        is_alike = len({line.condition for line in lines}) == 1
        deed = DEEDS[first.kind].words
        title = f"{sentences.condition_heading(first)}: {deed}" if is_alike else deed.capitalize()
        yield from self._wrapped(f"Controls. {title}" if first.is_control else title)

        who = (flagged(e.policy, [f for f in e.group.flags if f not in shared]) for e in lines)
        names = [printable(each) for each in who]
        if not is_alike:
            column = min(max(map(cell_len, names)), self.width // 4)
            names = [
                name + " " * (column - cell_len(name)) + GAP + printable(line.condition)
                for name, line in zip(names, lines, strict=True)
            ]
        head = (flagged("", shared).strip(), *FIGURES)
        rows = [(name, *figures_of(line)) for name, line in zip(names, lines, strict=True)]
        widths = [max(map(cell_len, column)) for column in zip(head, *rows, strict=True)]
        widths[0] = max(min(widths[0], self.width - sum(widths[1:]) - len(GAP) * len(head)), 1)
        yield from self._row(head, widths)
        for line, row in zip(lines, rows, strict=True):
            yield from self._row(row, widths)
            for remark in findings.remarks_on(line, self.answer):
                yield from self._wrapped(remark, 2 * GAP, whole=True)

    def _row(self, cells: Sequence[str], widths: Sequence[int]) -> list[str]:
        """A name that is wider than its column goes above the figures."""
        name, *figures = cells
        above = self._wrapped(name, GAP) if cell_len(name) > widths[0] else []
        grid = rich.table.Table.grid(padding=(0, len(GAP), 0, 0))
        for index, width in enumerate(widths):
            grid.add_column(justify="right" if index else "left", width=width)
        grid.add_row(Text("" if above else name), *map(Text, figures))
        return above + [GAP + line for line in rendered(grid, sum(widths) + len(GAP) * len(cells))]

    def _wrapped(self, text: str, indent: str = "", whole: bool = False) -> list[str]:
        """With a hanging indent. What says that episodes are left out is always shown `whole`."""
        room = self.width - len(indent + GAP)
        if cell_len(text := printable(text)) <= room + len(GAP):
            return [indent + text]
        lines = [each.plain.rstrip() for each in Text(text).wrap(_MEASURE, room)]
        if self.is_brief and not whole and len(lines) > LINES_A_SENTENCE:
            last = Text(lines[LINES_A_SENTENCE - 1])
            last.truncate(room - 4)
            lines[LINES_A_SENTENCE - 1 :] = [f"{last.plain} ..."]
        return [indent + lines[0], *(indent + GAP + line for line in lines[1:])]


def _more(count: int) -> list[str]:
    return [f"{GAP}... and {count} more"] if count else []
