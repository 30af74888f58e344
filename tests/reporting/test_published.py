"""The plain success rate beside the published one."""

from galahad.config.compose import compose_values
from galahad.config.options import build
from tests.reporting.folders import count, in_turn, make_run, report_of, table_of

PLAIN = {"schedule": "none", "sends": "nothing", "B": None, "planned_step": None}


def published_run(folder, *overrides, tasks=10, trials=1, **values):
    """Its config and contract are those that the overrides give. The first task fails."""
    config, _ = compose_values(["swap=none", *overrides])
    suite, overridden = config["task"]["suite"], set(config["env_overridden"])
    plain = PLAIN | {"suite": suite} | values
    specs = [
        spec
        for task in range(tasks)
        for spec in in_turn(("SUCCESS" if task else "FAILURE", trials), task=f"t{task}", **plain)
    ]
    contract = build(config["env"], "env").record(suite, 10, overridden)
    return make_run(folder, specs, config["choices"]["policy"], config, contract=contract)


def test_the_recipe_as_it_is_differs_in_nothing(tmp_path):
    run = published_run(tmp_path / "run", "policy=lerobot_pi0_fast", "task.suite=libero_spatial")
    (row,) = table_of(report_of(run), "published")
    assert (count(row["succeeded"]), row["published"]) == ((9, 10), 0.7)
    assert row["differs from the recipe"] == "nothing"


def test_each_departure_from_the_recipe_is_named(tmp_path):
    changes = ("policy.path=mine", "env.max_steps=99", "env.chunk_size=3", "policy.zero_state=true")
    overrides = ("policy=lerobot_fastwam", "+policy.overrides.use_amp=true", *changes)
    run = published_run(tmp_path / "run", *overrides, tasks=2, trials=3)
    (row,) = table_of(report_of(run), "published")
    assert set(row["differs from the recipe"].split("; ")) == {
        "policy.path=mine, not ZibinDong/fastwam_libero_uncond_2cam224",
        "env.max_steps=99, not 300",
        "policy.zero_state=true, not false",
        "env.chunk_size=3",
        "policy.overrides.use_amp=true",
        "2 of 10 tasks",
        "3 initial state(s) a task, not 50",
    }


def test_a_suite_with_no_score_gets_none_and_the_source(tmp_path):
    report = report_of(published_run(tmp_path / "run", "policy=lerobot_xvla"))
    (row,) = table_of(report, "published")
    assert (row["published"], row["differs from the recipe"]) == (None, "nothing")
    (table,) = (each for each in report.tables if each.name == "published")
    assert all(part in table.notes[1] for part in ("xvla.mdx", "no score", "have not run"))


def test_a_new_citation_is_no_new_setting(tmp_path):
    runs = [
        published_run(tmp_path / f"{seed}", "policy=lerobot_pi05", remark, tasks=1, seed=seed)
        for seed, remark in enumerate(["policy.published.remark=a", "policy.published.remark=b"])
    ]
    assert len(table_of(report_of(*runs), "published")) == 1


def test_only_a_plain_run_of_a_published_checkpoint_is_compared(tmp_path):
    runs = [
        published_run(tmp_path / "probe", "policy=lerobot_pi05", tasks=1, probe="nonsense"),
        published_run(tmp_path / "own", "policy=lerobot", "policy.path=mine", tasks=1),
    ]
    assert "published" not in [table.name for table in report_of(*runs).tables]
