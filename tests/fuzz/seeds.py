"""seeds.py FOLDER: writes each fuzzer's first inputs into a folder of its name."""

import contextlib
import lzma
import pathlib
import random
import sqlite3
import struct
import sys

from support.java import DEBIAN, SOURCES
from support.programs import ROOT, WORKLOADS, run
from support.wire import encode

SEPARATOR = b"\n--\n"


def go_table(*names):
    """Functions of 16 bytes each, from the start of the code, whose frames grow by 16 bytes after 4."""
    rows = b"".join(struct.pack("<II", 16 * i, 8 * len(names) + 8 + 44 * i) for i in range(len(names) + 1))
    texts = "".join(name.ljust(24, "\0") for name in names).encode()
    records = b"".join(struct.pack("<II8xI21xB2x", 16 * i, 24 * i, 1, i % 2 * 2) for i in range(len(names)))
    steps = bytes([0, 2, 4, 32, 12, 0])
    places = 72, 0, 0, 72 + len(texts), 72 + len(texts) + len(steps)
    return struct.pack("<II8Q", 0xFFFFFFF1, 0, len(names), 0, 0, *places) + texts + steps + rows + records


def elf():
    program, section = folder / "program", folder / "section"

    def build(*flags):
        run("gcc", "-O2", "-D_GNU_SOURCE", "-Wl,-z,noseparate-code", *flags, WORKLOADS / "chain.c", "-o", program)
        return program.read_bytes()

    def stripped_with(name, data):
        build("-s")
        section.write_bytes(data)
        run("objcopy", "--add-section", f"{name}={section}", program)
        return program.read_bytes()

    yield from (build(), build("-s"), build("-fcf-protection", "-rdynamic", "-Wl,-z,ibtplt,--no-eh-frame-hdr"))
    yield from (build("-g", "-fno-asynchronous-unwind-tables", *flags) for flags in ([], ["-gz"]))
    yield stripped_with(".gnu_debugdata", lzma.compress(build(), check=lzma.CHECK_NONE, preset=0))
    yield stripped_with(".gnu_debuglink", b"program.debug\0\0\0abcd")
    yield stripped_with(".gopclntab", go_table("main.main", "runtime.asmcgocall", "runtime.goexit"))


def walk():
    def sample(pc, *stack, flags=1):
        registers = [(0, 0)] * 6 + [(3, 4), (3, 0)] + [(0, 0)] * 8 + [pc]
        return bytes([0, flags, 3, 200, 3, 130, 1, 21, *(byte for word in [*registers, *stack] for byte in word)])

    # push rbp; mov rbp, rsp; sub rsp, 16; call; leave; ret. Then the same with rbx, and a return from a signal.
    framed = bytes.fromhex("55 4889e5 4883ec10 e800000000 c9 c3 90")
    code = framed * 3 + bytes.fromhex("53 4883ec10 ffd0 7402 ebfa 4883c410 5b c3 48c7c00f000000 0f05")
    cie = bytes.fromhex("0c0708 9001")
    offsets = bytes.fromhex("41 0e10 8602 43 0d06 0a 4a 0c0708 41 0b")
    expressions = bytes.fromhex("0f0b 7708 8000 3f 1a 3b 2a 33 24 22 1006 02 7700 1603 03 7700 06")
    arithmetic = b"".join(bytes([0x31, code]) for code in bytes.fromhex("1a1c1e2122242526272a2b2c2d2e29"))
    rest = bytes.fromhex("0901 1001 16 14 1501 13 13 13 1f 20 2301 12 280100 96 2f0000 920700 9404 22")
    every_operation = b"\x16\x03" + bytes([len(arithmetic + rest)]) + arithmetic + rest
    frames = [(0, 0), (1, 13), (2, 13), (1, 55), (3, 8), (1, 29), (1, 45), (0, 0), (3, 12), (2, 45), (1, 65)] * 14
    for fde in offsets, expressions, every_operation:
        for pc in (1, 8), (1, 36), (1, 53), (2, 4), (2, 53):
            yield SEPARATOR.join([sample(pc, *frames), code, cie, fde])
    for name in "runtime.morestack", "runtime.systemstack", "runtime.asyncPreempt":
        yield SEPARATOR.join([sample((1, 2), *frames, flags=33), code, cie, offsets, go_table(name, "main.main")])


def hotspot():
    classes = folder / "classes"
    if not (classes / "Specimen.class").exists():
        sources = "-sourcepath", SOURCES, ROOT / "tests/fuzz/Specimen.java"
        run(DEBIAN / "bin/javac", "--release", 8, "-encoding", "UTF-8", "-nowarn", "-d", classes, *sources)
    choices = [(0, sample) for sample in range(0, 240, 12)] + [(job, job % 2) for job in range(1, 7)]
    for number, choice in enumerate(choices):
        yield bytes(choice) + random.Random(number).randbytes(8 * 24)


def jitdump():
    def record(kind, body):
        return struct.pack("<IIQII", kind, 24 + len(body), 0, 1, 1) + body

    header = struct.pack("<III28x", 0x4A695444, 1, 40)
    loads = [record(0, struct.pack("<4Q", at, at, 0x100, 1) + b"name\0\xc3") for at in (0xFF80, 0x10000)]
    yield header + b"".join(loads) + record(1, struct.pack("<5Q", 0, 0x10000, 0x20000, 0x10, 1)) + record(3, b"\x80")


def socket():
    detail = {1: 1, 2: "pid", 3: 1, 5: 10**6, 6: 1}
    selections = {}, {1: "\2"}, {1: "G", 2: 71, 3: "shop"}, {4: 1}, {5: "b"}, {6: "abc"}
    requests = [{3: {}}, {5: {}}, {6: {1: 2, 2: 1, 3: 1}}, {7: {1: 70}}]
    requests += [{2: {1: {1: "\2"}, 2: kind, 3: 10**6, 5: 1, 6: 10}} for kind in ("alloc", "live")]
    for kind, selection in zip(["cpu", "alloc", "wall", "faults", "lock", "live"], selections):
        requests += [{1: {1: selection, 2: kind, 3: 1, 5: detail}}, {4: {1: selection, 2: "cpu", 6: 1}}]
        requests += [{2: {1: selection, 2: kind, 3: 10**6, 4: 99, 7: detail}}]
    yield from (bytes([number % 2]) + encode(request) for number, request in enumerate(requests))
    yield b"\x08" + encode({2: {2: "cpu"}}) + SEPARATOR + encode({3: {}})
    yield b"\x04\0\0\0\2" + encode({5: {}})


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
    settings = "frequency = '99'\r\nhistory = off\nhistory.age = 36h\nwall.cgroups = /a/../b; c\n"
    yield from (settings.encode(encoding) for encoding in ("utf-8-sig", "utf-16"))


folder = pathlib.Path(sys.argv[1])
for make in block, elf, hotspot, jitdump, perf_map, pprof, socket, walk, words:
    (folder / make.__name__).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make()):
        (folder / make.__name__ / f"seed-{number}").write_bytes(seed)
