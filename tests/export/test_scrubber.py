import json
import re
import socket

import pytest

from galahad.export.scrubber import Scrubber


@pytest.fixture
def scrubber(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu17.lab.example")
    monkeypatch.setenv("MY_SERVICE_TOKEN", "opensesame123")
    scrubber = Scrubber()
    scrubber.learn({"policy": {"host": "robot-box", "path": "/data/Ann Lee/last"}})
    scrubber.learn({"overrides": ["policy.api_key=hunter2"]})
    return scrubber


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No such file: '/home/ann/model.pt'.", "No such file: 'path'."),
        ('File "/opt/venv/x.py", line 3', 'File "path", line 3'),
        ("policy.path=~/runs/a and ../../ann/b", "policy.path=path and path"),
        (r"at C:\Users\ann\model", "at path"),
        ("/data/Ann Lee/last/config.json is missing.", "path is missing."),
        (
            "ws://robot-box:8000/x refused; see https://u:pw@wiki.example/a.",
            "url refused; see url.",
        ),
        ("robot-box:8000 and 10.1.2.3:5555 are down", "host:8000 and host:5555 are down"),
        ("on gpu17, or gpu17.lab.example, as ann@node3", "on host, or host, as host"),
        ("cannot reach models.example.org:443", "cannot reach host:443"),
        ("401 for hunter2 and opensesame123", "401 for secret and secret"),
        ("Bearer abcdef123456, sk-abcdefghijklmnop0123", "Bearer secret, secret"),
    ],
)
def test_private_things_are_removed_from_a_message(text, expected, scrubber):
    assert re.sub(r"REMOVED_([a-z]+)_\d+", r"\1", scrubber.text(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Pick the <b>milk</b> and/or the juice, 1/2 of it / all of it",
        "libero_object/pick_up_the_milk",
        "lerobot/smolvla_libero",
        "lerobot/smolvla_libero@main",
        "obedient/at_step",
        "2026-01-02T03:04:05+00:00",
        "sha256:0123456789abcdef",
        "把牛奶/果汁/水放进篮子",
    ],
)
def test_other_text_stays(text, scrubber):
    assert scrubber.text(text) == text


def test_a_secret_that_the_config_only_refers_to_is_found_or_reported(scrubber, monkeypatch):
    monkeypatch.setenv("ROBOT_LOGIN", "swordfish")
    scrubber.learn({"api_key": "${oc.env:ROBOT_LOGIN}", "password": "${oc.env:NEVER_SET}"})
    assert "swordfish" not in scrubber.text("denied: swordfish")
    assert scrubber.unset_variables == {"NEVER_SET"}


def test_two_paths_stay_two_and_one_stays_one(scrubber):
    first, second, again = scrubber.value(["/a/last", "/b/last", "/a/last"])
    assert first == again != second


def test_what_a_reviewer_needs_stays_even_on_a_machine_called_galahad(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "galahad")
    values = {
        "_target_": "galahad.scoring.detectors.Predicate",
        "versions": {"galahad": "0.1.0", "opencv": "4.12.0.88"},
        "api_key": "${oc.env:MY_KEY}",
    }
    assert Scrubber().value(values) == values


def test_json_is_scrubbed_behind_its_escapes_and_stays_json(scrubber):
    line = json.dumps({"output": 'x\n/home/ann/a "b"', "/home/ann/k": 1, "password": "p"})
    clean = scrubber.file("log.jsonl", f"{line}\n{line}\n".encode())
    assert b"ann" not in clean and b'"p"' not in clean
    assert [len(json.loads(each)) for each in clean.splitlines()] == [3, 3]


def test_a_clean_file_keeps_its_bytes_and_an_unsearchable_one_is_left_out(scrubber):
    assert scrubber.file("a.json", b'{"a":  1.10}') == b'{"a":  1.10}'
    assert scrubber.file("core.bin", b"\xff\x00/home/ann") is None
