"""Hydra's command line, in this process, with a job that only notes what it was given."""

import sys

import pytest
from hydra.core.singleton import Singleton

from galahad.config.command_line import lone_job, run_command_line, sweep_job
from galahad.config.compose import compose, compose_values
from galahad.errors import FatalError, InputError
from galahad.records.run import read_sweep

pytestmark = pytest.mark.slow


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Gives what the hook and then each job got. Hydra's hold on the process is undone after."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
    monkeypatch.setattr("hydra._internal.logging_config.configure_logging", lambda config: None)
    compose()  # Hydra's plugins register themselves once in a process.
    state = Singleton.get_state()

    def run(*arguments, job=None):
        seen = []
        note = job or (lambda composed: seen.append(sweep_job() or lone_job(composed)))
        run_command_line([*map(str, arguments)], note, lambda _, sweep: seen.append(sweep), str)
        return seen

    yield run
    Singleton.set_state(state)


def test_a_sweep_is_on_disk_before_its_jobs_and_their_overrides_stay_as_typed(command, tmp_path):
    sentences = "swap.instruction='one, \\${a}','two'"
    sweep, *jobs = command(sentences, "-m", "arm=${task.suite}", "hydra.sweep.dir=a=b,c")
    assert jobs == [(tmp_path / "a=b,c", 0), (tmp_path / "a=b,c", 1)]
    assert sweep == read_sweep(tmp_path / "a=b,c")
    assert [job.config["swap"]["instruction"] for job in sweep.jobs] == ["one, ${a}", "two"]
    assert sweep.jobs[0].launch.swept == ["swap.instruction='one, \\${a}'"]
    assert compose_values(sweep.jobs[0].launch.overrides)[0] == sweep.jobs[0].config


def test_every_config_dir_counts_and_a_path_with_a_comma_is_one_value(command, tmp_path):
    folders = [tmp_path / "lr=1, b", tmp_path / "other"]
    for folder, group in zip(folders, ("policy", "probe"), strict=True):
        (folder / group).mkdir(parents=True)
        (folder / group / "mine.yaml").write_text("path: null")
    (tmp_path / "a,b").touch()
    ((values, _, launch),) = command(
        "-cd", folders[0], "policy=mine", "--config-dir=other", "probe=mine", "policy.path=a,b"
    )
    assert launch.config_dirs == [str(folder) for folder in folders]
    assert values["policy"] == {"path": "a,b"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "--cfg", "job"], "Only one of"),
        (["--resolve"], "only be used in conjunction with --cfg"),
        (["hydra.run.dir=file/run"], "file/run can't be used: Not a directory"),
        (["hydra.run.dir=file"], "file can't be used: File exists"),
        (["-m", "hydra.sweep.dir=file/sweep"], "can't be written"),
        (["-m", "seed=range(0)"], "no jobs"),
        (["-m", "seed=0,1", "hydra.sweep.subdir=same"], "the same folder"),
        (["-m", "hydra.sweeper._target_=hydra_plugins.optuna.Sweeper"], "basic sweeper"),
        (["-m", "policy=idle,obedient", "swap.stpe=1"], "Did you mean swap.step"),
        (["-m", "policy=openpi,vla_eval", "policy.prot=1"], "Did you mean policy.port"),
        (["-m", "policy=glob(i*)", "swap.stpe=1"], "Did you mean swap.step"),
        (["--config-name", "nothing"], "Cannot find primary config 'nothing'"),
        (["-m", "arm=caf\udce9"], "is not UTF-8 text"),
        (["seed=" + "[" * 120 + "]" * 120], "nested too deeply"),
        (["policy=lerobot"], "policy.path needs a value"),
        (["arm=${oc.env:NO_SUCH_VARIABLE}"], "NO_SUCH_VARIABLE"),
    ],
)
def test_bad_input_is_refused_before_any_job(command, tmp_path, arguments, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        command(*arguments)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["file"]


def test_a_launcher_that_cannot_start_is_named(command, monkeypatch):
    monkeypatch.setenv("PATH", "")  # Or a machine with Slurm would be sent a job.
    with pytest.raises(FatalError, match=r"launcher failed: .*srun"):
        command("-m", "hydra/launcher=slurm")


def test_a_jobs_own_error_is_not_taken_for_bad_input_nor_printed_with_secrets(command, capsys):
    with pytest.raises(ValueError, match="could not convert"):
        command("+policy.api_key=hunter2", job=lambda composed: float("x"))
    assert "hunter2" not in capsys.readouterr().err


def test_hydra_copies_no_config_into_a_runs_folder(command, tmp_path):
    command("hydra.run.dir=run")
    assert [path.name for path in tmp_path.rglob("*")] == ["run"]
