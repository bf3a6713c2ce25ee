"""What the probes on allocators cost."""

import re
import statistics
import subprocess
import time

from support.java import jdks
from support.programs import BUILD, build, run

from .in_jvm import is_async_profiler, with_async_profiler
from .measure import Meter, new_rig
from .work import javac

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
ROUNDS = 5
PAIR_ROUNDS = 15


def time_pair(child):
    """Nanoseconds for a malloc and a free."""
    print(file=child.stdin)
    return float(child.stdout.readline())


def time_with_bare_probe(child):
    offset = "0x" + re.search(r"(\w+) T malloc@", run("nm", "-D", LIBC))[1]
    command = [BUILD / "bare_uprobe", str(child.pid), LIBC, offset]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        assert probe.stdout.readline()
        return time_pair(child)


def time_with_profd(rig, child, kind):
    with rig.recording("--kind", kind, "--pid", child.pid, "--budget", 100):
        nanoseconds = time_pair(child)
    while rig.has_breakpoints(child.pid):
        time.sleep(0.1)
    return nanoseconds


def neighbour_ratio(rig, child, neighbour):
    alone = min(time_pair(neighbour) for _ in range(ROUNDS))
    with rig.recording("--kind", "alloc", "--pid", child.pid, "--budget", 100):
        time_pair(child)
        beside = min(time_pair(neighbour) for _ in range(ROUNDS))
    while rig.has_breakpoints(child.pid):
        time.sleep(0.1)
    return beside / alone


def python_rounds(rig, *profctl):
    script = """import json, time
start = time.time()
for i in range(50000): json.loads(json.dumps({"a": [i] * 10}))
print(time.time() - start)"""
    command = ["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", "-c", script]
    return float(rig.record(*profctl, "--", *command).output if profctl else rig.run(*command))


def native_rows():
    with new_rig() as rig:
        child = rig.start().spawn(build("allocate.c"), "time", 20000)
        neighbour = rig.spawn(build("allocate.c"), "time", 200000)
        ways = {
            "no probe": lambda: time_pair(child),
            "a bare uprobe": lambda: time_with_bare_probe(child),
            "`alloc`": lambda: time_with_profd(rig, child, "alloc"),
            "`live`": lambda: time_with_profd(rig, child, "live"),
        }
        rounds = [[way() for way in ways.values()] for _ in range(PAIR_ROUNDS)]
        times = dict(zip(ways, map(statistics.median, zip(*rounds))))
        for name in list(ways)[1:]:
            yield {
                "What": f"Added to a malloc and its free by {name}",
                "Figure": times[name] - times["no probe"],
                "Unit": "ns",
            }

        yield {
            "What": "Another process on the same libc meanwhile",
            "Figure": statistics.median(neighbour_ratio(rig, child, neighbour) for _ in range(ROUNDS)),
            "Unit": "times as long",
        }
        slowdown = python_rounds(rig, "--kind", "alloc") / python_rounds(rig)
        yield {"What": "`PYTHONMALLOC=malloc python3` under `alloc`", "Figure": slowdown, "Unit": "times as long"}


def is_probe_work(sample):
    return "asm_exc_int3" in sample.stack or "[uprobes]" in sample.frames[0].module


def daemon_share(rig, config):
    rig.reload(config)
    meter = Meter(rig)
    time.sleep(SECONDS / 4)
    return meter.read()[2] * 400 / SECONDS


def java_rows():
    """The probes' time is found by sampling the JVM, in a window of its own, since those samples cost the daemon."""
    with new_rig() as rig:
        child = rig.start().spawn(*jdks()[0].javac_loop(600, rig.directory, FIXED_HEAP))
        time.sleep(WARM_UP_SECONDS)
        added = [daemon_share(rig, "jvm.alloc = on") - daemon_share(rig, "jvm.alloc = off") for _ in range(ROUNDS)]
        rig.reload("")
        time.sleep(2)
        profile = rig.record("--pid", child.pid, "--seconds", SECONDS, "--frequency", 4000)
        allocated = rig.json("top", "--kind", "alloc", "--since", SECONDS)["total"] / SECONDS
        for what, figure, unit in [
            ("javac allocates", allocated / 1e6, "MB/s"),
            ("javac takes", profile.weight() / 1e7 / SECONDS, "% of a core"),
            ("Its probes take", profile.weight(is_probe_work) / 1e7 / SECONDS, "% of a core"),
            ("Their samples take the daemon", statistics.median(added), "% of a core"),
        ]:
            yield {"What": what, "Figure": figure, "Unit": unit}
        rig.stop()
        _, seconds = async_profiler_cost(rig.start(config="jvm.alloc = off"), child.pid, "event=alloc")
        yield {"What": "async-profiler's `alloc` takes", "Figure": seconds * 100 / SECONDS, "Unit": "% of a core"}


def rows():
    yield from native_rows()
    yield from java_rows()
