"""From samples to a table of functions, beside perf's DWARF mode."""

import itertools
import re

from support.programs import REAL_PROGRAMS

from .measure import ONLY_CPU, Meter, cost_of, megabytes, new_rig, top_cost

FREQUENCY = 999


def row(program, seconds, profiler, samples, kernel, user, peak, wall):
    return {
        "Program": program,
        "Seconds": seconds,
        "Profiler": profiler,
        "Samples": samples,
        "In BPF, µs a sample": "" if kernel is None else kernel / samples * 1e6,
        "In all, µs a sample": ((kernel or 0) + user) / samples * 1e6,
        "Peak MB": peak,
        "Seconds to a table": wall,
    }


def with_profd(program, seconds):
    with new_rig() as rig:
        meter = Meter(rig.start("--frequency", FREQUENCY, config=ONLY_CPU))
        rig.run(*REAL_PROGRAMS[program](seconds))
        top = top_cost(rig)
        samples, bpf, daemon = meter.read()
        return row(
            program, seconds, "profd", samples, bpf, daemon + top.cpu, megabytes(rig.daemon.pid, "VmHWM"), top.wall
        )


def with_perf(program, seconds):
    with new_rig() as rig:
        data = rig.directory / "perf.data"
        child = rig.spawn("sh", "-c", 'sleep 0.5; exec "$@"', "sh", *REAL_PROGRAMS[program](seconds + 3))
        options = ["-q", "-N", "-B", "-e", "cpu-clock", "-F", FREQUENCY, "--call-graph", "dwarf", "-o", data]
        record = cost_of("perf", "record", *options, "-p", child.pid, "--", "sleep", seconds)
        child.wait()
        report = cost_of("perf", "report", "-i", data, "--stdio", "--no-inline", "-n", "-g", "none", "--sort", "symbol")
        samples = sum(map(int, re.findall(r"^ +\S+% +\S+% +(\d+) ", report.output, re.M)))
        return row(
            program,
            seconds,
            "perf",
            samples,
            None,
            record.cpu + report.cpu,
            max(record.megabytes, report.megabytes),
            report.wall,
        )


def rows():
    for program, seconds in itertools.product(["python3", "clang++"], [10, 55]):
        yield with_profd(program, seconds)
        yield with_perf(program, seconds)
