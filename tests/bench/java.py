"""CPU samples of javac, beside async-profiler. The timer's interrupt is left out of both."""

import time

from support.java import jdks, read_collapsed, tell_async_profiler

from .measure import ONLY_CPU, Meter, megabytes, new_rig

WARM_UP_SECONDS = 20
SECONDS = 30
FIXED_HEAP = ["-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"]
SIGNAL_DELIVERY = {"arch_do_signal_or_restart", "__x64_sys_rt_sigreturn", "__do_sys_rt_sigreturn", "__restore_rt"}


def is_async_profiler(sample):
    return any("libasyncProfiler" in frame.module or frame.name in SIGNAL_DELIVERY for frame in sample.frames)


def async_profiler_cost(rig, pid, arguments):
    """Its samples and its seconds. It works within the JVM, so its time is found by sampling that."""
    tell_async_profiler(pid, f"start,{arguments}")
    start = time.monotonic()
    profile = rig.record("--pid", pid, "--seconds", SECONDS, "--frequency", 4000)
    tell_async_profiler(pid, f"stop,collapsed,file={rig.directory}/theirs")
    samples = sum(count for _, count in read_collapsed(rig.directory / "theirs"))
    return samples * SECONDS / (time.monotonic() - start), profile.weight(is_async_profiler) / 1e9


def row(frequency, profiler, samples, seconds, memory):
    return {
        "Hz": frequency,
        "Profiler": profiler,
        "Samples": round(samples),
        "µs a sample": seconds / samples * 1e6,
        "MB for the JVM": memory,
    }


def rows():
    for frequency in 49, 999:
        with new_rig() as rig:
            empty = megabytes(rig.start("--frequency", frequency, config=ONLY_CPU).daemon.pid, "RssAnon")
            child = rig.spawn(*jdks()[0].javac_loop(600, rig.directory, FIXED_HEAP))
            time.sleep(WARM_UP_SECONDS)
            meter = Meter(rig)
            time.sleep(SECONDS)
            samples, bpf, daemon = meter.read()
            yield row(frequency, "profd", samples, bpf + daemon, megabytes(rig.daemon.pid, "RssAnon") - empty)

            before = megabytes(child.pid, "VmRSS")
            samples, seconds = async_profiler_cost(rig, child.pid, f"event=cpu,interval={10**9 // frequency}")
            yield row(frequency, "async-profiler", samples, seconds, megabytes(child.pid, "VmRSS") - before)
