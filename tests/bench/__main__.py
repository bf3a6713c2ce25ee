"""Runs the benchmarks that are named, or all, and prints a Markdown table for each."""

import sys

from . import analysis, commands, cpu, footprint, history, memory, page, scale, waits
from .measure import Spread
from .options import OPTIONS

BENCHMARKS = {
    "timer": cpu.timer_rows,
    "cpu": cpu.rows,
    "footprint": footprint.rows,
    "scale": scale.rows,
    "replay": scale.replay_rows,
    "commands": commands.rows,
    "memory": memory.rows,
    "switches": waits.switch_rows,
    "sleepers": waits.sleeper_rows,
    "reports": analysis.report_rows,
    "lines": analysis.line_rows,
    "page": page.rows,
    "size": history.size_rows,
    "recent": history.recent_rows,
    "history": history.machine_rows,
}


def format_cell(value):
    if isinstance(value, Spread):
        return "{} ({}–{})".format(*map(format_cell, [value.median, value.values[0], value.values[-1]]))
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    return str(value)


def main(names):
    for name in names or BENCHMARKS:
        if name not in BENCHMARKS:
            sys.exit(f"there is no benchmark '{name}' (there are {', '.join(BENCHMARKS)})")
        print(f"\n## {name}\n")
        for number, row in enumerate(BENCHMARKS[name]()):
            if number == 0:
                print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            print("|", " | ".join(map(format_cell, row.values())), "|", flush=True)


main(OPTIONS.names)
