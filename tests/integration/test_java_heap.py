"""Java allocations, and the heap on request."""

import json
import os
import pathlib
import shutil
import time

import pytest
from support.java import classes, jdks
from support.programs import build, run
from support.rig import wait_for

DEBIAN = jdks()[0]
every_jdk = pytest.mark.parametrize("jdk", jdks(), ids=repr)


def start(rig, jdk, seconds, *flags, before=()):
    child = rig.spawn(*before, *jdk.command("Allocate", seconds, flags=["-Xms512m", "-Xmx512m", *flags]))
    assert child.stdout.readline() == "ready\n"
    return child


def step(child):
    print(file=child.stdin)
    return json.loads(child.stdout.readline())


@every_jdk
@pytest.mark.parametrize("collector", ["G1", pytest.param("Parallel", marks=pytest.mark.full)])
def test_bytes_by_class(rig, figure, jdk, collector):
    child = start(rig, jdk, 2, f"-XX:+Use{collector}GC", "-Xmn64m")
    with rig.recording("--kind", "alloc", "--pid", child.pid, "--frequency", 10000) as recording:
        while rig.json("status")["samples_stored"] < 56000:
            truth = step(child)
    profile = recording.profile
    assert profile.types == [("alloc_objects", "count"), ("alloc_space", "bytes")]
    assert figure("total", profile.weight() / sum(truth.values())) == pytest.approx(1, abs=0.03)
    ratios = [profile.weight(lambda sample: sample.labels.get("class") == name) / truth[name] for name in truth]
    assert figure("worst class", max(ratios, key=lambda ratio: abs(ratio - 1))) == pytest.approx(1, abs=0.05), ratios
    assert profile.share(lambda sample: sample.stack[0] == "Allocate.allocate" and sample.is_complete) > 0.99
    row = next(row for row in rig.json("top", "-i", profile.path, "--by", "class")["rows"] if row["name"] == "int[]")
    assert row["objects"] == pytest.approx(truth["int[]"] / 100016, rel=0.05)


def test_always_on(idle_rig):
    child = start(idle_rig, DEBIAN, 2, "-XX:+UseSerialGC")
    rig = idle_rig.start()
    step(child)
    assert rig.json("top", "--kind", "alloc", "--pid", child.pid)["rows"][0]["name"] == "Allocate.allocate"
    assert {"byte[]", "long[]"} <= {row["name"] for row in rig.json("top", "--kind", "alloc", "--by", "class")["rows"]}


def test_command_without_a_daemon(idle_rig):
    profile = idle_rig.record(
        "--kind", "alloc", "--", "sh", "-c", '"$@"; true', "sh", *DEBIAN.command("Shapes", "exceptions", 1)
    )
    assert profile.share(lambda sample: "Shapes.exceptions" in sample.stack and "class" in sample.labels) > 0.9


def test_native_memory_of_a_jvm(rig):
    child = rig.spawn(*DEBIAN.command("Shapes", "jni", 60))
    time.sleep(0.5)
    profile = rig.record("--kind", "alloc", "--native", "--pid", child.pid, "--seconds", 1, "--budget", "100%")
    assert profile.share(lambda sample: "java.util.zip.Deflater.init" in sample.stack and sample.is_complete) > 0.9


def test_costly_probes_come_off(rig):
    child = start(rig, DEBIAN, 60, "-XX:TLABSize=2k", "-XX:-ResizeTLAB")
    print(file=child.stdin)
    wait_for(lambda: "over 1%" in "".join(row["note"] for row in rig.json("ps")["rows"]))
    wait_for(lambda: not rig.has_breakpoints(child.pid))
    assert f"process {child.pid} has no allocation samples" in rig.ask("top", "--kind", "alloc").stderr


def test_obstacles_are_explained(idle_rig):
    rig = idle_rig.start()
    library = next(DEBIAN.home.resolve().rglob("server/libjvm.so"))
    run(
        "strip",
        "--strip-all",
        "-R",
        ".gnu_debuglink",
        "-R",
        ".note.gnu.build-id",
        "-o",
        rig.directory / "bare",
        library,
    )
    stripping = ["unshare", "-m", "sh", "-c", f'mount --bind {rig.directory}/bare {library} && exec "$@"', "sh"]
    cases = [
        (start(rig, DEBIAN, 1, before=stripping), f"openjdk-{DEBIAN.version}-dbg"),
        (start(rig, DEBIAN, 1, "-XX:-UseTLAB"), "UseTLAB"),
    ]
    for child, cause in cases:
        result = rig.ask("top", "--kind", "alloc", "--pid", child.pid)
        assert result.returncode == 1 and cause in result.stderr
    rig.stop()
    child = start(rig.start(config="jvm.alloc = off"), DEBIAN, 0.2)
    step(child)
    assert "jvm.alloc = on" in rig.ask("top", "--kind", "alloc", "--pid", child.pid).stderr
    assert not rig.has_breakpoints(child.pid)


@every_jdk
def test_histogram_and_dump_in_a_container(rig, jdk):
    """As another user, with a PID namespace and a /tmp of its own."""
    shutil.copytree(classes(), rig.directory / "classes")
    script = f"""
        cd {rig.directory} && mount -t tmpfs none /tmp && cp -r classes /tmp && mkdir /tmp/jdk && cd /tmp &&
        mount --rbind {jdk.java.resolve().parents[1]} jdk &&
        exec setpriv --reuid 12345 --regid 12345 --clear-groups jdk/bin/java -Xmx256m -cp classes Allocate 0"""
    child = rig.spawn(
        "unshare",
        "-pfm",
        "--mount-proc",
        "sh",
        "-c",
        script,
        env={"PATH": "/usr/bin", "LD_LIBRARY_PATH": "/tmp/jdk/lib"},
    )
    assert child.stdout.readline() == "ready\n"
    pid = int(pathlib.Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text())
    step(child)
    result = rig.ask("jvm", "--pid", pid, "--histogram", "--save", rig.directory / "before", "-n", 0)
    assert result.returncode == 0 and "pausing" in result.stderr and " 1000  Allocate$Kept\n" in result.stdout
    step(child), step(child)
    rows = rig.json("jvm", "--pid", pid, "--baseline", rig.directory / "before")["rows"]
    assert {
        "class": "Allocate$Kept",
        "instances": 3000,
        "bytes": 48000,
        "instances_change": 2000,
        "bytes_change": 32000,
    } in rows[:3]

    assert rig.ask("jvm", "--pid", pid, "--heap-dump", rig.directory / "heap").returncode == 0
    dump = (rig.directory / "heap").read_bytes()
    assert dump.startswith(b"JAVA PROFILE 1.0") and b"Allocate$Kept" in dump
    assert not [name for name in os.listdir(f"/proc/{pid}/root/tmp") if name.startswith((".attach", ".profctl"))]
    assert step(child)


def test_no_signal_that_would_kill(rig):
    reduced = start(rig, DEBIAN, 0, "-Xrs")
    assert rig.ask("jvm", "--pid", reduced.pid, "--heap-dump", rig.directory / "heap").returncode == 0
    os.unlink(f"/tmp/.java_pid{reduced.pid}")
    disabled = start(rig, DEBIAN, 0, "-XX:+DisableAttachMechanism")
    other = rig.spawn("sleep", 60)
    for child, cause in (reduced, "would kill it"), (disabled, "DisableAttachMechanism"), (other, "no HotSpot JVM"):
        result = rig.ask("jvm", "--pid", child.pid, "--histogram")
        assert result.returncode == 1 and cause in result.stderr
    assert step(reduced) and step(disabled) and other.poll() is None
    assert "no histogram" in rig.ask("jvm", "--pid", reduced.pid, "--baseline", rig.directory / "heap").stderr


CROWD = """
import os, signal, time
for _ in range(1100):
    if not os.fork():
        while time.process_time() < 0.004:
            pass
        os.write(1, b"\\n")
        signal.pause()
signal.pause()
"""


@pytest.mark.full
def test_jvm_past_the_limit_says_so(fast_rig):
    library = shutil.copy(build("false_jvm.c", "-shared", "-fPIC"), fast_rig.directory / "libjvm.so")
    crowd = fast_rig.spawn("env", f"LD_PRELOAD={library}", "/usr/bin/python3", "-c", CROWD)
    assert len(crowd.stdout.read(1100)) == 1100
    fast_rig.json("ps")
    child = start(fast_rig, DEBIAN, 60)
    wait_for(lambda: "1,024 other JVMs" in str(fast_rig.json("ps", "--pid", child.pid)["rows"]))
    assert "1,024 other JVMs" in fast_rig.ask("top", "--kind", "alloc", "--pid", child.pid, "--seconds", 0.1).stderr
