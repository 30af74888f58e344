"""`galahad verify`, on real episodes. The model is a server with scripted replies."""

import json
import shutil

import numpy as np
import pytest

import galahad
from galahad.analysis.results import load_results
from galahad.cli.main import dispatch
from galahad.errors import InputError
from galahad.records.episode import checksum
from galahad.records.run import Run
from galahad.verifiers.tables import verifier_tables
from tests.chat_server import ChatServer, Raw, dead_endpoint
from tests.command import all_inline, galahad_here, inline_run
from tests.tracking.wandb_reader import read_wandb
from tests.verifiers.defaults import endpoint

pytestmark = pytest.mark.slow


def answer(request):
    return "A box." if "What is the object" in str(request) else "No 0.8"


def record_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    own = (folder / "verifier", folder / "logs/verify")
    return {path: path.read_bytes() for path in paths if not any(map(path.is_relative_to, own))}


@pytest.fixture(scope="module")
def recorded(simulator, tmp_path_factory):
    """Two episodes, with one wrong binding each."""
    folder = tmp_path_factory.mktemp("recorded")
    brief = ("env.settle_steps=5", "env.max_steps=12", "task.trials=2")
    inline_run(folder, "policy=misled", "swap=none", "task.names=[milk]", *brief)
    return folder


@pytest.fixture
def run(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "run")


@pytest.fixture
def verify(capsys):
    def in_this_process(*arguments, code=0):
        with all_inline():
            assert dispatch(["verify", *map(str, arguments)]) == code
        return " ".join("".join(capsys.readouterr()).split())

    return in_this_process


def test_the_function_gives_what_is_left_and_then_the_tables(run):
    with ChatServer(answer) as server, all_inline():
        dry = galahad.verify(run, endpoint(server.url), dry=True, quiet=True)
        done = galahad.verify(run, endpoint(server.url), style="anchored", quiet=True)
    assert (dry.calls, dry.unanswered) == (0, [row.episode_id for row in Run(run).rows()])
    assert (done.calls, done.unanswered) == (len(server.requests), [])
    assert done.tables[0].column("anchored")[0].n == 2


def test_dry_counts_and_writes_nothing(run, verify):
    with ChatServer(answer) as server:
        assert "At most 6 calls" in verify(run, "--dry", *endpoint(server.url))
    assert "2 checks (carried 2, rejected 0, arriving 0)" in verify(run, "--dry")
    assert "At most 2 calls" in verify(run, "--dry", "--style", "anchored")
    assert "At most 4 calls" in verify(run, "--dry", "verifier=blind")
    assert server.requests == [] and not (run / "verifier").exists()


def test_each_interruption_keeps_what_is_done_and_nothing_is_asked_twice(run, verify):
    before = record_of(run)
    with ChatServer(answer) as server:
        model = endpoint(server.url)
        assert "--max-calls" in verify(run, "--max-calls", 4, *model, code=1)
        assert len(server.requests) == 4
        saved = {path: path.read_bytes() for path in run.glob("verifier/*/*.json")}

        assert "deadline passed" in verify(run, "--deadline", 1e-9, *model, code=1)
        assert {path: path.read_bytes() for path in saved} == saved

        printed = verify(run, *model)
        assert "At most 0 calls" in verify(run, *model)
        requests = [json.dumps(request) for request in server.requests]

    assert len(requests) == len(set(requests)) == 5  # The two matching questions are the same.
    assert "refuted wrong 2/2 100.0% 2/2 100.0%" in printed
    assert len(list(run.glob("verifier/crops/*.png"))) == 2
    assert len(list(run.glob("verifier/replies/*.json"))) == 5
    assert record_of(run) == before

    galahad_here("report", run, "--out", run)
    galahad_here("log", run)
    assert "against the simulator" in (run / "report.html").read_text()
    logged = read_wandb(run).table("tables/verifier_answers_offline")
    assert (logged[2]["answer"], logged[2]["blind k"], logged[2]["blind n"]) == ("refuted", 2, 2)


def test_a_malformed_reply_is_an_error_that_a_second_run_mends(run, verify):
    with ChatServer(["No 0.8", Raw("<html>"), "Yes 0.8"]) as server:
        arguments = (run, "--style", "anchored", *endpoint(server.url))
        printed = verify(*arguments, code=1)
        assert "abstain wrong 0/1" in printed and "1 of 2 failed" in printed
        assert "holds wrong 1/2" in verify(*arguments)
    assert len(server.requests) == 3


def test_a_judgment_that_an_older_version_based_on_a_cut_off_reply_is_made_again(run, verify):
    with ChatServer(["No 0.8", "No 0.8", "Yes 0.8"]) as server:
        arguments = (run, "--style", "anchored", *endpoint(server.url))
        assert "refuted wrong 2/2" in verify(*arguments)
        file = min(run.glob("verifier/replies/*.json"))
        entry = json.loads(file.read_text()) | {"completion_tokens": 64}
        del entry["checked"]
        file.write_text(json.dumps(entry))
        assert "refuted wrong 1/2" in verify(*arguments)
    assert len(server.requests) == 3


def test_a_dead_endpoint_stops_the_command_and_its_errors_are_saved(run, verify):
    before = record_of(run)
    with dead_endpoint() as url:
        assert "3 calls in a row failed" in verify(run, *endpoint(url), code=1)
    answers = verifier_tables(load_results([run]))[0]
    assert [rate.n for rate in answers.column("blind")] == [0] * 8
    assert record_of(run) == before


def test_an_altered_episode_is_not_judged(run, verify):
    """The first is caught by its checksum. The second has a fitting one, and its replay drifts."""
    first, second = Run(run).rows()
    for row in (first, second):
        path = run / "episodes" / row.episode_id / "actions.npy"
        np.save(path, -np.load(path))
    refitted = checksum(Run(run).episode_files(second.episode_id))
    rows = run / "episodes.jsonl"
    rows.write_text(rows.read_text().replace(second.checksum, refitted))

    with ChatServer(answer) as server:
        printed = verify(run, *endpoint(server.url), code=1)
    assert "fails its checksum" in printed and "off its record" in printed
    assert server.requests == []


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("policy=idle", "no effect here"),
        ("verifier.max_calls=3", "--max-calls"),
        ("verifier=none", "needs verifier=blind"),
        ("verifier.threshold=70", "verifier.threshold=70"),
        ("verifier.gates.use=[carry]", "'carried'"),
        ("verifier.treshold=0.5", "Did you mean verifier.threshold"),
        ("verifier.backend=local", "verifier/backend=local"),
        ("--max-calls=-1", "0 or more"),
        ("--deadline=nan", "above 0"),
    ],
)
def test_bad_arguments_are_named(recorded, argument, message):
    with pytest.raises(InputError, match=message):
        dispatch(["verify", str(recorded), "--dry", argument])


@pytest.mark.long
def test_a_real_local_model_answers(run, verify):
    pytest.importorskip("transformers")
    verify(run, "verifier/backend=local")
    answers = verifier_tables(load_results([run]))[0]
    assert answers.column("anchored")[0].n == answers.column("blind")[0].n == 2
