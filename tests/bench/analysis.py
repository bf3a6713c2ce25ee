"""The time that reports take, beside Google's pprof."""

import re
import statistics

from support.programs import GO, PROFCTL, REAL_PROGRAMS, WORKLOADS, build

from .measure import cost_of, new_rig, top_cost
from .synthetic import write_profile

REPORTS = [(["top"], "-top"), (["tree"], "-tree"), (["tree", "--focus", r"\.method1$"], r"-peek=\.method1$")]


def report_rows():
    for n_samples in 100_000, 1_000_000:
        with new_rig() as rig:
            path = write_profile(rig.directory / "profile", n_samples // 10, n_samples)
            for ours, theirs in REPORTS:
                own = min(cost_of(PROFCTL, *ours, "-i", path) for _ in range(3))
                peer = cost_of(GO, "tool", "pprof", "-symbolize=none", theirs, path)
                yield {
                    "Samples": n_samples,
                    "Report": " ".join(ours[:2]),
                    "Seconds": own.wall,
                    "pprof's": peer.wall,
                    "MB": own.megabytes,
                    "pprof's MB": peer.megabytes,
                }


def line_rows():
    """Only files with debug information have lines: for clang++, that is libc unless its -dbgsym is installed."""
    programs = {name: REAL_PROGRAMS[name](2) for name in ("clang++", "python3")}
    for name, command in {**programs, "Rust, with -g": [build(WORKLOADS / "busy.rs", "-g"), 2]}.items():
        with new_rig() as rig:
            rig.start("--frequency", 499).run(*command)
            report = rig.json("top", "--by", "line", "--since", "1m", "--limit", 100000)
            yield {
                "Program": name,
                "Samples": report["samples"],
                "% with a line": float(
                    sum(row["self_percent"] for row in report["rows"] if re.search(r":\d+", row["name"]))
                ),
                "Seconds": statistics.median(top_cost(rig, "--by", "line", "--since", "1m").wall for _ in range(3)),
            }
