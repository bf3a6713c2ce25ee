"""The profilers that work within a JVM. Their time is found by sampling that."""

import re
import time

from support.java import DEBIAN, read_collapsed, tell_async_profiler
from support.programs import run

METER_HZ = 5000
SIGNAL_DELIVERY = {"arch_do_signal_or_restart", "__x64_sys_rt_sigreturn", "__do_sys_rt_sigreturn", "__restore_rt"}


def is_async_profiler(sample):
    return any("libasyncProfiler" in frame.module or frame.name in SIGNAL_DELIVERY for frame in sample.frames)


def is_recorder(sample):
    return sample.labels["thread"].startswith("JFR") or any(
        frame.name.startswith(("Jfr", "SR_handler")) or frame.name in SIGNAL_DELIVERY for frame in sample.frames
    )


def with_async_profiler(rig, pid, seconds, event):
    """Its stacks, and the JVM's profile, which includes their naming but not its start."""
    tell_async_profiler(pid, f"start,{event}")
    with rig.recording("--pid", pid, "--frequency", METER_HZ) as meter:
        time.sleep(seconds)
        tell_async_profiler(pid, f"stop,collapsed,file={rig.directory}/theirs")
    return read_collapsed(rig.directory / "theirs"), meter.profile


def with_recorder(rig, pid, seconds, frequency):
    """JFR's samples a second, and the JVM's profile. JFR gets no other event, and its last write is left out."""
    path = rig.directory / "theirs.jfr"
    settings = "+jdk.ExecutionSample#enabled=true", f"+jdk.ExecutionSample#period={round(1000 / frequency)}ms"
    run(DEBIAN / "bin/jcmd", pid, "JFR.configure", "stackdepth=2048")
    run(DEBIAN / "bin/jcmd", pid, "JFR.start", "name=peer", "settings=none", *settings)
    start = time.monotonic()
    profile = rig.record("--pid", pid, "--frequency", METER_HZ, "--seconds", seconds)
    elapsed = time.monotonic() - start
    run(DEBIAN / "bin/jcmd", pid, "JFR.stop", "name=peer", f"filename={path}")
    return int(re.search(r"jdk.ExecutionSample +(\d+)", run(DEBIAN / "bin/jfr", "summary", path))[1]) / elapsed, profile
