"""What the probes on allocators cost."""

import contextlib
import re
import shutil
import statistics
import subprocess
import time

from support.java import jdks
from support.programs import BUILD, build, run

from .in_jvm import is_async_profiler, with_async_profiler
from .measure import Meter, new_rig
from .stopwatch import mount_tracing
from .work import FIXED_HEAP, javac

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
ROUNDS = 3
PAIR_ROUNDS = 9
SECONDS = 8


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


@contextlib.contextmanager
def bpftrace(library):
    """Sums bytes by stack. It probes every user of the library, which must be a private copy."""
    mount_tracing()
    script = f'uprobe:{library}:malloc {{ @[ustack] = sum(arg0); }} BEGIN {{ printf("ready\\n"); }}'
    with subprocess.Popen(["bpftrace", "-q", "-B", "line", "-e", script], stdout=subprocess.PIPE) as tracer:
        assert tracer.stdout.readline()
        time.sleep(0.5)  # BEGIN comes before the probe
        yield
        tracer.kill()


def time_with_bpftrace(child, library):
    with bpftrace(library):
        return time_pair(child)


def time_with_heaptrack(rig):
    """It is loaded with the program, and unwinds and writes every call. Its other processes are not counted."""
    output = rig.run("heaptrack", "-o", rig.directory / "heap", build("allocate.c"), "time", 20000, input="\n\n")
    return float(re.findall(r"^[\d.]+$", output, re.M)[-1])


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
        library = shutil.copy(LIBC, rig.directory)
        private = rig.spawn("env", f"LD_LIBRARY_PATH={rig.directory}", build("allocate.c"), "time", 20000)
        ways = {
            "no probe": lambda: time_pair(child),
            "a bare uprobe": lambda: time_with_bare_probe(child),
            "`alloc`": lambda: time_with_profd(rig, child, "alloc"),
            "`live`": lambda: time_with_profd(rig, child, "live"),
            "bpftrace, with frame pointers only": lambda: time_with_bpftrace(private, library),
            "heaptrack": lambda: time_with_heaptrack(rig),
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
    time.sleep(1)
    meter = Meter(rig)
    time.sleep(5)
    return meter.read()[2] * 100 / 5


def steady(rig):
    child = rig.spawn(*jdks()[0].command("Steady", 1000, flags=FIXED_HEAP))
    time.sleep(5)
    return child.pid


def java_rows(name, start):
    """The probes' time is found by sampling the JVM, in a window of its own, since those samples cost the daemon."""
    with new_rig() as rig:
        pid = start(rig.start())
        shares = [(daemon_share(rig, "jvm.alloc = off"), daemon_share(rig, "")) for _ in range(ROUNDS)]
        added = statistics.median(on - off for off, on in shares)
        meter = Meter(rig)
        time.sleep(5)
        _, bpf, daemon = meter.read()
        profile = rig.record("--pid", pid, "--seconds", SECONDS, "--frequency", 4000)
        allocated = rig.json("top", "--kind", "alloc", "--since", SECONDS)["total"] / SECONDS
        probes = profile.weight(is_probe_work) / 1e7 / SECONDS
        rig.reload("jvm.alloc = off")
        time.sleep(1.5)
        _, theirs = with_async_profiler(rig, pid, SECONDS, "event=alloc")
        for what, figure, unit in [
            (f"{name} allocates", allocated / 1e6, "MB/s"),
            ("It takes", profile.weight() / 1e7 / SECONDS, "% of a core"),
            ("Its probes take", probes, "% of a core"),
            ("Their samples take the daemon", added, "% of a core"),
            ("With all else that is on by default", probes + 100 * (bpf + daemon) / 5, "% of a core"),
            ("async-profiler's `alloc` takes", theirs.weight(is_async_profiler) / 1e7 / SECONDS, "% of a core"),
        ]:
            yield {"What": what, "Figure": figure, "Unit": unit}


def rows():
    yield from native_rows()
    yield from java_rows("javac", javac)
    yield from java_rows("A steady program", steady)
