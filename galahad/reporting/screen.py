"""The answer as it ends a run: one screen, however many episodes, policies and conditions."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from galahad.analysis.drops import legend
from galahad.analysis.groups import EpisodeGroup, flagged, shared_flags
from galahad.analysis.phrasing import whole_percent
from galahad.analysis.sentences import interval_words
from galahad.analysis.summary import Summary
from galahad.analysis.table import Table, count_text, left_out_text, printable
from galahad.records.words import DEEDS
from galahad.reporting.text import GAP, WIDTH, rendered, to_text

HEIGHT = 30
LINES_A_SENTENCE = 3
FIGURES = ("episodes", "rate", "95% interval", "scenes")
CONTROLS = "Controls, never told the new instruction"
LISTS = ("told", "differences", "causes", "warnings")
_MEASURE = Console()


def screen(summary: Summary, ending: Sequence[str] = (), width: int = WIDTH) -> str:
    """At most HEIGHT lines, with those of `ending`, which are for pasting and so are not wrapped.

    If not all fits, the blank lines go, and the notes. Then the longest list loses its last item,
    until each has one. Then the rates lose their last row, with its controls, and so do the tables
    of methods and of drops. Last go the lists.
    """
    layout = _Layout(summary, width, is_brief=True)
    room = HEIGHT - sum(math.ceil(cell_len(line) / width) or 1 for line in ending)
    counts = {name: min(size, HEIGHT) for name, size in layout.sizes.items()}
    if len(lines := layout.lines(counts, spaced=True)) > room:
        notes = (["warnings"], len(summary.warnings) or 1)
        rates = ["rates", "methods", "drops"]
        for names, least in (notes, (LISTS, 1), (rates, 1), (LISTS, 0), (rates, 0)):
            while len(lines := layout.lines(counts, spaced=False)) > room:
                if not (longer := [name for name in names if counts[name] > least]):
                    break
                counts[max(longer, key=lambda name: len(layout.part(name, counts[name])))] -= 1
    return "\n".join([*lines, *ending])


def in_full(summary: Summary, width: int = WIDTH) -> str:
    """The same with nothing cut. It has no warnings, since all caveats follow the tables."""
    layout = _Layout(summary, width, is_brief=False)
    return "\n".join(layout.lines(layout.sizes, spaced=True)[:-1])


def job_line(summary: Summary) -> str:
    """How one job of a sweep did, for someone who watches the sweep."""
    first, *others = [group for group in summary.groups if not group.is_control] or summary.groups
    if not others and first.success_rate.n:
        return f"Done: it {DEEDS[first.kind].words} in {count_text(first.success_rate)}."
    counts = summary.results.counts
    scored = f"{counts.n} of {counts.planned} episodes scored"
    return f"Done: {'; '.join(filter(None, [scored, counts.left_out()]))}."


def under_rate(group: EpisodeGroup, summary: Summary) -> list[str]:
    """What the group's rate leaves out, and then the remarks on it."""
    return list(filter(None, [left_out_text(group.success_rate), *summary.remarks[group]]))


def warnings_and_notes(summary: Summary) -> tuple[str, list[str]]:
    """Under one heading."""
    return "Warnings" if summary.warnings else "Notes", [*summary.warnings, *summary.notes]


def figures_of(group: EpisodeGroup) -> tuple[str, ...]:
    """The values of FIGURES."""
    rate = group.success_rate
    if not rate.n:
        return "none", "-", "-", "0"
    share = f"{whole_percent(rate.k / rate.n)}%"
    scenes = str(group.counts.scenes)
    return f"{rate.k} of {rate.n}", share, interval_words(rate), scenes


@dataclass(frozen=True)
class _Layout:
    summary: Summary
    width: int
    is_brief: bool
    """Whether a long sentence is cut short, and the warnings are shown."""

    @cached_property
    def sizes(self) -> dict[str, int]:
        """How many items each part has."""
        sizes = {name: len(items) for name, (_, items) in self._lists.items()}
        methods = sum(len(table.shown) for table in self.summary.answer_tables)
        return sizes | {
            "rates": len(self._rows),
            "methods": methods,
            "drops": sum(map(len, self.summary.series_by_factor)),
        }

    def lines(self, counts: dict[str, int], spaced: bool) -> list[str]:
        """The screen with `counts` items of each part."""
        told, differences, causes, warnings = (self.part(name, counts[name]) for name in LISTS)
        rates, controls = (self.part(name, counts["rates"]) for name in ("rates", "controls"))
        methods = self.part("methods", counts["methods"])
        methods = methods + [""] * bool(spaced and methods and rates)
        answer, drops = methods + rates + differences, self.part("drops", counts["drops"])
        blocks = filter(None, [told, answer, drops, controls, causes, warnings])
        return [line for block in blocks for line in (*block, *[""] * spaced)]

    def part(self, name: str, count: int) -> list[str]:
        """The lines of one part's first `count` items."""
        if (name, count) not in self._parts:
            drawn = {"rates": self._rates, "controls": self._controls, "methods": self._methods}
            draw = (drawn | {"drops": self._drops}).get(name)
            self._parts[name, count] = draw(count) if draw else self._list(name, count)
        return self._parts[name, count]

    @cached_property
    def _parts(self) -> dict[tuple[str, int], list[str]]:
        return {}

    @cached_property
    def _lists(self) -> dict[str, tuple[str, Sequence[Sequence[str]]]]:
        """Each list's title, and its items. The sentences of one item are shown together."""
        summary = self.summary
        told = [f'{when}: "{each}"' for when, each in summary.told]
        first, later = told[:2], told[2:]
        if among := summary.told_among:
            first[-1] += f" ({among})"
        heading, warnings = warnings_and_notes(summary)
        return {
            "told": ("", [first, *zip(later)] if told else []),
            "differences": ("", [*zip(summary.differences)]),
            "causes": ("Why episodes failed", [*zip(summary.causes)]),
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
    def _rows(self) -> list[list[EpisodeGroup]]:
        """Each rate with its controls, which expose a cheat and so are never left off without it.

        Whole conditions come first, so that like stands beside like.
        """
        summary = self.summary
        tests = (group for each in summary.other_conditions for group in each.groups)
        rows = [[group, *group.controls_among(summary.groups)] for group in tests]
        placed = {group for row in rows for group in row}
        return rows + [[e] for each in summary.controls for e in each.groups if e not in placed]

    def _shown(self, count: int) -> list[EpisodeGroup]:
        shown = dict.fromkeys(group for row in self._rows[:count] for group in row)
        return sorted(shown, key=lambda group: self.summary.policies.index(group.policy_name))

    def _methods(self, count: int) -> list[str]:
        """Each row's remarks follow its table. Cited rows are the first to be left off."""
        lines, room = [], count
        for each in self.summary.answer_tables:
            rows = sorted(each.shown, key=lambda row: row.cited is not None)[:room]
            room -= len(rows)
            if rows:
                grid = each.grid([row for row in each.shown if row in rows], is_brief=True)
                lines += to_text(grid, self.width).splitlines()
                remarks = [f"{row.name} on {row.remark}" for row in rows if row.remark]
                for text in (*remarks, " ".join(each.notes)):
                    lines += self._wrapped(text, whole=True) if text else []
        return [*lines, *_more(self.sizes["methods"] - count)]

    def _drops(self, count: int) -> list[str]:
        """Grids of kinds and levels, under a legend for each factor."""
        lines, room = [], count
        for found in self.summary.series_by_factor:
            lines += self._wrapped(legend(found))
            lines += self._abreast([grid for each in found[:room] for grid in each.grids])
            room -= len(found[:room])
        return [*lines, *_more(self.sizes["drops"] - count)]

    def _abreast(self, tables: Sequence[Table]) -> Iterator[str]:
        """Two side by side, where there is room."""
        half = self.width // 2
        for pair in itertools.batched(tables, 2):
            grids = [to_text(each, self.width - len(GAP)).splitlines() for each in pair]
            if any(cell_len(line) > half - len(GAP + GAP) for grid in grids for line in grid):
                grids = [[line for grid in grids for line in grid]]
            for parts in itertools.zip_longest(*grids, fillvalue=""):
                padded = (GAP + part + " " * (half - cell_len(GAP + part)) for part in parts)
                yield "".join(padded).rstrip()

    def _rates(self, count: int) -> list[str]:
        tests = [group for group in self._shown(count) if not group.is_control]
        return [*self._tables(tests), *_more(len(self._rows) - count)]

    def _controls(self, count: int) -> list[str]:
        """Those that were never told the new instruction get one sentence for each policy."""
        controls = [group for group in self._shown(count) if group.is_control]
        untold = {group.policy_name for group in controls if group.kind == "control"}
        said = [each for name, each in self.summary.untold_controls.items() if name in untold]
        return [
            *([CONTROLS] if said else []),
            *(line for each in said for line in self._wrapped(each, GAP, whole=True)),
            *self._tables([group for group in controls if group.kind != "control"]),
        ]

    def _tables(self, groups: Sequence[EpisodeGroup]) -> Iterator[str]:
        for kind in dict.fromkeys(group.kind for group in groups):
            yield from self._table([group for group in groups if group.kind == kind])

    def _table(self, groups: Sequence[EpisodeGroup]) -> Iterator[str]:
        """A row for each, with its remarks below it. What all of them share is said once, above."""
        first, shared = groups[0], shared_flags(groups)
        is_alike = len({group.condition_name for group in groups}) == 1
        deed = DEEDS[first.kind].words
        title = f"{first.condition_heading}: {deed}" if is_alike else deed.capitalize()
        yield from self._wrapped(f"Controls. {title}" if first.is_control else title)

        who = (flagged(e.policy_name, [f for f in e.flags if f not in shared]) for e in groups)
        names = [printable(each) for each in who]
        if not is_alike:
            column = min(max(map(cell_len, names)), self.width // 4)
            names = [
                name + " " * (column - cell_len(name)) + GAP + printable(group.condition_name)
                for name, group in zip(names, groups, strict=True)
            ]
        head = (flagged("", shared).strip(), *FIGURES)
        rows = [(name, *figures_of(group)) for name, group in zip(names, groups, strict=True)]
        widths = [max(map(cell_len, column)) for column in zip(head, *rows, strict=True)]
        widths[0] = max(min(widths[0], self.width - sum(widths[1:]) - len(GAP) * len(head)), 1)
        yield from self._row(head, widths)
        for group, row in zip(groups, rows, strict=True):
            yield from self._row(row, widths)
            for remark in under_rate(group, self.summary):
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
