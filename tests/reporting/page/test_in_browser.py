"""report.html, used as a reader would use it."""

import io
import json
import re
import shlex
from itertools import cycle

import numpy as np
import pytest
from PIL import Image

from galahad.records.series import SERIES_FILE
from galahad.reporting.page import data, traces
from tests.reporting.folders import HOSTILE, episodes, in_turn, make_run, report_of
from tests.reporting.matrix import matrix_run
from tests.reporting.page.reader import write_clip

pytestmark = pytest.mark.slow

KEPT = "kept to the first instruction"
STEPS = (0, 5, 20, 35, 50, 65, 80, 100, 120, 140, 160, 185)


def test_the_answer_leads_to_one_policys_failures(open_page, folder):
    reader = open_page(folder)
    page = reader.page
    assert "plain followed the new instruction in 21 of 29 episodes (72%" in reader.text("#answer")
    assert "1 episode broke down. 1 episode did not run." in reader.text("#answer .alert")
    assert "finished the first task in 3 of 3" in reader.text("#controls")
    assert (page.locator(".track").count(), page.locator("#controls .track").count()) == (2, 0)
    assert page.locator("#method details[open]").count() == 0

    reader.click(f"#answer a:text('8 {KEPT}')")
    assert reader.column("outcome") == [KEPT] * 8
    assert page.input_value("#filter-policy") == "plain"
    reader.choose("condition", "").choose("outcome", "failed")
    assert reader.text("#showing") == "8 episodes."  # The control's three are no failures.

    reader.click("#answer a.term:text('95% interval')")
    assert page.locator("#word-95-interval + dd").is_visible()
    assert page.input_value("#filter-outcome") == "failed"


def test_the_address_holds_every_choice(open_page, folder):
    reader = open_page(folder)
    page = reader.page

    def state():
        controls = page.locator("#filters > *").evaluate_all("all => all.map((c) => c.value)")
        opened = page.locator(".detail .counter").all_text_contents()
        return controls, reader.text("#showing"), reader.column("trial"), opened

    states = [state()]
    for act in (
        lambda: reader.choose("policy", "plain"),
        lambda: reader.search("juice"),
        lambda: reader.click("th.trial button"),
        lambda: reader.click("th.trial button"),
        lambda: reader.click("#next"),
        lambda: reader.click("tr.episode").click(".jumps .turn"),
    ):
        act()
        states.append(state())
    assert states[-1][1:3] == ("21 to 32 of 32 episodes.", list("876543221100"))
    assert states[-1][3] == ["step 12 of 60"]

    reader.reload()
    assert state() == states.pop()
    while states:
        reader.back()
        assert state() == states.pop()


def test_a_link_to_what_is_not_there_says_so(open_page, folder):
    reader = open_page(folder, "#episodes?policy=gone&open=a/b&page=-3&sort=x&at=y")
    assert reader.text("#showing").startswith("No episode matches. The episode that the link")
    assert reader.page.input_value("#filter-policy") == "gone"
    assert reader.click("#clear").text("#showing") == "1 to 20 of 35 episodes."


def test_the_keyboard_never_loses_its_place(open_page, folder):
    reader = open_page(folder)
    page = reader.page
    page.focus("#next")
    reader.press("Enter").press("Enter")
    assert reader.text("#showing") == "21 to 35 of 35 episodes."
    assert page.evaluate("document.activeElement.id") == "next"
    page.locator("tr.episode button").nth(2).focus()
    for expanded in ("true", "false"):
        reader.press("Space")
        assert page.locator(".detail").count() == (expanded == "true")
        assert page.evaluate("document.activeElement.ariaExpanded") == expanded


def test_an_episode_is_told_and_played(open_page, folder):
    reader = open_page(folder, "#episodes?audit=disagrees")
    assert "The audit disagrees: The new goal never held." in reader.text(".story")
    # The made-up hand turns at the switch, and ends over the basket.
    assert reader.hand_at(60) == (0, 0.26)
    assert reader.hand_at(12) == (-0.13, -0.12)
    assert reader.text(".banner b") == "Pick the juice"
    reader.press("ArrowLeft")
    assert reader.text(".banner b") == "Pick the milk"
    reader.page.get_by_label("Speed").select_option("4")
    reader.click(".play").page.wait_for_url("**at=60")
    assert (reader.text(".counter"), reader.text(".play")) == ("step 60 of 60", "Play")


@pytest.mark.parametrize("max_frames", [10**6, 500])
def test_the_player_shows_what_was_recorded(open_page, tmp_path, monkeypatch, max_frames):
    monkeypatch.setattr(traces, "MAX_FRAMES", max_frames)
    monkeypatch.setattr(traces, "TRACES_A_BLOCK", 2)
    draw = np.random.default_rng(0)
    hands = [draw.uniform(-2, 2, (steps + 1, 3)) for steps in (300, 13, 401, 290)]
    specs = in_turn(*(("KEPT_A", 1, {"hand": h, "n_steps": len(h) - 1}) for h in hands))
    report_of(make_run(tmp_path / "run", specs, traces=True)).write_summary(tmp_path)
    reader = open_page(tmp_path)
    is_thinned = max_frames == 500
    assert ("one step in 3 of each episode" in reader.text("#episodes")) == is_thinned
    for number in (0, 3):
        reader.click(f"tr.episode:nth-child({number + 1 + bool(number)})")
        hand = hands[number]
        for step in (0, 12, 99 if is_thinned else 100, len(hand) - 1):
            assert reader.hand_at(step) == pytest.approx(hand[step, :2], abs=0.00051)


def test_clips_and_episodes_lead_to_each_other(open_page, folder):
    reader = open_page(folder, "#episodes?clip=yes")
    assert sorted(reader.column("trial")) == ["0", "0", "3"]
    reader.click("#clips a:text('Open the right episode')")
    assert "plain, switch at step 12" in reader.text(".about")
    assert reader.video_width(".detail video") == 64
    reader.click(".about li a:text('nothing new said')")
    assert "As a control, it was told nothing more." in reader.text(".story")


def test_a_large_clip_is_linked_and_the_command_is_quoted(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MAX_EMBEDDED_BYTES", 0)
    name = "-it's $(a) run"
    run = make_run(tmp_path / name, episodes("KEPT_A", 1), traces=True)
    write_clip(run.path / "clips/side by side #1.mp4")
    (run.path / "clips/cut short.mp4").write_bytes(b"")
    report_of(run).write_summary(tmp_path)
    reader = open_page(tmp_path)
    assert reader.video_width("#clips figure:has-text('side by side') video") == 64
    assert "plays only beside its file" in reader.text("#clips")
    assert shlex.split(reader.text(".command code")) == [
        *("galahad", "video", f"./{name}", f"--episode={run.rows()[0].episode_id}")
    ]


def test_a_square_of_the_heatmap_leads_to_its_episodes(open_page, tmp_path):
    def outcome(episode):
        return "COMPLETED_B" if "bowl" in episode.instruction_B and episode.trial else "KEPT_A"

    small = ("task.names=[turn_on_the_stove,push_the_plate]", "task.trials=2", "swap.steps=[0,5]")
    report_of(matrix_run(tmp_path / "run", outcome, *small)).write_summary(tmp_path)
    reader = open_page(tmp_path)
    for row, column, expected in ((1, "the bowl on the plate", (2, 4)), (3, "wine", (0, 4))):
        headings = reader.page.locator(".heatmap thead th").all_text_contents()
        index = next(i for i, heading in enumerate(headings) if column in heading)
        square = f".heatmap tbody tr:nth-child({row}) > :nth-child({index + 1}) a"
        assert reader.page.get_attribute(square, "title").endswith("{} of {}".format(*expected))
        outcomes = reader.click(square).column("outcome")
        assert (outcomes.count("followed the new instruction"), len(outcomes)) == expected
        assert all(told.endswith(headings[index]) for told in reader.column("told"))


def test_users_text_stays_text(open_page, folder):
    reader = open_page(folder).search("把牛奶 kept_a")
    for place in ("#table-serving", "#caveats", ".story", ".record", "td.told", ".banner"):
        assert HOSTILE in reader.text(place)
    assert HOSTILE in reader.text("#answer")
    assert reader.page.locator("img[onerror]").count() == 0
    assert reader.page.evaluate("window.hacked") is None


def test_tables_plots_and_episodes_can_be_saved(open_page, folder):
    reader = open_page(folder, "#episodes?outcome=failed")
    rows = reader.download_rows("#save-episodes")
    assert list(rows[0]) == reader.page.locator("#list th button").all_text_contents()
    assert [row["Outcome"] for row in rows] == [KEPT] * 9
    rows = reader.download_rows("#save-records")
    assert [row["verdict"] for row in rows] == ["KEPT_A"] * 9
    assert f"'{HOSTILE}" in [row["instruction_B"] for row in rows]
    reader.click("#table-serving summary")
    assert f"'{HOSTILE}" in [r["value"] for r in reader.download_rows("#table-serving a[download]")]
    plot = "#plot-completion_by_separation"
    assert b"Control: plain" in reader.download(f"{plot} a[download]")
    picture = Image.open(io.BytesIO(reader.download(f"{plot} button")))
    assert picture.width == 1950 and picture.convert("L").getextrema()[0] < 60


def test_a_saved_table_is_the_one_on_the_screen(open_page, folder):
    reader = open_page(folder).click("#table-by_arm summary")
    table = reader.page.locator("#table-by_arm")
    rows = reader.download_rows("#table-by_arm a:text('Save as CSV')")
    assert list(rows[0]) == table.locator("th").all_text_contents()
    index = list(rows[0]).index("reached the new goal")
    shown = table.locator(f"td:nth-child({index + 1})").all_text_contents()
    assert [row["reached the new goal"] for row in rows] == shown
    assert b"21/29 72.4\\%" in reader.download("#table-by_arm a:text('LaTeX')")
    rows = reader.download_rows("#table-by_arm a:text('unrounded')")
    assert str(21 / 29) in [row["COMPLETED_B"] for row in rows]


def test_the_answer_can_be_saved(open_page, folder):
    reader = open_page(folder)
    rows = reader.download_rows("#answer a[download='answer.csv']")
    figures = ("episodes", "of scored", "rate", "if all left out had failed", "left out")
    assert sorted([row[name] for name in figures] for row in rows) == [
        ["0", "1", "0.0%", "0.0%", "1 ended in an error, 1 did not run"],
        ["0", "3", "0.0%", "", ""],
        ["21", "29", "72.4%", "", ""],
    ]
    assert rows[-1]["condition"].endswith("(control)")
    latex = reader.download("#answer a[download='answer.tex']").decode()
    assert latex.startswith("% Check: ") and "21 of 29" in latex


def test_a_pasted_address_is_brought_into_view(open_page, folder):
    reader = open_page(folder).paste("#episodes?policy=plain&outcome=failed")
    assert reader.text("#showing") == "8 episodes." and reader.is_in_view("#episodes h2")


def test_back_returns_to_where_the_reader_was(open_page, folder):
    reader = open_page(folder)
    for link in (f"#answer a:text('8 {KEPT}')", "tr.episode:nth-child(17) a.help"):
        reader.click(link)
        assert not reader.has_focus(link)
        assert reader.back().has_focus(link) and reader.is_in_view(link)
    twin = ".about li a:text('nothing new said')"
    assert reader.search("plain").click("tr.episode").click(twin).back().has_focus(twin)


def test_a_link_to_the_same_scene_keeps_the_filters(open_page, folder):
    followed = "followed the new instruction"
    reader = open_page(folder).choose("policy", "plain").choose("outcome", followed)
    reader.click("tr.episode").click(".about li a:text('nothing new said')")
    assert reader.page.input_value("#filter-outcome") == followed
    assert "As a control, it was told nothing more." in reader.text(".story")
    assert reader.text("#showing").endswith("doesn't match the filters.")
    assert reader.click("tr.episode").text("#showing") == "1 to 20 of 21 episodes."


@pytest.mark.parametrize(("width", "height"), [(1200, 600), (390, 660)])
def test_the_instruction_stays_in_view_of_the_scrubber(open_page, folder, width, height):
    reader = open_page(folder)
    reader.page.set_viewport_size({"width": width, "height": height})
    reader.click("tr.episode:has(svg) button")
    while not reader.has_focus(".scrubber input"):
        reader.press("Tab")
    assert reader.is_in_view(".banner") and reader.is_in_view(".scrubber")


def test_two_heatmaps_on_a_phone(open_page, tmp_path):
    small = ("task.names=[turn_on_the_stove]", "task.trials=1", f"swap.steps={list(STEPS)}")
    runs = [
        matrix_run(tmp_path / name, lambda _: "COMPLETED_B", *small, policy=name) for name in "ab"
    ]
    report_of(*runs).write_summary(tmp_path)
    reader = open_page(tmp_path, width=390)
    page = reader.page
    assert "/".join(map(str, STEPS)) in reader.text("#answer h3")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(reader.is_in_view(f"nav a[href='#{name}']") for name in ("answer", "words"))
    assert page.locator(".heatmap td a").first.inner_text().split("\n") == ["100%", "12 of 12"]
    titles = page.locator(".plot:has(.heatmap) summary").all_text_contents()
    assert [title.split(":")[0] for title in titles] == ["a", "b"]

    reader.click("#plot-completion_by_step summary")
    svg = reader.download("#plot-completion_by_step a[download]").decode()
    points = float(re.search(r'width="([\d.]+)pt"', svg)[1])
    smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
    width = page.locator("#plot-completion_by_step .on-light").bounding_box()["width"]
    assert smallest * width / points >= 9
    assert reader.unexplained() == []


def test_dark_on_a_phone_and_then_on_paper(open_page, folder):
    reader = open_page(folder, width=360)
    page = reader.page

    def paper():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    def overflowing(selector):
        return page.locator(selector).evaluate_all(
            "all => all.filter((e) => e.getBoundingClientRect().right > innerWidth).length"
        )

    reader.click("#theme").reload()
    assert paper() == "rgb(21, 24, 28)" and page.locator(".on-dark").first.is_visible()
    reader.click("nav a:text('Episodes')").click("tr.episode:has(svg)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert overflowing("#list td, .scene") == 0 and page.locator("nav").bounding_box()["y"] == 0
    reader.click("#table-verdicts summary")
    page.locator("#table-verdicts .scroll").evaluate("e => { e.scrollLeft = 300; }")
    assert page.locator("#table-verdicts td").first.bounding_box()["x"] >= 0

    page.set_viewport_size({"width": 700, "height": 800})  # A4, less its margins.
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert paper() == "rgb(255, 255, 255)" and len(reader.column("outcome")) == 35
    assert page.locator(".fold:not([open])").count() == overflowing("td, img") == 0
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert len(reader.column("outcome")) == 20 and not page.locator("#method [open] + [open]").all()


def test_a_damaged_trace_costs_one_drawing(open_page, tmp_path):
    run = make_run(tmp_path / "run", episodes("KEPT_A", 2, separation=None), traces=True)
    (run.episode_dir(run.rows()[0].episode_id) / "traj.npz").write_bytes(b"cut")
    report_of(run).write_summary(tmp_path)
    reader = open_page(tmp_path).click("tr.episode")
    assert reader.page.locator("tr.episode svg").count() == 1
    assert "It can't be played: its trace is damaged." in reader.text(".detail")
    assert "Damaged, and not drawn: 1 trace." in reader.text("#caveats")


@pytest.mark.long
def test_eighteen_thousand_episodes_can_each_be_played(open_page, tmp_path):
    """Their 300 steps are links to 251 made-up traces, too far apart to compress each other."""
    draw, steps = np.random.default_rng(0), np.arange(301)
    hands = [
        np.stack([np.interp(steps, steps[::30], each) for each in corners], axis=1)
        + draw.normal(0, 0.001, (301, 3))
        for corners in draw.uniform(-0.3, 0.3, (251, 3, 11))
    ]
    specs = in_turn(*(("KEPT_A", 1, {"hand": hand}) for hand in hands))
    traced = make_run(tmp_path / "traced", specs, traces=True)

    def outcome(_):
        verdict = "COMPLETED_B" if draw.random() < 0.6 else "KEPT_A"
        return {"verdict": verdict, "n_steps": 300, "min_dB_post": draw.random()}

    run = matrix_run(tmp_path / "run", outcome)
    (run.path / "episodes").mkdir()
    for planned, source in zip(run.manifest.plan, cycle(traced.manifest.plan)):
        run.episode_dir(planned.episode_id).symlink_to(traced.episode_dir(source.episode_id))
    report_of(run).write_summary(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 12 * 2**20

    reader = open_page(tmp_path)
    assert reader.text("#showing") == "1 to 20 of 18,000 episodes."
    assert "one step in 4 of each episode" in reader.text("#episodes")
    assert reader.page.locator("*").count() < 30_000
    assert reader.click(".heatmap a").text("#showing") == "1 to 20 of 200 episodes."
    assert len(reader.click("#clear").download_rows("#save-records")) == 18_000
    for number in (0, 9_001, 17_999):
        reader.search(run.manifest.plan[number].episode_id)
        assert reader.hand_at(200) == pytest.approx(hands[number % 251][200, :2], abs=0.00051)


def test_a_reported_series_follows_the_scrubber(open_page, tmp_path):
    run = make_run(tmp_path / "run", episodes("COMPLETED_B", 1), traces=True)
    series = {HOSTILE: {10: 2e-15, 20: None, 30: 4e-15}, **{name: {0: 1} for name in "abcd"}}
    (run.episode_dir(run.rows()[0].episode_id) / SERIES_FILE).write_text(json.dumps(series))
    report_of(run).write_summary(tmp_path)
    reader = open_page(tmp_path)
    if not reader.page.locator(".player").count():
        reader.click("tr.episode")
    for step, said in ((0, "no value yet"), (25, "2e-15 at step 10"), (60, "4e-15 at step 30")):
        reader.page.get_by_role("slider").fill(str(step))
        assert reader.text(".series span") == said
    assert reader.text(".series b") == HOSTILE and reader.page.locator(".series").count() == 4
    assert "first 4 of 5" in reader.text(".player")
