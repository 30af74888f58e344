"""What a reader does with the page."""

import csv
import io

import av
import numpy as np

from galahad.analysis.clips import tags_for

IS_IN_VIEW = """e => {
  const { left, right, top, bottom } = e.getBoundingClientRect();
  const at = (y) => document.elementFromPoint((left + right) / 2, y);
  return left >= 0 && right <= innerWidth && [top + 2, bottom - 2].every((y) => e.contains(at(y)));
}"""
UNEXPLAINED = """() => {
  const leads = (e) => [e, ...e.querySelectorAll("a")].some((link) =>
    document.getElementById(link.hash?.slice(1))?.matches("#words dt"));
  const places = `.grid th, #list th, article h3, #controls :is(h3, h4), .result p:first-child,
    .ways span, td.outcome, .flag:not([href^="#clip"]), .term, .help`;
  return [...document.querySelectorAll(places)].filter((e) => !leads(e)).map((e) => e.textContent);
}"""
COVERED = """all => all.filter((text) => {
  const a = text.getBBox();
  return text.getAttribute("visibility") === "hidden" || all.some((other) => {
    const b = other.getBBox();
    return other !== text && a.x < b.x + b.width && b.x < a.x + a.width
      && a.y < b.y + b.height && b.y < a.y + a.height;
  });
}).map((text) => text.textContent)"""


class Reader:
    """Each action waits until the list has been drawn again."""

    def __init__(self, page):
        self.page = page

    def settled(self):
        self.page.wait_for_selector("#list[aria-busy=false]", state="attached")
        return self

    def click(self, selector):
        self.page.locator(selector).first.click()
        return self.settled()

    def choose(self, name, value):
        self.page.select_option(f"#filter-{name}", value)
        return self.settled()

    def search(self, words):
        self.page.fill("#search", words)
        return self.settled()

    def press(self, key):
        self.page.keyboard.press(key)
        return self.settled()

    def reload(self):
        self.page.reload()
        return self.settled()

    def back(self):
        self.page.evaluate("new Promise((done) => { onpopstate = () => done(); history.back(); })")
        return self.settled()

    def paste(self, address):
        self.page.evaluate(
            "a => new Promise((done) => { onpopstate = () => done(); location.hash = a; })", address
        )
        return self.settled()

    def has_focus(self, selector):
        return self.page.locator(selector).first.evaluate("e => e === document.activeElement")

    def is_in_view(self, selector):
        """Whether all of it is on the screen, and under no bar."""
        return self.page.locator(selector).first.evaluate(IS_IN_VIEW)

    def unexplained(self):
        """The headings, verdicts and badges that don't lead to an entry of the glossary."""
        return sorted(set(self.page.evaluate(UNEXPLAINED)))

    def covered_labels(self):
        """The labels of the player that are hidden, or lie on another."""
        return self.page.locator(".scene text").evaluate_all(COVERED)

    def text(self, selector):
        return " ".join(self.page.locator(selector).first.text_content().split())

    def column(self, name):
        return self.page.locator(f"tr.episode > td.{name}").all_text_contents()

    def download(self, selector):
        with self.page.expect_download() as started:
            self.page.click(selector)
        return started.value.path().read_bytes()

    def download_rows(self, selector):
        text = self.download(selector).decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text, newline="")))

    def video_width(self, selector):
        return self.page.locator(selector).first.evaluate(
            "v => v.videoWidth || new Promise((done) => {"
            "  v.onloadedmetadata = v.onerror = () => done(v.videoWidth); v.load(); })"
        )

    def hand_at(self, step):
        """In metres: the world's x and y at which the player draws the hand."""
        self.page.get_by_role("slider").fill(str(step))
        across, down = self.page.locator(".scene .hand").evaluate(
            "g => { const { e, f } = g.transform.baseVal[0].matrix; return [e, f]; }"
        )
        return down / 1000, across / 1000


def write_clip(path, shows=None):
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        container.metadata.update(tags_for(shows) if shows else {})
        stream = container.add_stream("h264", rate=20, width=64, height=48, pix_fmt="yuv420p")
        frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
        container.mux([*stream.encode(frame), *stream.encode()])
