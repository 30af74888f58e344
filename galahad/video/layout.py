"""Lay out one frame: banner, panels, timelines and caption."""

import functools
from collections.abc import Sequence

from PIL import Image, ImageDraw

from galahad.records.schema import turn_steps
from galahad.tasks.goals import command_of
from galahad.video import labels
from galahad.video.framing import Framing
from galahad.video.overlay import (
    GREY,
    HEADING,
    INK,
    SERIES_HEIGHT,
    STRIP_HEIGHT,
    TRACK,
    WHITE,
    Ring,
    draw_flash,
    draw_headline,
    draw_marks,
    draw_note,
    draw_policy_view,
    draw_series,
    spans,
    turn_color,
)
from galahad.video.rendering import EpisodeFrames
from galahad.video.text import Box, write

NARROWEST_PANEL = 560  # Pixels. The caption would be unreadable beside a narrower one.
PAUSE_SECONDS = 0.5

# Heights from the top down, in hundredths of a panel's width.
MARGIN, BANNER, TITLE, TIMELINE, RATES, CAPTION = 2.2, 12.0, 10.5, 8.0, 7.0, 7.6


class FrameLayout:
    """Draws any frame of a clip, from the rendered images of its one or two sides."""

    def __init__(self, sides: Sequence[EpisodeFrames], framing: Framing, caption: str) -> None:
        self._sides, self._caption = sides, caption
        self._hands = [framing.hand(index) for index in range(len(sides))]
        self._rings = [_rings(each, framing, index) for index, each in enumerate(sides)]
        self.last_step = max(each.trace.n_steps for each in sides)

        left, top, right, bottom = framing.crop
        width = max(right - left, NARROWEST_PANEL)
        height = round(width * (bottom - top) / (right - left))
        self._unit = unit = width / 100
        margin, above = round(MARGIN * unit), round((MARGIN + BANNER + TITLE) * unit)
        lefts = [margin + index * (width + margin) for index in range(len(sides))]
        self.panels = [(x, above, x + width, above + height) for x in lefts]
        """Where each picture lies in a frame."""
        caption_lines = 1 if len(sides) == 2 else 1.4
        # What the base rates leave out takes two more lines.
        self._rates = RATES * (2 if any(each.episode.arm.counts.reasons for each in sides) else 1)
        self._charts = TIMELINE + SERIES_HEIGHT * max(len(each.series) for each in sides)
        self._charts += HEADING * any(each.series_count > len(each.series) for each in sides)
        self._timeline = self._charts + (STRIP_HEIGHT if sides[0].cameras else 0)
        """With the policy's series and its view, which lie under it."""
        below = (self._timeline + self._rates + CAPTION * caption_lines + MARGIN / 2) * unit
        # H.264 stores colour at half size, so both sides must be even.
        self.size = (_even(lefts[-1] + width + margin), _even(above + height + below))
        self._backdrop = functools.cache(self._draw_backdrop)

    def frame(self, step: int, flash: float | None = None) -> Image.Image:
        """With `flash`, from 1 down to 0, the frame is one of those held at a swap."""
        banners = tuple(labels.banner(each.episode, step) for each in self._sides)
        frame = self._backdrop(banners).copy()
        for index, box in enumerate(self.panels):
            frame.paste(self._picture(index, step, flash), box[:2])
            self._draw_timeline(ImageDraw.Draw(frame), self._sides[index], box, step)
            self._draw_series(frame, self._sides[index], box, step)
            self._draw_policy_view(frame, self._sides[index], box, step)
        return frame

    def _draw_series(self, frame: Image.Image, side: EpisodeFrames, panel: Box, step: int) -> None:
        """Series of one name have one scale on both sides, so that they can be compared."""
        left, _, right, under = map(round, panel)
        every = [series for each in self._sides for series in each.series]
        for index, series in enumerate(side.series):
            values = [v for each in every if each.name == series.name for v in each.values]
            chart = draw_series(
                right - left, series, (min(values), max(values)), step, self.last_step
            )
            top = under + round((TIMELINE + index * SERIES_HEIGHT) * self._unit)
            frame.paste(chart, (left, top))
        if side.series_count > len(side.series):
            note = f"The first {len(side.series)} of {side.series_count} series."
            bottom = under + self._charts * self._unit
            box = (left, bottom - HEADING * self._unit, right, bottom)
            write(ImageDraw.Draw(frame), note, box, 2.3 * self._unit, GREY)

    def _draw_policy_view(
        self, frame: Image.Image, side: EpisodeFrames, panel: Box, step: int
    ) -> None:
        if side.cameras is not None:
            left, _, right, under = map(round, panel)
            row = min(step, side.trace.n_steps)
            views = side.views(row)
            strip = draw_policy_view(right - left, views, side.cameras.unsent, side.trace, row)
            frame.paste(strip, (left, under + round(self._charts * self._unit)))

    def _picture(self, index: int, step: int, flash: float | None) -> Image.Image:
        side, (left, top, right, bottom) = self._sides[index], self.panels[index]
        end, changes = side.trace.n_steps, labels.changes(side.meta)
        row = min(step, end)
        picture = side.picture(row).resize((right - left, bottom - top), Image.Resampling.LANCZOS)
        draw_marks(picture, row, self._hands[index], changes, self._rings[index])
        if step >= end and step > 0:
            draw_headline(
                picture, labels.ending(side.episode.row, not side.episode.arm.is_control), WHITE
            )
        if step > end:
            draw_note(picture, "episode ended; last frame held to stay in step")
        elif flash is not None:
            if step in changes:
                draw_flash(picture, flash, spans(changes, step)[-1][2])
            draw_note(picture, f"video paused for {PAUSE_SECONDS} s")
        return picture

    def _draw_backdrop(self, banners: tuple[tuple[str, str, int], ...]) -> Image.Image:
        """All that stays the same for as long as the instructions do."""
        unit, frame = self._unit, Image.new("RGB", self.size, WHITE)
        draw = ImageDraw.Draw(frame)
        spans_across = [(left, right) for left, _, right, _ in self.panels]
        whole = (spans_across[0][0], spans_across[-1][1])
        for span, banner in zip(
            [whole] if len(set(banners)) == 1 else spans_across, banners, strict=False
        ):
            self._draw_banner(draw, span, *banner)
        for side, (left, top, right, bottom) in zip(self._sides, self.panels, strict=True):
            episode = side.episode
            title = (left, top - 9.4 * unit, right, top - 4.4 * unit)
            write(draw, episode.arm.plain_label, title, 3.9 * unit, INK, bold=True)
            subtitle = (left, top - 4.4 * unit, right, top - 0.8 * unit)
            write(draw, labels.subtitle(episode), subtitle, 2.6 * unit, GREY)
            heading, rates = labels.base_rates(episode)
            start, divide, end = (
                bottom + (self._timeline + y) * unit for y in (0, RATES / 2, self._rates)
            )
            write(draw, heading, (left, start, right, divide), 2.5 * unit, INK)
            write(draw, rates, (left, divide, right, end), 2.5 * unit, INK)
        start = self.panels[0][3] + (self._timeline + self._rates) * unit
        caption = (whole[0], start, whole[1], self.size[1] - MARGIN / 2 * unit)
        write(draw, self._caption, caption, 2.3 * unit, GREY)
        return frame

    def _draw_banner(
        self, draw: ImageDraw.ImageDraw, span: tuple[int, int], heading: str, text: str, turn: int
    ) -> None:
        unit, (left, right) = self._unit, span
        top, bottom = MARGIN * unit, (MARGIN + BANNER) * unit
        draw.rounded_rectangle((left, top, right, bottom), unit, turn_color(turn))
        inner_left, inner_right, divide = left + 2 * unit, right - 2 * unit, top + 4 * unit
        heading_box = (inner_left, top + unit, inner_right, divide)
        write(draw, heading, heading_box, 2.3 * unit, INK, align=0.5)
        text_box = (inner_left, divide, inner_right, bottom - 0.4 * unit)
        write(draw, text, text_box, 4.6 * unit, INK, bold=True, align=0.5)

    def _draw_timeline(
        self, draw: ImageDraw.ImageDraw, side: EpisodeFrames, panel: Box, step: int
    ) -> None:
        unit, (left, _, right, under) = self._unit, panel
        top, bottom = under + 1.6 * unit, under + 2.8 * unit
        end, swaps = side.trace.n_steps, turn_steps(side.meta)
        now = min(step, end)

        def x(at: int) -> float:
            return left + (right - 1 - left) * at / max(self.last_step, 1)

        draw.rectangle((left, top, x(end), bottom), TRACK)
        for first, last, color in spans(labels.changes(side.meta), now):
            draw.rectangle((x(first), top, x(last), bottom), color)
        words = (bottom + 0.9 * unit, bottom + 4.2 * unit)
        counter = f"step {now} of {end}"
        write(
            draw, counter, (right - 26 * unit, words[0], right, words[1]), 2.4 * unit, INK, align=1
        )
        for swap in swaps:
            mark = (
                x(swap) - 0.2 * unit,
                top - 0.8 * unit,
                x(swap) + 0.2 * unit,
                bottom + 0.8 * unit,
            )
            draw.rectangle(mark, INK)
        if swaps:
            room = (22 if len(swaps) == 1 else 34) * unit
            start = min(max(x(swaps[0]) - 7 * unit, left), right - 26 * unit - room)
            box = (start, words[0], start + room, words[1])
            write(draw, labels.tick(side.meta), box, 2.4 * unit, INK)


def _rings(side: EpisodeFrames, framing: Framing, index: int) -> list[Ring]:
    meta = side.meta
    is_lone_swap = not meta.earlier_turns and not command_of(meta.new_goal)
    first = "both" if is_lone_swap and meta.A == meta.B else "first"
    roles = {meta.A: (first, turn_color(0))}
    for number, turn in enumerate(meta.planned_turns, start=1):
        role = f"switch {number}" if meta.earlier_turns else "new"
        roles.setdefault(turn.subject, (role, turn_color(number)))
    return [
        Ring(labels.ring(role, name), color, framing.rings(name, index))
        for name, (role, color) in roles.items()
        if name is not None
    ]


def _even(length: float) -> int:
    return 2 * round(length / 2)
