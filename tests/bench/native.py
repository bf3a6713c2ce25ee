"""From samples to a table of functions, beside perf's DWARF mode."""

import re

from support.programs import REAL_PROGRAMS

from .measure import Meter, cost_of, new_rig, peak_megabytes, top_cost

FREQUENCY = 999
SECONDS = 10


def row(program, profiler, samples, kernel, user, megabytes, wall):
    return {
        "Program": program,
        "Profiler": profiler,
        "Samples": samples,
        "In BPF, µs a sample": "" if kernel is None else kernel / samples * 1e6,
        "In all, µs a sample": ((kernel or 0) + user) / samples * 1e6,
        "Peak MB": megabytes,
        "Seconds to a table": wall,
    }


def with_profd(program):
    with new_rig() as rig:
        meter = Meter(rig.start("--frequency", FREQUENCY))
        rig.run(*REAL_PROGRAMS[program](SECONDS))
        top = top_cost(rig)
        samples, bpf, daemon = meter.read()
        return row(program, "profd", samples, bpf, daemon + top.cpu, peak_megabytes(rig.daemon.pid), top.wall)


def with_perf(program):
    with new_rig() as rig:
        data = rig.directory / "perf.data"
        child = rig.spawn(*REAL_PROGRAMS[program](SECONDS + 3))
        options = ["-q", "-N", "-B", "-e", "cpu-clock", "-F", FREQUENCY, "--call-graph", "dwarf", "-o", data]
        record = cost_of("perf", "record", *options, "-p", child.pid, "--", "sleep", SECONDS)
        child.wait()
        report = cost_of("perf", "report", "-i", data, "--stdio", "--no-inline", "-n", "-g", "none", "--sort", "symbol")
        samples = sum(map(int, re.findall(r"^ +\S+% +\S+% +(\d+) ", report.output, re.M)))
        return row(
            program,
            "perf",
            samples,
            None,
            record.cpu + report.cpu,
            max(record.megabytes, report.megabytes),
            report.wall,
        )


def rows():
    for program in "python3", "clang++":
        yield with_profd(program)
        yield with_perf(program)
