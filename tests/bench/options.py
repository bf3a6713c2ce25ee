"""The command line, which any benchmark may read."""

import argparse
import os

from .work import WORK

parser = argparse.ArgumentParser("tests/bench/run.sh", description="Measures profd beside its peers.")
parser.add_argument("names", nargs="*", metavar="BENCHMARK", help="default: all")
parser.add_argument(
    "--opentelemetry",
    metavar="PROGRAM",
    type=lambda path: os.path.join(os.environ.get("CALLED_FROM", ""), path),
    help="otelcol-ebpf-profiler, v0.0.202640 or later; without it, that peer is left out",
)
parser.add_argument("--rounds", type=int, default=3, help="of which the median is given (default: 3)")
parser.add_argument("--work", action="append", choices=WORK, help="for `cpu` and `replay`: only this")
parser.add_argument("--frequency", action="append", type=int, choices=[49, 999], help="for `cpu`: only this")
OPTIONS = parser.parse_args()
