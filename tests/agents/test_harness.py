import subprocess
import time

import pytest

from galahad.records.run import Run
from tests.agents.episodes import MILK, play
from tests.command import command_line, environment, fake, galahad_here, rows_of

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_a_shell_drives_an_episode_that_is_held_open(tmp_path):
    folder, run = tmp_path / "my work", tmp_path / "run"
    overrides = fake(*MILK, "swap.to=orange_juice_1", "executor=local", f"hydra.run.dir={run}")

    def submit(source):
        (tmp_path / "program.py").write_text(f"import robot\r\n{source}", encoding="utf-8-sig")
        command = [folder / "run", tmp_path / "program.py"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600)
        return result.returncode, result.stdout

    with subprocess.Popen(command_line("harness", folder, *overrides), env=environment()) as host:
        try:
            while not (folder / "prompt.md").exists():
                assert host.poll() is None
                time.sleep(0.1)
            assert "Your instruction: Pick the milk" in (folder / "prompt.md").read_text()
            code, text = submit("robot.wait(3); open('note', 'w').write('hello')")
            assert (code, (folder / "workspace/note").read_text()) == (0, "hello")
            assert "Control steps left: 497" in text
            assert submit("#" * 2**21)[0] == 2
            code, text = submit("robot.wait(30)")
            assert code == 1 and "Your instruction is now: Pick the orange juice" in text
            assert submit("print('no'); robot.finish(False)") == (0, "no\nThe episode has ended.\n")
            assert host.wait(600) == 0
        finally:
            host.terminate()
    assert submit("robot.wait(1)")[0] == 2
    (row,) = rows_of(run)
    assert (row["n_steps"], row["programs"], row["claimed_complete"]) == (12, 3, False)
    assert "outside harness" in Run(run).manifest.caveats[0]


def test_a_used_folder_and_several_episodes_are_refused(tmp_path):
    assert "these overrides give 10" in galahad_here("harness", tmp_path, "swap=none", code=2)
    (tmp_path / "notes.txt").touch()
    assert "not an empty folder" in galahad_here("harness", tmp_path, *MILK, code=2)


def test_a_harness_that_never_comes_is_an_error_and_no_failure(tmp_path):
    record = play("policy=harness", f"policy.folder={tmp_path}", "policy.max_seconds=1")
    assert record.meta.status == "error" and "No harness sent a program" in record.meta.error
