"""seeds.py FOLDER: writes each fuzzer's first inputs into a folder of its name."""

import contextlib
import pathlib
import sqlite3
import subprocess
import sys

from support.programs import ROOT, WORKLOADS
from support.wire import encode


def elf():
    for flags in [], ["-g", "-fno-asynchronous-unwind-tables"], ["-s"]:
        command = ["gcc", "-O2", "-D_GNU_SOURCE", "-Wl,-z,noseparate-code", *flags, WORKLOADS / "chain.c"]
        subprocess.run([*command, "-o", folder / "program"], check=True)
        yield (folder / "program").read_bytes()


def pprof():
    texts = "", "samples", "count", "cpu", "nanoseconds", "pid", "time_ms", "holder", "main", "leaf", "/lib", "delay"
    parts = [{1: {1: 1, 2: 2}}, {1: {1: 3, 2: 4}}, {3: {1: 1, 5: 10}}, {9: 10**9, 10: 10**9}]
    for n in 1, 2:
        parts += [{4: {1: n, 2: 1, 3: 16, 4: {1: n, 2: 7}}, 5: {1: n, 2: 7 + n}}]
        parts += [{2: {1: "\1\2"[:n], 2: "\1\7", 3: {1: 4 + n, 3: 1500}}}, {2: {1: "\2", 2: "\1\1", 3: {1: 7, 2: 8}}}]
    yield b"".join(map(encode, parts + [{6: text} for text in texts]))


def block():
    for path in (ROOT / "tests/fixtures").rglob("*.db"):
        with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
            yield from (data[4:] for (data,) in db.execute("SELECT data FROM pieces"))


def perf_map():
    yield b"10 100 first name\n0x80 0x1000 second\r\n"


def words():
    yield from (b"1h30m", b"yesterday 23:00", b"2027-01-04T12:00:00.5+01:00", b"history.size = 2 GB # much")
    yield from (b"exclude.units = a, b*", b"_ZN4shop4Till5countEi", b"_RNvCs1234_4shop5count")


folder = pathlib.Path(sys.argv[1])
for make in elf, pprof, block, perf_map, words:
    (folder / make.__name__).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make()):
        (folder / make.__name__ / f"seed-{number}").write_bytes(seed)
