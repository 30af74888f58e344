"""report.html in headless Chromium: the one on PATH, or the one that $CHROMIUM names."""

import os
import shutil

import av
import numpy as np
import pytest

from galahad.reporting.page import data
from tests.reporting.folders import HOSTILE, episodes, in_turn, make_run, report_of

NAMES = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def open_page(browser):
    """Any script error, or any request for something that isn't a local file, fails the test."""
    faults = []
    context = browser.new_context(offline=True)
    context.set_default_timeout(180_000)

    def opened(folder, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto((folder / "report.html").as_uri())
        return page

    yield opened
    context.close()
    assert not faults


def write_clip(path):
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", rate=20, width=64, height=48, pix_fmt="yuv420p")
        frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
        container.mux([*stream.encode(frame), *stream.encode()])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    plain = in_turn(("COMPLETED_B", 20), ("KEPT_A", 8), ("COMPLETED_B", 1, {"agrees": False}))
    odd = in_turn(
        ("KEPT_A", 1, {"instruction_B": HOSTILE, "separation": 0.1, "claim": HOSTILE}),
        ("error", 1, {"error": HOSTILE}),
        ("missing", 1),
        arm=HOSTILE,
    )
    runs = [
        make_run(root / "a", plain, "plain", traces=True, audits=True),
        make_run(root / "b", odd, "odd", {"policy": {"path": HOSTILE}}, True, caveats=[HOSTILE]),
    ]
    write_clip(root / f"a/clips/{runs[0].rows()[3].episode_id}.mp4")
    write_clip(root / "a/clips/side by side #1.mp4")
    report_of(*runs).write_summary(root)
    return root


def column(page, number):
    return page.locator(f"tr.episode > td:nth-child({number})").all_text_contents()


def video_width(video):
    return video.evaluate(
        "v => v.videoWidth || new Promise((done) => {"
        "  v.onloadedmetadata = v.onerror = () => done(v.videoWidth); v.load(); })"
    )


def test_the_answer_comes_first(open_page, folder):
    page = open_page(folder)
    answer = page.inner_text("#answer")
    assert (
        "plain [audit disagrees] in 21 of 29 episodes (72.4%; 95% interval 54.3 to 85.3" in answer
    )
    assert "32 planned = 30 ok + 1 error + 1 missing" in page.inner_text("#counts.alert")
    sections = page.locator("main > section").evaluate_all("all => all.map((s) => s.id)")
    assert sections == ["tables", "plots", "clips", "episodes", "provenance", "caveats"]
    drawn = page.locator("#plots img").evaluate_all("all => all.map((i) => i.naturalWidth > 0)")
    assert drawn == [True, True]


def test_sorting_filtering_and_paging(open_page, folder):
    page = open_page(folder)
    assert page.inner_text("#showing") == "1 to 25 of 32"
    assert column(page, 2)[1:3] == ["error", "missing"]
    page.click("#next")
    assert column(page, 2) == ["KEPT_A"] * 6 + ["COMPLETED_B"]
    assert page.is_disabled("#next")

    page.click("#list th:has-text('separation')")
    assert column(page, 7)[:2] == ["0.100", "0.372"]
    page.click("#list th:has-text('trial')")
    page.click("#list th:has-text('trial')")
    assert column(page, 5)[:3] == ["28", "27", "26"]

    page.select_option("#verdict", "KEPT_A")
    assert page.inner_text("#showing") == "1 to 9 of 9"
    page.select_option("#arm", label="plain")
    assert page.inner_text("#showing") == "1 to 8 of 8"
    page.fill("#search", "no such thing")
    assert page.inner_text("#showing") == "No episode matches."


def test_an_episode_shows_its_path_audit_and_clip(open_page, folder):
    page = open_page(folder)
    page.select_option("#audit", "disagrees")
    assert "The new goal never held." in page.inner_text(".detail")
    # The made-up hand turns at the swap, and ends over the basket at x = 0, y = 0.26.
    points = page.get_attribute(".detail polyline.second", "points").split()
    assert (points[0], points[-1]) == ("-120,-130", "260,0")

    page.select_option("#audit", "")
    page.check("#with-clip")
    assert column(page, 5) == ["3"]
    assert video_width(page.locator(".detail video")) == 64


def test_clips_too_large_to_embed_are_linked(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MAX_EMBEDDED_BYTES", 0)
    run = make_run(tmp_path / "a run", episodes("KEPT_A", 1))
    write_clip(run.path / "clips/side by side #1.mp4")
    report_of(run).write_summary(tmp_path / "out")
    assert video_width(open_page(tmp_path / "out").locator("#clips video")) == 64


def test_users_text_stays_text(open_page, folder):
    page = open_page(folder)
    page.fill("#search", "把牛奶 kept_a")
    for place in ("#answer", "#bars", "#table-by_arm", "#table-serving", "#caveats", ".detail"):
        assert HOSTILE in page.text_content(place)
    assert page.locator("img[onerror]").count() == 0
    assert page.evaluate("window.hacked") is None


def test_a_narrow_screen_never_scrolls_sideways(open_page, folder):
    page = open_page(folder, width=360)
    page.locator("tr.episode").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".detail svg").bounding_box()["width"] <= 360


def test_a_damaged_trace_costs_one_drawing(open_page, tmp_path):
    run = make_run(tmp_path / "run", episodes("KEPT_A", 2), traces=True)
    (run.episode_dir(run.rows()[0].episode_id) / "traj.npz").write_bytes(b"cut")
    report_of(run).write_summary(tmp_path)
    page = open_page(tmp_path)
    assert page.locator("tr.episode svg").count() == 1
    assert "Damaged, and not drawn: 1 trace." in page.inner_text("#caveats")


@pytest.mark.thorough
def test_twenty_thousand_episodes_stay_usable(open_page, tmp_path):
    run = make_run(tmp_path / "run", in_turn(("KEPT_A", 19_999), ("COMPLETED_B", 1)))
    report_of(run).write_summary(tmp_path)
    page = open_page(tmp_path)
    assert page.inner_text("#showing") == "1 to 25 of 20000"
    assert page.locator("*").count() < 10_000
    page.click("#list th:has-text('min_dB_post')")
    assert (column(page, 2)[0], column(page, 5)[0]) == ("COMPLETED_B", "19999")
