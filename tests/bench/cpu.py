"""What a sample of CPU time costs each profiler, from the interrupt to a stored stack. They take turns on one run."""

import collections
import os
import re
import signal
import statistics
import subprocess
import time

from support.programs import BUILD, run
from support.rig import wait_for

from .in_jvm import is_async_profiler, is_recorder, with_async_profiler, with_recorder
from .measure import ONLY_CPU, Spread, cost_of, cpu_seconds, new_rig
from .opentelemetry import Collector
from .options import OPTIONS
from .stopwatch import Stopwatch
from .work import WORK

# Both daemons write what they have every five seconds.
PERIOD_SECONDS = 5
SECONDS = {49: 2 * PERIOD_SECONDS, 999: PERIOD_SECONDS}
SHORT_SECONDS = {49: 5, 999: 2}
NATIVE_ROOTS = re.compile(r"\b(_start|_*clone3?|start_thread|_dl_start_user)$")

# Seconds a sample, and the share of the samples due that came with a complete stack.
Result = collections.namedtuple("Result", "interrupt process complete")
Turn = collections.namedtuple("Turn", "rig stopwatch frequency jvm")


def measure(turn, pid, wait):
    """A window's ticks, and the seconds that each took in the interrupt and in a process."""
    before = (*turn.stopwatch.read(), cpu_seconds(pid))
    wait()
    ticks, interrupt, process = (now - then for now, then in zip((*turn.stopwatch.read(), cpu_seconds(pid)), before))
    return ticks, interrupt / ticks, process / ticks


def empty_timer(turn):
    with subprocess.Popen([BUILD / "bare_timer", str(turn.frequency)], stdin=subprocess.PIPE) as timer:
        return Result(measure(turn, timer.pid, lambda: time.sleep(1))[1], 0, 0)


def profd(turn):
    rig = turn.rig.start("--frequency", turn.frequency, config=ONLY_CPU)
    time.sleep(PERIOD_SECONDS + 0.3)
    before = rig.json("status")
    ticks, interrupt, process = measure(turn, rig.daemon.pid, lambda: time.sleep(SECONDS[turn.frequency]))
    after = rig.json("status")
    rig.stop()
    complete, taken = (after[key] - before[key] for key in ("samples_complete", "samples_taken"))
    return Result(interrupt, process, complete / taken)


def opentelemetry(turn):
    with Collector(OPTIONS.opentelemetry, turn.rig.directory, turn.frequency) as collector:
        collector.await_report()
        start = time.time()
        ticks, interrupt, process = measure(
            turn,
            collector.process.pid,
            lambda: [collector.await_report() for _ in range(SECONDS[turn.frequency] // PERIOD_SECONDS)],
        )
        seconds = time.time() - start
    ours = os.getpid(), collector.process.pid, turn.stopwatch.process.pid
    samples = [(at, is_complete) for pid, at, is_complete in collector.samples() if at > start and pid not in ours]
    due = ticks * (max(samples)[0] - start) / seconds
    return Result(interrupt, process, sum(is_complete for _, is_complete in samples) / max(due, len(samples)))


def least_cost_of(*command):
    return min((cost_of(*command) for _ in range(3)), key=lambda cost: cost.cpu)


def perf(turn):
    """With the most stack that it can copy. Naming is done by `perf script`, less what that takes to start."""
    data = turn.rig.directory / "perf.data"
    options = ["-q", "-N", "-B", "-e", "cpu-clock", "-F", turn.frequency, "--call-graph", "dwarf,65528", "-m", 2048]
    script = "perf", "script", "-i", data, "--no-inline", "-F", "ip,sym"
    # A child that is already running inherits nothing, so all are named, and held still meanwhile.
    (freeze := turn.rig.cgroup / "cgroup.freeze").write_text("1")
    wait_for(lambda: "frozen 1" in (turn.rig.cgroup / "cgroup.events").read_text())
    pids = ",".join((turn.rig.cgroup / "cgroup.procs").read_text().split())
    with subprocess.Popen(list(map(str, ["perf", "record", *options, "-p", pids, "-o", data]))) as record:
        try:
            time.sleep(0.5)
            freeze.write_text("0")
            time.sleep(0.2)
            _, interrupt, process = measure(turn, record.pid, lambda: time.sleep(SHORT_SECONDS[turn.frequency]))
        finally:
            record.send_signal(signal.SIGINT)
    naming, start = (least_cost_of(*script, *more) for more in ([], ["--max-stack", 1]))
    stacks = [stack for stack in naming.output.split("\n\n") if stack.strip()]
    complete = sum(bool(NATIVE_ROOTS.search(stack)) and "[unknown]\n" * 4 not in stack for stack in stacks)
    data.unlink()
    return Result(interrupt, process + max(naming.cpu - start.cpu, 0) / len(stacks), complete / len(stacks))


def async_profiler(turn):
    rig = turn.rig.start("--frequency", 1, config=ONLY_CPU)
    event = f"event=cpu,interval={10**9 // turn.frequency}"
    stacks, profile = with_async_profiler(rig, turn.jvm, SECONDS[turn.frequency], event)
    rig.stop()
    samples = sum(count for _, count in stacks)
    broken = sum(count for stack, count in stacks if stack[0].startswith(("[", "unknown", "not_walkable")))
    naming = profile.weight(lambda sample: is_async_profiler(sample) and sample.labels["thread"] == "Attach Listener")
    capture = profile.weight(is_async_profiler) - naming
    return Result(capture / 1e9 / samples, naming / 1e9 / samples, 1 - broken / samples)


def recorder(turn):
    rig = turn.rig.start("--frequency", 1, config=ONLY_CPU)
    rate, profile = with_recorder(rig, turn.jvm, SHORT_SECONDS[turn.frequency], turn.frequency)
    rig.stop()
    due = profile.weight(lambda sample: not is_recorder(sample)) / 1e9 / profile.duration * turn.frequency
    return Result(0, profile.weight(is_recorder) / 1e9 / profile.duration / rate, min(rate / due, 1))


def compare(name, turn):
    ways = {None: empty_timer, "profd": profd, **({"OpenTelemetry": opentelemetry} if OPTIONS.opentelemetry else {})}
    in_jvm = {"async-profiler": async_profiler, "JFR": recorder}
    ways.update(in_jvm if turn.jvm else {"perf": perf})
    results = dict(zip(ways, zip(*([way(turn) for way in ways.values()] for _ in range(OPTIONS.rounds)))))
    empty = statistics.median(result.interrupt for result in results.pop(None))
    ours = None
    for profiler, rounds in results.items():
        captures = [result.interrupt - (0 if profiler in in_jvm else empty) for result in rounds]
        total = Spread((capture + result.process) * 1e6 for capture, result in zip(captures, rounds))
        ours = ours or total
        yield {
            "Work": name,
            "Hz": turn.frequency,
            "Profiler": profiler,
            "Complete, %": 100 * statistics.median(result.complete for result in rounds),
            "To capture, µs": statistics.median(captures) * 1e6,
            "In all, µs": total,
            "profd's, as a part of that": ours.median / total.median,
        }


def rows():
    for name in OPTIONS.work or WORK:
        with new_rig() as rig, Stopwatch(rig) as stopwatch:
            jvm = WORK[name](rig)
            for frequency in OPTIONS.frequency or SECONDS:
                yield from compare(name, Turn(rig, stopwatch, frequency, jvm))


def timer_rows():
    """The whole interrupt, as a thread feels it, with the hypervisor's part."""
    for frequency in SECONDS:
        costs = (float(run(BUILD / "bare_timer", frequency, 2)) / 1000 for _ in range(OPTIONS.rounds))
        yield {"Hz": frequency, "An empty timer interrupt, µs": Spread(costs)}
