"""Made-up steerability runs, on the real plan."""

from functools import cache

from galahad.config.compose import compose
from galahad.experiment.plan import make_plan
from tests.reporting.folders import make_run


@cache
def planned(*overrides):
    config = compose(["experiment=steerability", "policy=obedient", *overrides])
    return config, make_plan(config)


def matrix_run(folder, outcome, *overrides, policy="mine"):
    """`outcome` gives a planned episode's verdict, or a dict with that and other row fields."""
    config, plan = planned(*overrides)
    specs = []
    for episode in plan:
        found = outcome(episode)
        found = found if isinstance(found, dict) else {"verdict": found}
        if found["verdict"] not in ("error", "missing"):
            found = {"success_wide_on": found["verdict"] == "COMPLETED_B"} | found
        names = {"arm": episode.arm.replace("obedient", policy), "policy": policy}
        specs.append(dict(episode) | names | found)
        del specs[-1]["episode_id"]
    values = config.model_dump(mode="json", include={"swap", "sample"})
    return make_run(folder, specs, policy, values | {"choices": {"swap": config.choices["swap"]}})
