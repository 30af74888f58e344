"""Headless Chromium: the one on PATH, or the one that $CHROMIUM names."""

import os
import shutil

import pytest

from galahad.records.schema import PolicyTraits
from tests.reporting.folders import HOSTILE, in_turn, make_run, report_of
from tests.reporting.page.reader import Reader, write_clip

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


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright keeps an event loop running in this thread."""
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def open_page(browser):
    """Any script error, or any request for something that isn't a local file, fails the test."""
    faults = []
    context = browser.new_context(offline=True)
    context.set_default_timeout(180_000)

    def note_request(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            faults.append(request.url)

    def opened(folder, address="", width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", note_request)
        page.goto((folder / "report.html").as_uri() + address)
        return Reader(page).settled()

    yield opened
    context.close()
    assert not faults


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A policy with its control, and one whose every text is hostile."""
    root = tmp_path_factory.mktemp("page")
    plain = in_turn(("COMPLETED_B", 20), ("KEPT_A", 8), ("COMPLETED_B", 1, {"agrees": False}))
    held = in_turn(("KEPT_A", 3), sends="nothing", schedule="hold", arm="plain/hold")
    odd = in_turn(
        ("KEPT_A", 1, {"instruction_B": HOSTILE, "separation": 0.1, "claim": HOSTILE}),
        ("error", 1, {"error": HOSTILE}),
        ("missing", 1),
        arm=HOSTILE,
    )
    served = {"policy": {"path": HOSTILE}}
    runs = [
        make_run(root / "a", plain + held, "plain", traces=True, audits=True, run_id="aaa"),
        make_run(
            root / "b",
            odd,
            "odd",
            served,
            traces=True,
            caveats=[HOSTILE],
            run_id="bbb",
            traits=PolicyTraits(scripted=True),
        ),
    ]
    ours, theirs = (run.rows() for run in runs)
    write_clip(root / f"a/clips/{ours[3].episode_id}.mp4")
    pair = [("bbb", theirs[0].episode_id), ("aaa", ours[0].episode_id)]
    write_clip(root / "a/clips/renamed #1.mp4", pair)
    report_of(*runs).write_summary(root)
    return root
