"""The size of the history, and the time that queries of it take."""

import re
import statistics
import time

from support import stores
from support.java import jdks, tell_async_profiler
from support.programs import REAL_PROGRAMS, run

from .measure import megabytes, new_rig, top_cost

SECONDS = 600


def row(what, figure, unit):
    return {"What": what, "Figure": figure, "Unit": unit}


def bytes_a_sample(rig):
    """All that is on disk, of every kind, over the samples of CPU time alone."""
    samples = rig.json("top", "--since", "1h")["samples"]
    rig.stop()
    return rig.history.stat().st_size / samples


def size_rows():
    """Both programs run at once, each with a daemon of its own. xz has a whole core, and javac the rest."""
    with new_rig() as java, new_rig() as native:
        child = java.start(config="jvm.alloc = off\nfaults = off").spawn(
            "nice", "-n", 19, *jdks()[0].javac_loop(SECONDS + 30, java.directory)
        )
        native.start().spawn("sh", "-c", "while :; do cat /usr/bin/python3 /usr/bin/perl; done | xz -T1 >/dev/null")
        time.sleep(1)
        tell_async_profiler(child.pid, f"start,event=cpu,interval={10**9 // 49},jfr,file={java.directory}/theirs.jfr")
        time.sleep(SECONDS)
        tell_async_profiler(child.pid, "stop")
        yield row("javac, profd", bytes_a_sample(java), "bytes a sample")
        yield row("xz, profd, page faults included", bytes_a_sample(native), "bytes a sample")
        summary = run(jdks()[0].home / "bin/jfr", "summary", java.directory / "theirs.jfr")
        samples = int(re.search(r"jdk.ExecutionSample +(\d+)", summary)[1])
        yield row("javac, async-profiler", (java.directory / "theirs.jfr").stat().st_size / samples, "bytes a sample")


def median_ms(rig, *options, rounds=3):
    return statistics.median(top_cost(rig, *options).wall for _ in range(rounds)) * 1000


def recent_rows():
    for frequency in 49, 490:
        with new_rig() as rig:
            children = {
                name: rig.spawn(*command)
                for name, command in [
                    ("python3", REAL_PROGRAMS["python3"](62)),
                    ("javac", jdks()[0].javac_loop(62, rig.directory)),
                ]
            }
            rig.start("--frequency", frequency)
            [child.wait() for child in children.values()]
            for name, child in children.items():
                yield row(
                    f"`top --pid`, a minute of {name} at {frequency} Hz",
                    median_ms(rig, "--pid", child.pid, rounds=9),
                    "ms",
                )


def machine_rows():
    with new_rig() as rig:
        stores.simulate(rig, 3600, times=24)
        yield row("A simulated day of 64 busy CPUs", rig.history.stat().st_size / 1e6, "MB")
        rig.start(config="history.size_mb = 8192")
        for since in "1h", "10h":
            yield row(f"`top --since {since}` of it", median_ms(rig, "--since", since), "ms")
        for since in "2.4h", "24h":
            yield row(f"`top --pid --since {since}` of it", median_ms(rig, "--since", since, "--pid", 1007), "ms")
        yield row("The daemon's peak memory meanwhile", megabytes(rig.daemon.pid, "VmHWM"), "MB")
