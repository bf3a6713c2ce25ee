"""What recording waits costs."""

import contextlib
import os
import signal
import statistics
import time

from support.java import async_profiler
from support.programs import build

from .measure import Meter, new_rig

ROUNDS = 40
TURNS = 3
TURN_SECONDS = 0.05
RATES = 50, 1000


@contextlib.contextmanager
def switcher(rig, profiler, rate):
    """A process that switches between two threads on one CPU. Its profiler has the others."""
    theirs = [f"LD_PRELOAD={async_profiler()}", f"ASPROF_COMMAND=start,wall={10**6 // rate}us,file=/dev/null,collapsed"]
    child = rig.spawn("env", *theirs * (profiler == "async-profiler"), build("waits.c"), "switches", TURN_SECONDS)
    assert "ready\n" in child.stdout
    for tid in map(int, os.listdir(f"/proc/{child.pid}/task")):
        with open(f"/proc/{child.pid}/task/{tid}/stat") as file:
            is_own = tid == child.pid or "(echo)" in file.read()
        os.sched_setaffinity(tid, {1} if is_own else {0})
    with contextlib.ExitStack() as stack:
        if profiler == "profd":
            stack.enter_context(rig.recording("--kind", "wall", "--pid", child.pid, "--frequency", rate))
        if profiler == "perf":
            options = "-q", "-e", "context-switches", "-c", 1, "-g", "-o", "/dev/null"
            perf = rig.spawn("perf", "record", *options, "-p", child.pid)
            stack.callback(perf.wait)
            stack.callback(perf.send_signal, signal.SIGINT)
            time.sleep(0.4)
        yield child
    child.kill()
    child.wait()


def take_turn(child):
    child.send_signal(signal.SIGCONT)
    print(file=child.stdin)
    speed = float(child.stdout.readline())
    child.send_signal(signal.SIGSTOP)
    return speed


def switch_rows():
    """Each profiled process takes short turns with one that is not. The daemon's CPU samples are off for all."""
    cases = [(name, rate) for name in ("profd", "async-profiler") for rate in RATES] + [("perf", 1), ("none", 1)]
    ratios, speeds = {case: [] for case in cases}, []
    with new_rig() as rig:
        rig.start("--frequency", 1, before=["taskset", "-c", 0])
        for case in cases * ROUNDS:
            with switcher(rig, "none", 1) as plain, switcher(rig, *case) as profiled:
                turns = [(take_turn(plain), take_turn(profiled)) for _ in range(TURNS + 1)][1:]
                profiled.send_signal(signal.SIGCONT)
            ratios[case].append(statistics.median(without / with_it for without, with_it in turns))
            speeds.append(turns[0][0])
    for (name, rate), values in ratios.items():
        low, middle, high = (100 * (value - 1) for value in statistics.quantiles(values))
        yield {
            "Profiler": name,
            "Hz": rate if rate > 1 else "",
            "Slowdown, %": middle,
            "Its standard error": 0.93 * (high - low) / ROUNDS**0.5,
            "Switches a second without": statistics.median(speeds),
        }


def sleeper_rows():
    for count in 500, 5000:
        with new_rig() as rig:
            child = rig.start(config="wall.units = idle").spawn(build("waits.c"), "idle", count, below="idle.service")
            assert child.stdout.readline() == "ready\n"
            time.sleep(5)
            meter = Meter(rig)
            time.sleep(20)
            _, bpf, daemon = meter.read()
            seconds = rig.json("top", "--kind", "wall", "--since", "20s")["total"] / 1e9
            yield {"Idle threads": count, "Threads found": seconds / 20, "% of a core": 100 * (bpf + daemon) / 20}
