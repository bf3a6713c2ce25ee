"""JIT code is named from perf maps and jitdump files."""

import os
import pathlib
import struct
import time

import pytest
from support.programs import WORKLOADS, build

UNKNOWN = "[unknown JIT code]"


class Jit:
    def __init__(self, rig):
        self.rig = rig
        self.child = rig.spawn(
            "unshare", "-m", "sh", "-c", "mount -t tmpfs none /tmp && exec ./jit", cwd=build("jit.c").parent
        )
        self.address = int(self.child.stdout.readline(), 16)
        self.map = pathlib.Path(f"/proc/{self.child.pid}/root/tmp/perf-{self.child.pid}.map")

    def line(self, name):
        return f"{self.address:x} b {name}\n"

    def append(self, text):
        with self.map.open("a") as file:
            file.write(text)

    def name(self, request=""):
        """Runs the code, and returns what it is called."""
        start = time.time()
        print(request, file=self.child.stdin)
        self.child.stdout.readline()
        profile = self.rig.record("--pid", self.child.pid, "--since", f"{time.time() - start - 0.05:f}s")
        heaviest = max(profile.samples, key=lambda sample: sample.weight)
        assert heaviest.is_complete and heaviest.stack[1:3] == ["run_code", "main"]
        return heaviest.stack[0]


@pytest.fixture
def jit(fast_rig):
    return Jit(fast_rig)


def test_perf_map_appears_late_grows_and_is_rewritten(jit):
    assert jit.name() == UNKNOWN
    jit.append(jit.line("JS:*first /a b.js:3"))
    time.sleep(1)
    assert jit.name() == "JS:*first /a b.js:3"
    jit.append(jit.line("second")[:-3])
    assert jit.name() == "JS:*first /a b.js:3"
    jit.append("nd\n")
    assert jit.name() == "second"
    jit.map.write_text(f"{jit.address:#018x} {11:#018x} int third(int, long)\r\n" + "1000 10 other\n" * 20)
    assert jit.name() == "int third(int, long)"


def test_damaged_perf_map(jit):
    jit.append("rubbish\n12 zz name\n" + "x" * 200000 + "\n" + jit.line("good") + "\0\0\n")
    assert jit.name() == "good"
    assert jit.rig.json("status")["jit_entries_damaged"] == 4
    assert "damaged lines" in jit.rig.json("ps", "--pid", jit.child.pid)["rows"][0]["note"]


def test_perf_map_of_a_dead_process(jit):
    jit.append(jit.line("dead"))
    os.utime(jit.map, (time.time() - 100,) * 2)
    assert jit.name() == UNKNOWN


def test_perf_map_of_another_user(jit):
    jit.append(jit.line("foreign"))
    os.chown(jit.map, 12345, 12345)
    assert jit.name() == UNKNOWN


def test_perf_map_that_is_a_pipe(jit):
    os.mkfifo(jit.map)
    assert jit.name() == UNKNOWN


def test_jitdump(jit):
    def load(address, name):
        body = struct.pack("<IIQQQQ", 0, 0, address, address, 11, 1) + name + b"\0" + bytes(11)
        return struct.pack("<IIQ", 0, 16 + len(body), 0) + body

    path = jit.map.with_name("jit-1.dump")
    header = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    move = struct.pack("<IIQIIQQQQQ", 1, 64, 0, 0, 0, jit.address, 0x1000, jit.address, 11, 1)
    contents = header + load(jit.address, b"loaded") + load(0x1000, b"moved") + move
    path.write_bytes(contents[:-20])
    assert jit.name("/tmp/jit-1.dump") == "loaded"
    path.write_bytes(contents)
    assert jit.name() == "moved"


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_in_its_own_namespaces(rig, figure, flag):
    script = f"cd {WORKLOADS} && mount -t tmpfs none /tmp && cp busy.js /tmp && cd /tmp && "
    script += f"node {flag} --interpreted-frames-native-stack busy.js 2"
    profile = rig.profile("unshare", "-pfm", "--mount-proc", "sh", "-c", script)
    for name in "fibonacci", "shuffleText":
        assert profile.share(lambda sample: any(name in frame for frame in sample.stack)) > 0.1
    assert figure("with an unknown frame", profile.share(lambda sample: UNKNOWN in sample.stack)) < 0.05
