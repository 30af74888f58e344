"""Which episodes belong together, on made-up runs."""

import pytest

from galahad.analysis.episodes import completed
from galahad.records.schema import IMPORTED, Launch
from galahad.records.weights import IN_MEMORY
from tests.reporting.folders import count, episodes, in_turn, make_run, report_of

DONE, KEPT = "COMPLETED_B", "KEPT_A"
OBJECT = {"_target_": IN_MEMORY, "name": "m.Net"}
SERVER = {"_target_": "galahad.policies.remote.openpi.OpenpiClient", "port": 8000}
OWN = {"_target_": "own.Net", "checkpoint": "last.pt", "lora": "lora.pt"}
SILENT = {"protocol": "openpi", "server": {}}


def run_of(folder, option, arm=None, specs=None, **manifest):
    config = {"arm": arm, "policy": option}
    return make_run(folder, specs or episodes(DONE, 2), config=config, **manifest)


def test_five_runs_of_a_policy_that_succeeds_half_the_time_are_half(tmp_path):
    """Its failures have equal scores and equal files, and it passes for reproducible."""
    runs = [
        make_run(tmp_path / str(n), in_turn((DONE, 2, {"n_steps": 50 + n}), (KEPT, 2)))
        for n in range(5)
    ]
    (arm,) = report_of(*runs).results.groups
    assert count(arm.rate(completed)) == (10, 20)


@pytest.mark.parametrize(
    ("option", "manifest", "is_declared"),
    [
        (OBJECT, {"serving": {"class": "m.Net", "weights": "unknown:aa"}}, False),
        (OBJECT, {"serving": {"class": "m.Net", "weights": "sha256:aa"}}, False),
        (OBJECT, {"serving": {"class": "m.Net", "weights": "stated:aa"}}, True),
        (SERVER, {"serving": SILENT}, False),
        (SERVER, {"serving": SILENT | {"server": {"serving": {"file_sha256": "aa"}}}}, False),
        (SERVER, {"serving": SILENT | {"server": {"serving": {"weights": {"sha256": "a"}}}}}, True),
        (OWN, {"versions": {"own": "sha256:aa", "policy.net": "sha256:bb"}}, False),
        (OWN, {"versions": {"policy.checkpoint": "sha256:aa"}}, True),
        (OWN, {"versions": {"policy.checkpoint": "sha256:a", "policy.lora": "undeclared"}}, False),
        (OWN, {"versions": {"policy.fingerprint": "sha256:aa"}}, True),
        (OWN, {"serving": {"weights": "step 100"}}, True),
        ({"_target_": "galahad.policies.scripted.blind.Idle"}, {}, True),
    ],
)
def test_runs_are_pooled_only_by_a_declaration_or_a_name(tmp_path, option, manifest, is_declared):
    report = report_of(*(run_of(tmp_path / n, option, run_id=n, **manifest) for n in "ab"))
    names = [arm.policy_name for arm in report.results.groups]
    assert names == (["mine"] if is_declared else ["mine (run a)", "mine (run b)"])
    assert any("arm=NAME" in each for each in report.caveats) != is_declared
    named = (run_of(tmp_path / name, option, "mine", **manifest) for name in "cd")
    assert [arm.counts.n for arm in report_of(*named).results.groups] == [4]


def test_the_jobs_of_one_sweep_against_one_server_are_one_policy(tmp_path):
    runs = [
        run_of(
            tmp_path / f"{sweep}{step}",
            SERVER,
            specs=episodes(DONE, 2, planned_step=step),
            serving=SILENT,
            launch=Launch(sweep_id=sweep),
        )
        for sweep in "st"
        for step in (5, 12)
    ]
    assert report_of(*runs[:2]).policies == ["mine"]
    assert sorted(report_of(*runs).policies) == ["mine (run s)", "mine (run t)"]


@pytest.mark.parametrize(
    ("option", "part", "key", "kind"),
    [(OBJECT, "serving", "weights", "stated"), (OWN, "versions", "policy.checkpoint", "sha256")],
)
def test_one_name_does_not_pool_weights_that_are_declared_to_differ(
    tmp_path, option, part, key, kind
):
    runs = [run_of(tmp_path / n, option, "mine", **{part: {key: f"{kind}:{n}"}}) for n in "ab"]
    assert len(set(report_of(*runs).policies)) == 2


def test_imports_that_only_share_a_files_name_are_apart(tmp_path):
    def policies(arm):
        options = [{"_target_": IMPORTED, "sha256": each, "conditions": []} for each in "ab"]
        runs = (run_of(tmp_path / f"{arm}{each['sha256']}", each, arm) for each in options)
        return sorted(report_of(*runs).policies)

    assert (policies(None), policies("mine")) == (["mine (run a)", "mine (run b)"], ["mine"])


def nested(key, value):
    for name in reversed(key.split(".")):
        value = [value] if name == "0" else {name: value}
    return value


@pytest.mark.parametrize(
    ("key", "hashed"),
    [
        ("swap.file", None),
        ("swap.then.0.file", None),
        ("probe.file", None),
        ("policy.checkpoint", None),
        ("revisions.file", "revisions.sha256"),
        ("policy.path", "serving.weights.sha256"),
        ("policy.actions", "serving.actions_sha256"),
        ("normalizer.path", "serving.normalizer.sha256"),
    ],
)
def test_a_file_counts_by_its_content(tmp_path, key, hashed):
    def run(name, path, content):
        record = nested(hashed, content) if hashed else {"versions": {key: f"sha256:{content}"}}
        return make_run(tmp_path / name, episodes(DONE, 2), config=nested(key, path), **record)

    first = run("a", "s.csv", "aa")
    assert len(report_of(first, run("b", "/home/ann/s.csv", "aa")).results.groups) == 1
    assert len(report_of(first, run("c", "s.csv", "bb")).results.groups) == 2


def test_a_users_module_is_not_taken_for_a_setting_of_its_name(tmp_path):
    versions = dict.fromkeys(("policy", "arm.control.path"), "sha256:aa")
    runs = [
        make_run(tmp_path / n, episodes(DONE, 2), config={"policy": {"gain": n}}, versions=versions)
        for n in "12"
    ]
    assert len(report_of(*runs).results.groups) == 2
