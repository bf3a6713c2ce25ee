"""What must hold of a daemon, whatever it has been through."""

import contextlib
import os
import pathlib
import re
import signal
import time

from .programs import build
from .rig import status_of, wait_for

CHAIN = ["main", "outer", "middle", "leaf"]


def status_number(pid, field):
    return int(re.search(rf"^{field}:\s*(\d+)", status_of(pid), re.MULTILINE)[1])


def cpu_seconds_of(pid):
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_sanitized(rig):
    """A sanitizer's own memory hides the daemon's."""
    return bool(re.search(r"/lib[at]san\.so", pathlib.Path(f"/proc/{rig.daemon.pid}/maps").read_text()))


def check_memory(rig, figure, max_mb):
    """With the rings, and the daemon's code."""
    peak_mb = figure("peak MB", status_number(rig.daemon.pid, "VmHWM") / 1024)
    assert peak_mb < max_mb or is_sanitized(rig)


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: "stopped" in status_of(process.pid))
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def end_workloads(rig):
    (rig.cgroup / "cgroup.kill").write_text("1")
    wait_for(lambda: "populated 0" in (rig.cgroup / "cgroup.events").read_text())


def check_the_books(rig):
    """Every sample that was taken is stored or counted. Ends the workloads, and returns the status."""

    def n_missing(status):
        return status["samples_taken"] - sum(status[f"samples_{fate}"] for fate in ("stored", "unwanted", "lost_ring"))

    end_workloads(rig)
    wait_for(lambda: n_missing(rig.json("status")) == 0)
    status = rig.json("status")
    assert status["samples_taken"] > 0 and n_missing(status) == 0
    return status


def check_a_bystander(rig, seconds=0.3):
    """An ordinary program that starts now has all its time and its whole stacks, and the answer is quick."""
    child = rig.spawn(build("chain.c"), seconds)
    child.wait()
    start = time.monotonic()
    answer = rig.ask("top", "--pid", child.pid, "--since", "10m")
    assert answer.returncode == 0 and time.monotonic() - start < 5, answer.stderr
    profile = rig.record("--pid", child.pid, "--since", "10m")
    assert profile.weight(lambda s: s.has(*CHAIN) and s.is_complete) > 0.8 * seconds * 1e9, profile.failures()


class Awkward:
    """A run of awkward.c, which works when it is told to."""

    def __init__(self, rig, mode, amount, command=None, **options):
        self.child = rig.spawn(*(command or [build("awkward.c")]), mode, amount, **options)
        self.pid = self.child.pid
        assert self.child.stdout.readline() == "ready\n"

    def begin(self):
        print(file=self.child.stdin)

    def finish(self):
        assert self.child.stdout.readline() == "done\n"

    def work(self):
        self.begin()
        self.finish()
        return self
