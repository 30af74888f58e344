"""The pages of runs that were really played, by scripted policies."""

import re

import numpy as np
import pytest

from galahad.records.run import Run
from galahad.records.words import body_label
from tests.command import DEMO_CELL, fake_run, inline_run
from tests.importing.files import HEADER, imported, table
from tests.reporting.folders import report_of

pytestmark = pytest.mark.slow

OBEDIENT = ("policy=obedient", *DEMO_CELL)
AND_BACK = "swap.then=[{step:40,to:milk_1}]"


def page_of(root, *names):
    runs = [Run(root / name) for name in names]
    report_of(*runs).write_summary(root)
    return runs


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One page with an episode of every kind, from the fake world."""
    root = tmp_path_factory.mktemp("mixed")
    kinds = {
        "plain": ("policy=obedient", "swap=none", *DEMO_CELL[:2]),
        "switch": (*OBEDIENT, "counterfactual=true"),
        "perturbed": (*OBEDIENT, "perturb=camera", "perturb.level=2"),
        "delayed": (*OBEDIENT, "latency.steps=2"),
        "several": (*OBEDIENT, AND_BACK),
        "late": (*OBEDIENT, "swap.step=250"),
        "broken": ("policy=patchy", "policy.skill=0", "policy.crashes=true", *DEMO_CELL),
    }
    for name, overrides in kinds.items():
        fake_run(root / name, *overrides, code=None)
    plain = Run(root / "plain")
    np.save(root / "0.npy", plain.trace(plain.rows()[0].episode_id).actions)
    rows = ("libero_object,7,0,false,0.npy", "libero_object,7,1,true,")
    imported(table(root, *rows, header=f"{HEADER},actions"), root / "imported")
    page_of(root, *kinds, "imported")
    return root


def opened(open_page, root, name, number=0, **options):
    run = Run(root / name)
    key = f"{run.manifest.run_id}/{run.manifest.plan[number].episode_id}"
    return open_page(root, f"#episodes?open={key}", **options)


def test_every_heading_verdict_and_badge_leads_to_its_meaning(open_page, mixed):
    reader = opened(open_page, mixed, "several", width=390)
    assert reader.unexplained() == []
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= 390
    for link, entry in (
        ("#list th.trial .help", "initial state"),
        ("tr.episode .flag:text('imported')", "imported"),
        ("tr.episode:has-text('ended in an error') .help", "ended in an error"),
        ("#table-pairs th a:text('only first')", "only first; only second"),
    ):
        reader.page.locator("#table-pairs").evaluate("e => { e.open = true; }")
        assert reader.click(link).text("dt:focus") == entry and reader.is_in_view("dt:focus")
    assert reader.page.locator(".detail").count() == 1  # A link in a row doesn't select it.


def test_the_page_has_one_word_for_one_thing(open_page, mixed):
    page = opened(open_page, mixed, "several").page
    page.evaluate("document.querySelectorAll('.fold').forEach((e) => { e.open = true; })")
    page.evaluate(  # These show stored names.
        "document.querySelectorAll('code, #table-contracts, #table-serving, #table-versions')"
        ".forEach((e) => e.remove())"
    )
    others = r"swaps?|arms?|layouts?|init (?:row|state)|cases?|(?:a|each|last|next) turn"
    assert re.findall(rf"(?<![\w.-])(?:{others})\b(?![.=]\w)", page.inner_text("main")) == []


def test_a_left_out_episode_plays_without_its_switch(open_page, mixed):
    reader = opened(open_page, mixed, "late")
    assert "over before the instruction changed. So it is in no rate." in reader.text(".story")
    assert "New instruction (never sent)" in reader.text(".about")
    assert reader.page.locator(".jumps .turn, .scene .turn, .marks .second").count() == 0
    assert reader.text(".banner small") == "First instruction"
    reader.click("#answer article:has-text('step 250') a:text('1 left out')")
    assert reader.column("outcome") == ["left out: ended before the switch"]


def test_a_broken_episode_gives_its_error(open_page, mixed):
    reader = opened(open_page, mixed, "broken")
    assert "1 episode broke down." in reader.text("#answer .alert")
    assert "out of its depth" in reader.text(".story")
    assert "It can't be played: it broke down." in reader.text(".detail")


def test_an_imported_episode_has_their_outcome_and_our_replay(open_page, mixed):
    reader = opened(open_page, mixed, "imported")
    steps = re.search(r"report a failure\. .* met the goal after (\d+)", reader.text(".story"))[1]
    assert reader.text(".jumps .goal") == f"Goal reached: step {steps}"
    assert reader.text("tr.episode [aria-expanded=true]") == "failed, as reported"
    reader = opened(open_page, mixed, "imported", 1)
    assert "it was imported without actions." in reader.text(".detail")


def test_a_perturbed_episode_leads_to_its_unperturbed_one(open_page, mixed):
    reader = opened(open_page, mixed, "perturbed")
    assert "camera" in reader.text(".about dd") and "Under a perturbation" in reader.text("#answer")
    reader.click(".about li a:text-is('obedient, switch at step 12')")
    assert reader.text(".about dd") == "obedient, switch at step 12"


def test_each_of_several_switches_has_its_sentence_and_colour(open_page, mixed):
    reader = opened(open_page, mixed, "several")
    for step, colour, name in (
        (11, "first", "milk"),
        (12, "second", "juice"),
        (40, "third", "milk"),
    ):
        reader.page.get_by_role("slider").fill(str(step))
        assert name in reader.text(f".banner.{colour} b")
    assert "New instruction 2 (step 40)" in reader.text(".about")


READ_PLAYER = """player => {
  const slider = player.querySelector("input");
  const place = (node) => { const { e, f } = node.transform.baseVal[0].matrix; return [e, f]; };
  return Array.from({ length: Number(slider.max) + 1 }, (_, step) => {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
    const bodies = [...player.querySelectorAll(".body")].map((e) => [e.dataset.body, place(e)]);
    return {
      told: player.querySelector(".banner b").textContent,
      fingers: player.querySelector(":scope > .note").textContent,
      hand: place(player.querySelector(".hand")),
      bodies: Object.fromEntries(bodies),
    };
  });
}"""


def check_story(reader, row):
    """Holds each claim of the open episode's story against its player. Gives the claims' kinds."""
    story, checked = reader.text(".story"), set()
    frames = reader.page.locator(".player").evaluate(READ_PLAYER)
    jumps = reader.page.locator(".jumps button").all_text_contents()

    def claims(kind, pattern):
        found = re.findall(pattern, story)
        checked.update([kind] * bool(found))
        return found

    def gaps(name, since=0):
        """In centimetres, as drawn."""
        pairs = ((each["hand"], each["bodies"][name]) for each in frames[since:])
        return [np.linalg.norm(np.subtract(*pair)) / 10 for pair in pairs]

    assert claims("length", r"ended after (\d+) steps") == [str(len(frames) - 1)]
    told = [frames[0]["told"]] * len(frames)
    assert claims("first", r"The policy was told “(.*?)”") == told[:1]
    for step, doing, sentence in claims("switch", r"At step (\d+)(.*?) it was told “(.*?)”"):
        told[int(step) :] = [sentence] * len(told[int(step) :])
        assert f"New instruction: step {step}" in jumps
        if "holding up" in doing:
            checked.add("holding")
            assert f"grasping {body_label(row.A)}." in frames[int(step)]["fingers"]
        if "reaching" in doing:
            assert "apart" in frames[int(step)]["fingers"]
    assert [each["told"] for each in frames] == told
    if claims("followed", r"It followed the \w+ instruction"):
        assert any(each.startswith("New goal reached") for each in jumps)
        if row.B:
            assert min(gaps(row.B, row.swap_step)) < 5
    if claims("kept", "It kept to the first instruction"):
        assert not any(each.startswith("New goal reached") for each in jumps)
        assert min(gaps(row.A, row.swap_step)) < 5
    for gap in claims("gap", r"no nearer to the .*? than ([\d.]+) cm"):
        assert min(gaps(row.B, row.swap_step)) == pytest.approx(float(gap), abs=0.2)
    for step in claims("first goal", r"The first goal held at step (\d+)"):
        assert f"First goal reached: step {step}" in jumps
    for name in claims("wrong object", r"No instruction named the (.*?), which"):
        assert any(f"grasping {name}." in each["fingers"] for each in frames)
    return checked


@pytest.mark.simulator
def test_what_the_page_says_is_what_its_player_shows(open_page, tmp_path):
    """In LIBERO itself."""
    stove = ("task.suite=libero_goal", "task.names=[put_the_bowl_on_the_plate]", "task.trials=1")
    kinds = {
        "carrying": (*OBEDIENT, "swap=on_grasp"),
        "several": (*OBEDIENT, AND_BACK),
        "stubborn": ("policy=stubborn", *DEMO_CELL),
        "nearest": ("policy=nearest", *DEMO_CELL),
        "fixture": ("policy=skilled", *stove, "swap.task=turn_on_the_stove"),
    }
    for name, overrides in kinds.items():
        inline_run(tmp_path / name, *overrides)
    checked = set()
    for name, run in zip(kinds, page_of(tmp_path, *kinds), strict=True):
        reader = opened(open_page, tmp_path, name)
        (row,) = run.rows()
        checked |= check_story(reader, row)
        for step in range(0, row.n_steps, 30):
            reader.page.get_by_role("slider").fill(str(step))
            assert reader.covered_labels() == []
    assert checked == {
        *("length", "first", "switch", "holding", "followed", "kept", "gap", "first goal"),
        "wrong object",
    }
    assert reader.page.get_attribute(".body.second", "data-body") == "flat_stove_1"
