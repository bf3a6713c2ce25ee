"""What the daemon takes with all its defaults: when it starts, on an idle machine and on a busy one."""

import contextlib
import os
import time

from support.programs import REAL_PROGRAMS, build
from support.rig import wait_for

from .measure import Meter, Spread, all_megabytes, cpu_seconds, megabytes, new_rig
from .opentelemetry import Collector
from .options import OPTIONS
from .stopwatch import Stopwatch
from .work import FOR_EVER, WORK

IDLE_SECONDS = 20
SETTLING_SECONDS = 45
BUSY_SECONDS = 15
N_WEIGHINGS = 7
LLVM = "/usr/lib/x86_64-linux-gnu/libLLVM-14.so.1"


def row(what, figure, unit):
    return {"What": what, "Figure": figure, "Unit": unit}


def seconds_to_start():
    with new_rig() as rig:
        rig.spawn(*REAL_PROGRAMS["python3"](FOR_EVER))
        start = time.monotonic()
        rig.start()
        wait_for(lambda: "_PyEval_EvalFrameDefault" in rig.ask("record", "-o", "-", "--format", "folded").stdout)
        return time.monotonic() - start


def first_sight():
    """A program calls into the library, beside the same time of one whose libraries the daemon has met."""
    script = "import ctypes, sys; library = ctypes.CDLL(sys.argv[1]); print(flush=True); input()\n"
    script += "while True: library[sys.argv[2]](*map(int, sys.argv[3:]))"
    costs = []
    with new_rig() as rig:
        daemon = rig.start(config="history = off").daemon.pid
        for call in [("libc.so.6", "getpid")] * 2 + [(LLVM, "LLVMContextCreate")]:
            before = cpu_seconds(daemon), megabytes(daemon, "RssAnon")
            child = rig.spawn("/usr/bin/python3", "-c", script, *call)
            print(child.stdout.readline(), file=child.stdin)
            time.sleep(0.5)
            child.kill()
            child.wait()
            rig.ask("status")
            costs.append((cpu_seconds(daemon) - before[0], megabytes(daemon, "RssAnon") - before[1]))
        assert "libLLVM" in rig.ask("top", "--limit", 0).stdout
    return 1000 * (costs[2][0] - costs[1][0]), costs[2][1]


def idle_percent():
    with new_rig() as rig:
        rig.start().spawn(build("waits.c"), "idle", 100)
        time.sleep(2)
        before = cpu_seconds(rig.daemon.pid)
        time.sleep(IDLE_SECONDS)
        return 100 * (cpu_seconds(rig.daemon.pid) - before) / IDLE_SECONDS


def busy_percent(rig, stopwatch):
    """BPF is timed by the stopwatch in ticks, and by itself for faults and allocations, so it counts the larger."""
    meter, before = Meter(rig), stopwatch.read()
    time.sleep(BUSY_SECONDS)
    (_, bpf, daemon), after = meter.read(), stopwatch.read()
    return 100 * (max(bpf, after[1] - before[1]) + daemon) / BUSY_SECONDS / os.cpu_count()


def packing_percent(rig):
    """Over the daemon's life. It includes the rest of a stop."""
    seconds = rig.json("status")["uptime_ns"] / 1e9
    before = cpu_seconds(rig.daemon.pid)
    rig.daemon.terminate()
    usage = os.wait4(rig.daemon.pid, 0)[2]
    rig.daemon = None
    return 100 * (usage.ru_utime + usage.ru_stime - before) / seconds / os.cpu_count()


def busy_rows():
    with new_rig() as rig, Stopwatch(rig) as stopwatch:
        rig.start()
        for name in "python3", "node", "clang++", "javac":
            WORK[name](rig)
        time.sleep(SETTLING_SECONDS)
        shares = Spread(busy_percent(rig, stopwatch) for _ in range(OPTIONS.rounds))
        yield row("javac, node, python3 and clang++ at once: BPF and the daemon", shares, "% of the machine")
        with contextlib.ExitStack() as stack:
            processes = {"The daemon's memory": rig.daemon}
            if OPTIONS.opentelemetry:
                collector = stack.enter_context(Collector(OPTIONS.opentelemetry, rig.directory, 49))
                processes["OpenTelemetry's"] = collector.process
            time.sleep(SETTLING_SECONDS)
            readings = []
            for _ in range(N_WEIGHINGS):
                time.sleep(BUSY_SECONDS)
                readings.append([all_megabytes(process.pid) for process in processes.values()])
        for what, values in zip(processes, zip(*readings)):
            yield row(what, Spread(values), "MB")
        yield row("Packing the history, as a stop does", packing_percent(rig), "% of the machine")


def rows():
    rounds = range(OPTIONS.rounds)
    yield row("From the start to the first named stack", Spread(seconds_to_start() for _ in rounds), "s")
    milliseconds, added = zip(*(first_sight() for _ in rounds))
    yield row("First sight of libLLVM", Spread(milliseconds), "ms of CPU")
    yield row("The same", Spread(added), "MB")
    yield row("An idle machine", Spread(idle_percent() for _ in rounds), "% of a core")
    yield from busy_rows()
