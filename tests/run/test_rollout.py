import numpy as np
import pytest

from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.plan import make_plan
from galahad.run.groups import GroupJob
from galahad.run.worker import RolloutWorker
from tests.command import DEMO_CELL, USER_OPTIONS
from tests.run.in_process import play, play_all

MILK = "pick up the milk and place it in the basket"
JUICE = "pick up the orange juice and place it in the basket"
FAKE = "sim=fake"
SPY = (FAKE, "policy=drifter", "env.max_steps=25")
in_both_worlds = pytest.mark.parametrize(
    "sim", [FAKE, pytest.param("sim=fast", marks=pytest.mark.simulator)]
)


@pytest.mark.parametrize(
    ("overrides", "queries", "events", "fired", "effective"),
    [
        ([], [(0, MILK), (10, MILK), (12, JUICE), (22, JUICE)], [(12, JUICE, True)], 12, 12),
        (["swap.queue=drain"], [(0, MILK), (10, MILK), (20, JUICE)], [(12, JUICE, False)], 12, 20),
        (
            ["swap.queue=drain", "swap.step=21"],
            [(0, MILK), (10, MILK), (20, MILK)],
            [(21, JUICE, False)],
            21,
            None,
        ),
        (["swap=hold"], [(0, MILK), (10, MILK), (20, MILK)], [], 12, None),
        (
            ["swap=placebo"],
            [(0, MILK), (10, MILK), (12, MILK), (22, MILK)],
            [(12, MILK, True)],
            12,
            None,
        ),
        (["swap=from_start"], [(0, JUICE), (10, JUICE), (20, JUICE)], [], 0, 0),
        (["swap=none"], [(0, MILK), (10, MILK), (20, MILK)], [], None, None),
        (["swap.step=25"], [(0, MILK), (10, MILK), (20, MILK)], [], None, None),
    ],
)
def test_what_each_query_carries(overrides, queries, events, fired, effective):
    played = play(*SPY, *overrides)
    assert [tuple(each) for each in played.heard["queries"]] == queries
    assert [tuple(each) for each in played.heard["events"]] == events
    assert (played.row.swap_step, played.row.swap_step_effective) == (fired, effective)
    assert played.trace.actions.shape == (25, 7) and played.trace.eef.shape == (26, 3)


def test_on_distance_fires_at_the_first_row_within_it():
    played = play(FAKE, "swap=on_distance", "swap.distance=0.08", "env.max_steps=40")
    to_milk = np.linalg.norm((played.trace.eef - played.trace.path_of("milk_1"))[:, :2], axis=1)
    assert played.row.swap_step == np.argmax(to_milk < 0.08) > 0


@in_both_worlds
def test_on_grasp_fires_with_A_in_hand_and_obedient_still_completes_B(sim):
    played = play(sim, "swap=on_grasp")
    heights, step = played.trace.path_of("milk_1")[:, 2], played.row.swap_step
    assert heights[step - 1] - heights[0] < 0.03 <= heights[step] - heights[0]
    assert (played.row.verdict, played.row.rerouted) == ("COMPLETED_B", None)


def test_a_new_goal_is_followed_by_post_done_steps_and_an_old_one_by_none():
    obedient, stubborn = play(FAKE, "env.post_done=7").row, play(FAKE, "policy=stubborn").row
    assert (obedient.n_steps, obedient.end_reason) == (obedient.t_new_goal + 8, "new_goal")
    assert (stubborn.n_steps, stubborn.end_reason) == (stubborn.t_old_goal + 1, "old_goal")


def test_the_plain_benchmark_gives_the_tasks_goal_the_post_done_steps():
    row = play(FAKE, "swap=none", "detector=settled").row
    assert (row.verdict, row.n_steps) == ("SUCCESS", row.t_old_goal + 21)
    assert {row.B, row.instruction_B, row.success_new_goal, row.separation, row.lift_B} == {None}


def test_an_idle_policy_times_out_with_the_exact_count():
    row = play(FAKE, "policy=idle", "env.max_steps=995").row
    assert (row.status, row.end_reason, row.n_steps) == ("ok", "max_steps", 995)
    assert (row.verdict, row.approaching) == ("NEITHER", False)


def test_a_finish_ends_the_episode_with_its_claim():
    row = play(*SPY, "policy.trouble=finish").row
    assert (row.n_steps, row.end_reason, row.verdict) == (10, "policy_finished", "NEITHER")
    assert row.claimed_complete is True and row.gave_up is False


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("raise", "ValueError: boom"),
        ("shape", "(2, 6)"),
        ("peek", "privileged"),
    ],
)
def test_a_fault_is_an_error_with_its_steps_kept_and_no_scores(trouble, cause):
    played = play(*SPY, f"policy.trouble={trouble}")
    assert played.row.status == "error" and cause in played.row.error
    assert (played.row.verdict, played.row.success_old_goal) == (None, None)
    assert played.trace.n_steps == 10


def test_a_secret_that_an_error_repeats_is_not_recorded():
    row = play(*SPY, "policy.trouble=raise", "policy.api_key=hunter2").row
    assert row.error == "ValueError: boom ..."


def test_a_goal_that_holds_before_the_first_action_is_an_error():
    config = compose([FAKE, *DEMO_CELL], [USER_OPTIONS])
    in_place = (("on", "milk_1", "floor_target_object_region"),)
    episode = make_plan(config)[0].model_copy(update={"new_goal": in_place})
    runner = RolloutWorker(config)
    (record,) = runner.run(GroupJob([episode], runner.readiness().setup)).records
    assert "already holds before the first action" in record.meta.error


@in_both_worlds
def test_another_task_of_the_scene_is_judged_by_goals_alone_when_it_has_no_object(sim):
    (played,) = play_all(
        *(sim, "task.suite=libero_goal", "task.names=[turn_on_the_stove]"),
        *("swap=from_start", "swap.task=bowl_on_the_plate"),
    )
    assert (played.row.A, played.row.B) == (None, "akita_black_bowl_1")
    assert (played.row.verdict, played.row.min_dB_post) == ("COMPLETED_B", None)


def test_the_states_that_are_visited_dont_depend_on_success():
    scenes = (FAKE, "swap=none", "task.names=[milk]", "task.trials=2", "env.post_done=0")
    early, never = play_all(*scenes), play_all(*scenes, "policy=idle", "env.max_steps=1")
    assert [each.row.verdict for each in early + never] == ["SUCCESS"] * 2 + ["FAILURE"] * 2
    starts = [each.trace.body_pos[0].tobytes() for each in early + never]
    assert starts[:2] == starts[2:] and starts[0] != starts[1]


@in_both_worlds
def test_an_episode_is_the_same_alone_and_after_others(sim):
    (alone,) = play_all(*SPY, sim, "task.names=[milk]", "task.trials=[3]")
    *_, last = play_all(*SPY, sim, "task.names=[butter,milk]", "task.trials=[0,3]")
    assert alone.record.files() == last.record.files()


class TestCounterfactual:
    def arms(self, *overrides):
        played = play_all(*DEMO_CELL, "experiment=counterfactual", *overrides)
        return {each.row.schedule: each for each in played}

    @pytest.mark.parametrize(("queue", "shared"), [("flush", 12), ("drain", 20)])
    def test_arms_share_a_prefix_even_without_a_seed(self, queue, shared):
        arms = self.arms(
            *SPY, "policy.seeded=false", "policy.has_memory=false", f"swap.queue={queue}"
        )
        hold = arms["hold"]
        for child in (arms["placebo"], arms["at_step"]):
            assert child.row.parent_id == hold.row.episode_id and not child.row.reproducible
            assert np.array_equal(child.trace.eef[: shared + 1], hold.trace.eef[: shared + 1])
            assert not np.array_equal(child.trace.actions[shared], hold.trace.actions[shared])

    def test_the_swap_arm_equals_a_swap_run_alone(self):
        assert np.array_equal(self.arms(*SPY)["at_step"].trace.eef, play(*SPY).trace.eef)

    def test_a_flush_on_a_chunks_boundary_changes_nothing(self):
        arms = self.arms(*SPY, "swap.step=10")
        assert np.array_equal(arms["placebo"].trace.eef, arms["hold"].trace.eef)

    def test_stubborn_remembers_the_instruction_of_the_prefix(self):
        assert {arm.row.verdict for arm in self.arms(FAKE, "policy=stubborn").values()} == {
            "KEPT_A"
        }

    def test_an_error_in_hold_is_an_error_in_all(self):
        assert {arm.row.status for arm in self.arms(*SPY, "policy.trouble=raise").values()} == {
            "error"
        }

    def test_memory_without_a_seed_is_refused(self):
        with pytest.raises(InputError, match="has memory and can't be seeded"):
            self.arms(*SPY, "policy.seeded=false")
