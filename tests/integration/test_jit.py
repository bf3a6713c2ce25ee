"""JIT code is named from perf maps and jitdump files."""

import os
import re
import struct
import time

import pytest
from support.jit import UNKNOWN, Jit
from support.programs import WORKLOADS, run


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


@pytest.mark.parametrize("memory", ["shared", "memfd", "segment", "heap", "/tmp/libcode.so"])
@pytest.mark.full
def test_code_in_memory_of_any_kind(fast_rig, memory):
    jit = Jit(fast_rig, memory)
    jit.append(jit.line("generated"))
    assert jit.name() == "generated"


@pytest.mark.full
def test_lines_of_each_writer(jit):
    dotnet, cut = "instance int32 [app] Demo.A::Work(int32)[QuickJitted]", "JS:*" + "\u20ac" * 100
    for prefix, name in ("0x", dotnet), ("", "py::A.work:/app/a.py"), ("0x", "$lists:map/2"), ("", "TRACE_1::a.lua:3"):
        jit.append(prefix + jit.line(name))
        assert jit.name() == name
    with jit.map.open("ab") as file:
        file.write(jit.line(cut).encode()[:-2] + b"\n")
    assert jit.name().startswith(cut[:-1])


@pytest.mark.full
def test_perf_map_is_replaced(jit):
    jit.append(jit.line("first"))
    assert jit.name() == "first"
    jit.map.with_name("new").write_text(jit.line("other"))
    jit.map.with_name("new").rename(jit.map)
    assert jit.name() == "other"


def test_damaged_perf_map(jit):
    jit.append("rubbish\n12 zz name\n" + "x" * 200000 + "\n" + jit.line("good") + "\0\0\n")
    assert jit.name() == "good"
    assert jit.rig.json("status")["jit_entries_damaged"] == 4
    assert "damaged lines" in jit.rig.json("ps", "--pid", jit.child.pid)["rows"][0]["note"]


def test_perf_map_of_a_dead_process(jit):
    jit.append(jit.line("dead"))
    os.utime(jit.map, (time.time() - 100,) * 2)
    assert jit.name() == UNKNOWN
    jit.append(jit.line("alive"))
    assert jit.name() == "alive"


def test_perf_map_of_another_user(jit):
    jit.append(jit.line("foreign"))
    os.chown(jit.map, 12345, 12345)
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


@pytest.mark.parametrize("is_stripped", [False, True], ids=["symbols", "stripped"])
@pytest.mark.parametrize("tier", ["--max-opt=0", "--max-opt=1", "--no-turbo-inlining"])
@pytest.mark.full
def test_node_skips_no_function(rig, figure, tier, is_stripped):
    node, chain = "/usr/bin/node", ["repeat", "outer", "middle", "leaf"]
    if is_stripped:
        run("strip", "-o", rig.directory / "node", node)
        node = rig.directory / "node"

    def functions(sample):
        return [match[1] for name in sample.stack[::-1] if (match := re.match(r"JS:.(\w+) .*chain.js", name))]

    def is_right(sample):
        is_in_leaf = any(re.search(r"[_:](Mul|ModSmi|Modulus)", name) for name in sample.stack)
        return sample.is_complete and functions(sample) == (chain if is_in_leaf else chain[: len(functions(sample))])

    flags = [
        "--perf-basic-prof",
        "--interpreted-frames-native-stack",
        "--no-logfile-per-isolate",
        "--logfile=/dev/null",
    ]
    profile = rig.profile(node, *flags, tier, WORKLOADS / "chain.js", 2, frequency=8000)
    os.remove(f"/tmp/perf-{profile.samples[0].labels['pid']}.map")
    assert figure("samples", sum(sample.count for sample in profile.samples if functions(sample))) > 2000
    assert figure("right", profile.share(is_right, among=functions)) > 0.995, profile.failures()
