"""Each rule fires on a program that has its fault, with a next command that works, and none on a healthy one."""
import contextlib
import pathlib
import shlex
import time

import pytest

from support.java import jdks
from support.programs import build
from support.rig import profctl, wait_for

JDK = jdks()[0]
LEAK = "import time\nkept = []\nwhile True: kept.append(b'x' * 10**5); time.sleep(0.01)"
COMPILER_ONLY = ["-Xcomp", "-XX:-TieredCompilation"]

# For each, its rules, the seconds that it needs, and its command.
FAULTY = {
    "hot function": ("function", 2, lambda rig: [build("chain.c"), 60]),
    "kernel": ("kernel", 2, lambda rig: ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M"]),
    "stripped": ("symbols", 2, lambda rig: [build("lines.c", "-s"), 60, 0]),
    "contention": ("contention", 0.3, lambda rig: [build("waits.c"), "contention", 4]),
    "deadlock": ("deadlock", 0.3, lambda rig: [build("waits.c"), "deadlock", 0]),
    "native leak": ("growth", 7, lambda rig: ["/usr/bin/python3", "-c", LEAK]),
    "exceptions": ("exceptions", 2, lambda rig: JDK.command("Faults", "exceptions")),
    "interpreted": ("interpreted", 5, lambda rig: JDK.command("Faults", "plain", flags=["-Xint"])),
    "collector": ("collector pauses", 5, lambda rig: JDK.command("Faults", "collector", flags=["-XX:+UseSerialGC"])),
    "compiling": ("compiling", 5, lambda rig: JDK.javac_loop(60, rig.directory, COMPILER_ONLY)),
    "Java leak": ("growth", 6, lambda rig: JDK.command("Faults", "growth", flags=["-XX:+UseSerialGC", "-Xmn4m"])),
}


def findings_of(rig, *options):
    return {finding["rule"]: finding for finding in rig.json("diagnose", *options)["findings"]}


def follow(rig, finding):
    _, command, *arguments = shlex.split(finding["next"])
    brief = ["--seconds", 0.2] if command == "top" and "--since" not in arguments else []
    result = rig.ask(command, *arguments, *brief)
    assert result.returncode == 0, (finding["next"], result.stderr)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.full] * (FAULTY[name][1] > 2)) for name in FAULTY]
)
def test_fault(idle_rig, name):
    rules, seconds, command = FAULTY[name]
    rig = idle_rig.start("--frequency", 199)
    child = rig.spawn(*command(rig))
    time.sleep(seconds)
    findings = findings_of(rig, "--pid", child.pid)
    for rule in rules.split():
        assert findings[rule]["pid"] == child.pid
        follow(rig, findings[rule])


@contextlib.contextmanager
def quota(rig):
    """A tenth of a CPU, in whichever hierarchy has the controller. It yields the file by which a process enters."""
    legacy = pathlib.Path("/sys/fs/cgroup/cpu")
    if not legacy.exists():
        (rig.cgroup / "cpu.max").write_text("10000 100000")
        yield rig.cgroup / "cgroup.procs"
        return
    (directory := legacy / rig.cgroup.name).mkdir()
    try:
        (directory / "cpu.cfs_quota_us").write_text("10000")
        yield directory / "cgroup.procs"
    finally:
        (rig.cgroup / "cgroup.kill").write_text("1")
        wait_for(lambda: not (directory / "cgroup.procs").read_text())
        directory.rmdir()


def test_throttling(rig):
    with quota(rig) as entrance:
        child = rig.spawn(build("lines.c"), 60, 0)
        entrance.write_text(str(child.pid))
        time.sleep(1)
        finding = findings_of(rig, "--pid", child.pid)["throttling"]
        assert rig.cgroup.name in finding["evidence"]
        follow(rig, finding)


@pytest.mark.full
def test_healthy_programs(idle_rig):
    rig = idle_rig.start("--frequency", 199)
    rig.spawn(build("lines.c"), 60, 0)
    rig.spawn(build("waits.c"), "idle", 20)
    rig.spawn(*JDK.command("Waits", "idle", 0))
    rig.spawn("/usr/bin/python3", "-c", "import time\nwhile True: b'x' * 10**8; time.sleep(20)")
    time.sleep(5)
    report = rig.json("diagnose")
    assert report["findings"] == [] and report["samples"] > 300
    assert "Nothing stands out" in rig.ask("diagnose", "--until", "1s").stdout


def test_a_command_and_a_file(idle_rig):
    script = f"sleep 1 | {build('waits.c')} contention 4; {build('chain.c')} 1"
    findings = idle_rig.json("diagnose", "--", "sh", "-c", script)["findings"]
    # The rivals' own time is nearly all in the kernel, under usleep, and on a slow machine that is a finding too.
    assert {finding["rule"] for finding in findings} - {"kernel"} == {"contention", "function"}
    assert "leaf" in [finding["function"] for finding in findings if finding["rule"] == "function"]
    path = idle_rig.profile(build("chain.c"), 0.3).path
    (finding,) = findings_of(idle_rig, "-i", path).values()
    assert "middle" in profctl(*shlex.split(finding["next"])[1:]).stdout


@pytest.mark.full
def test_more_stuck_processes_than_are_checked(rig):
    for _ in range(18):
        rig.spawn(build("waits.c"), "deadlock", 0)
    time.sleep(0.3)
    result = rig.ask("diagnose", "--seconds", 0.5)
    assert "only 16 processes are checked for deadlocks, and 2 more" in result.stderr
