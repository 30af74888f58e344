"""Hosts for the tests of clusters: namespaces with no route out, which end with all they run."""

import contextlib
import os
import shutil
import subprocess
import time

import pytest


def needs(*programs):
    """A mark for the tests that use these hosts and `programs`."""
    missing = [each for each in ("unshare", "nsenter", "ip", *programs) if not shutil.which(each)]
    reason = f"needs {missing}" if missing else "needs root"
    return pytest.mark.skipif(bool(missing) or os.geteuid() != 0, reason=reason)


class Host:
    def __init__(self, pid, folder, environment):
        self.pid, self.folder, self.environment = pid, folder, environment
        self.started = []

    def start(self, *command, log):
        """Leave it running, with its output in the file `log` of the host's folder."""
        with (self.folder / log).open("ab") as output:
            process = self._open(command, output)
        self.started.append(process)
        return process

    def run(self, *command):
        process = self._open(command, subprocess.PIPE)
        output = process.communicate(timeout=900)[0].decode()
        assert process.returncode == 0, output
        return output

    def wire_to(self, other):
        """Join the two by a veth, whose ends are both named `wire`."""
        add = ["ip", "link", "add", "wire", "type", "veth", "peer", "wire", "netns", str(other.pid)]
        subprocess.run(["nsenter", f"--target={self.pid}", "--net", *add], check=True)

    def _open(self, command, output):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount"]
        enter += [f"--pid=/proc/{self.pid}/ns/pid_for_children", f"--wdns={self.folder}"]
        return subprocess.Popen(
            [*enter, *map(str, command)],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )


@contextlib.contextmanager
def host(folder, environment):
    """It has only loopback. Closing its first process's input ends it, with all the others."""
    first = "ip link set lo up && hostname localhost && echo ready && read"
    spaces = ["--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with subprocess.Popen(
        ["unshare", *spaces, "bash", "-c", first], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as keeper:
        assert keeper.stdout.readline() == b"ready\n"
        made = Host(keeper.pid, folder, environment)
        yield made
    for process in made.started:
        process.wait()


def until(condition, what, seconds=600):
    for _ in range(seconds * 2):
        if condition():
            return
        time.sleep(0.5)
    raise AssertionError(f"It never happened: {what}")
