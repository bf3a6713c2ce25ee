"""Java stacks are whole and right on every JDK, with no flags."""

import collections
import json
import math
import shutil
import signal
import socket
import time

import pytest
from support.java import SOURCES, jdks, read_collapsed, tell_async_profiler
from support.programs import build, run
from support.rig import wait_for

DEBIAN = jdks()[0]
MODES = {
    "default": [],
    "interpreted": ["-Xint"],
    "C1": ["-XX:TieredStopAtLevel=1"],
    "not-inlined": ["-XX:-Inline"],
}
UNKNOWN = {"[unknown Java method]", "[unknown JIT code]"}

every_jdk = pytest.mark.parametrize("jdk", jdks(), ids=repr)


def in_main(sample):
    """In the thread that runs `main`."""
    return "JavaMain" in sample.stack or not sample.is_complete


def is_known(sample):
    return sample.is_complete and not UNKNOWN & set(sample.stack)


def line_of(comment):
    lines = (SOURCES / "Shapes.java").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(comment))


@every_jdk
@pytest.mark.parametrize(
    "mode, seconds",
    [("default", 8), *(pytest.param(mode, 8, marks=pytest.mark.full) for mode in list(MODES)[1:])],
)
def test_javac_is_complete(fast_rig, figure, jdk, mode, seconds):
    child = fast_rig.spawn(*jdk.javac_loop(60, fast_rig.directory, MODES[mode]))
    profile = fast_rig.record("--pid", child.pid, "--seconds", seconds, "--frequency", 2000)
    assert figure("complete", profile.share(is_known, among=in_main)) >= (
        0.998 if mode == "default" else 0.99
    ), profile.failures()
    assert figure("complete in all threads", profile.share(is_known)) >= 0.998, profile.failures()
    assert profile.share(lambda sample: sample.has("call_stub", "Compile.main"), among=in_main) > 0.9
    if mode == "default":
        assert profile.weight(lambda sample: "C2Compiler::compile_method" in sample.stack)


@every_jdk
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.full
def test_known_chain_frame_for_frame(rig, figure, jdk, mode):
    """Interrupts fall into prologues, epilogues and adapters, and no frame may be skipped or invented."""
    chain = ["Shapes.calls", "Shapes.outer", "Shapes.middle", "Shapes.leaf"]
    profile = rig.profile(*jdk.command("Shapes", "calls", 1.5, flags=MODES[mode]), frequency=4000)

    def is_right(sample):
        ours = [name for name in reversed(sample.stack) if name.startswith("Shapes.")]
        return ours == ["Shapes.main", *chain][: len(ours)] and is_known(sample)

    def is_within(sample):
        return set(chain) & set(sample.stack) or not sample.is_complete

    assert profile.share(is_within) > 0.5
    assert figure("right", profile.share(is_right, among=is_within)) >= 0.998, profile.failures()
    assert [
        sample.stack for sample in profile.samples if is_within(sample) and is_known(sample) and not is_right(sample)
    ] == []


@every_jdk
@pytest.mark.parametrize("mode, tier", [("default", "C2"), ("interpreted", "interpreted"), ("C1", "C1")])
def test_lines_and_tiers(rig, jdk, mode, tier):
    profile = rig.profile(*jdk.command("Shapes", "chain", 1.5, flags=MODES[mode]))
    assert profile.share_of("Shapes.chain", "Shapes.outer", "Shapes.middle", "Shapes.leaf") > 0.7
    frames = {frame for sample in profile.samples if "Shapes.leaf" in sample.stack for frame in sample.frames}
    assert {(f.file, f.line) for f in frames if f.name == "Shapes.middle"} == {("Shapes.java", line_of("that calls"))}
    lines = [row["name"] for row in rig.json("top", "-i", profile.path, "--by", "line")["rows"]]
    assert lines[0] in [f"Shapes.leaf (Shapes.java:{line_of('the hot line') - back})" for back in (0, 1)]
    assert rig.json("top", "-i", profile.path, "--by", "tier")["rows"][0]["name"] == tier


@every_jdk
@pytest.mark.parametrize("mode", ["default", "interpreted"])
def test_deep_stack(rig, jdk, mode):
    profile = rig.profile(*jdk.command("Shapes", "deep", 1, flags=MODES[mode]), frequency=200)
    chain = ["Shapes.deep", *["Shapes.recurse"] * 2000, "Shapes.leaf"]
    assert profile.share(lambda s: s.has(*chain) and s.is_complete, among=lambda s: "Shapes.leaf" in s.stack) == 1


@every_jdk
def test_names(rig, jdk):
    profile = rig.profile(*jdk.command("Shapes", "names", 1))
    assert profile.share_of("Shapes.names", "Shapes$$Lambda.getAsInt", "Shapes.lambda$names$0") > 0.5
    system_names = {frame.system_name for sample in profile.samples for frame in sample.frames}
    assert {"Shapes.work(I)I", "Shapes.work(J)I", "Shapes.größe\U0001d465(I)I"} <= system_names


@every_jdk
@pytest.mark.parametrize(
    "shape, caller, callees",
    [
        ("megamorphic", "Shapes.megamorphic", ["vtable or itable stub"]),
        ("intrinsics", "Shapes.intrinsics", ["updateBytesCRC32", "arraycopy"]),
        ("jni", "java.util.zip.Deflater.deflate", ["Java_java_util_zip_Deflater_deflateBytes"]),
        ("exceptions", "java.lang.Throwable.fillInStackTrace", ["JVM_FillInStackTrace"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "." not in value else "",
)
@pytest.mark.full
def test_stubs_and_native_code(rig, figure, jdk, shape, caller, callees):
    profile = rig.profile(*jdk.command("Shapes", shape, 1.5), frequency=2000)
    for callee in callees:
        assert profile.share(lambda s: caller in s.stack and any(callee in name for name in s.stack)) > 0.02
    assert figure("complete", profile.share(is_known)) > 0.99, profile.failures()


@every_jdk
@pytest.mark.full
def test_collectors(rig, figure, jdk):
    names = ["Serial", "Parallel", "G1", *(["Z", "Shenandoah"] if jdk.version >= 17 else [])]
    for name in names:
        flags = [f"-XX:+Use{name}GC", "-Xmx64m"]
        profile = rig.profile(*jdk.command("Shapes", "exceptions", 1, flags=flags), frequency=2000)
        assert figure(name, profile.share(is_known)) > 0.99, profile.failures()


@pytest.mark.parametrize("jdk", [jdk for jdk in jdks() if jdk.version >= 21], ids=repr)
@pytest.mark.parametrize("mode", ["default", "interpreted"])
def test_virtual_threads(rig, jdk, mode):
    profile = rig.profile(*jdk.command("Shapes", "virtual", 2, flags=MODES[mode]))

    def is_right(sample):
        is_whole = sample.stack.count("Shapes.yielding") == 21 and "java.lang.VirtualThread.run" in sample.stack
        has_gap = any(name.startswith("[gap: ") for name in sample.stack)
        return (is_whole or has_gap) and "java.util.concurrent.ForkJoinWorkerThread.run" in sample.stack

    assert profile.share(is_right, among=lambda sample: "Shapes.leaf" in sample.stack) > 0.99, profile.failures()
    assert profile.share_of("Shapes.yielding", "Shapes.middle", "Shapes.leaf") > 0.2


def unloading(jdk, mode, seconds):
    return jdk.command("Shapes", "unloading", seconds, flags=[*MODES[mode], "-XX:+UseSerialGC", "-Xmx32m"])


def count_pairs(profile):
    """The samples in which a passing class has its own caller, and those in which it has the other's."""
    pairs = collections.Counter()
    for sample in profile.samples:
        for caller in "AB":
            for callee in "AB":
                pairs[caller == callee] += sample.count * (
                    {f"Shapes.with{caller}", f"Passing{callee}.getAsInt"} <= set(sample.stack)
                )
    return pairs


@every_jdk
@pytest.mark.parametrize("mode", ["not-inlined", "interpreted"])
@pytest.mark.full
def test_names_stay_right_through_unloading(fast_rig, figure, jdk, mode):
    """Classes, and the code that is compiled from them, keep taking each other's addresses."""
    fast_rig.run(*unloading(jdk, mode, 4))
    pairs = count_pairs(fast_rig.record())
    assert figure("right", pairs[True]) > 1000
    assert pairs[False] == 0


@every_jdk
@pytest.mark.full
def test_names_stay_right_when_reads_are_held_up(idle_rig, figure, jdk):
    delay = "-e", "trace=pread64", "-e", "inject=pread64:delay_enter=40000:when=301+301"
    rig = idle_rig.start("--frequency", 499, before=["strace", "-D", "-f", "--seccomp-bpf", "-o", "/dev/null", *delay])
    rig.spawn(*unloading(jdk, "not-inlined", 600))
    wait_for(lambda: count_pairs(rig.record())[True], 60)
    pairs = count_pairs(rig.record("--seconds", 6))
    assert figure("right", pairs[True]) > 50 and pairs[False] == 0


@every_jdk
@pytest.mark.full
def test_small_code_cache(fast_rig, figure, jdk):
    fast_rig.run(*jdk.javac_loop(5, fast_rig.directory, ["-XX:ReservedCodeCacheSize=6m"]))
    profile = fast_rig.record()
    assert figure("complete", profile.share(is_known, among=in_main)) > 0.99, profile.failures()


def split_of(rig, jdk, collector):
    """The profile of the warm part of a run, and the true shares."""
    child = rig.spawn(*jdk.command("Split", 6, flags=[f"-XX:+Use{collector}GC"]))
    child.stdout.readline()
    profile = rig.record("--pid", child.pid, "--seconds", 5.8, "--frequency", 2000)
    spent = json.loads(child.stdout.readline())
    assert profile.count > 10000
    return profile, {f"Split.{name}": time / sum(spent.values()) for name, time in spent.items()}


split_cases = pytest.mark.parametrize(
    "jdk, collector",
    [
        pytest.param(jdk, collector, marks=[] if jdk is DEBIAN else [pytest.mark.full])
        for jdk in jdks()
        for collector in ("G1", "Serial")
    ],
    ids=str,
)


@split_cases
def test_split_when_precise(idle_rig, figure, jdk, collector):
    profile, truth = split_of(idle_rig.start(config="jvm.precise = on"), jdk, collector)
    assert figure("worst error", max(abs(profile.share_of(name) - share) for name, share in truth.items())) < 0.02


@split_cases
@pytest.mark.full
def test_split_when_not_precise(rig, figure, jdk, collector):
    profile, truth = split_of(rig, jdk, collector)
    assert figure("given wrongly", sum(max(profile.share_of(name) - share, 0) for name, share in truth.items())) < 0.02
    # Whatever else is inlined, these two are compiled methods.
    errors = abs(profile.share_of("Split.recursion") - truth["Split.recursion"]), 1 - profile.share_of("Split.runFor")
    assert figure("worst error of a compiled method", max(errors)) < 0.02


@every_jdk
def test_short_life(rig, figure, jdk):
    for _ in range(10):
        rig.run(*jdk.command("Shapes", "chain", 0.25))
    profile = rig.record()
    assert figure("named", profile.share(is_known)) > 0.9, profile.failures()
    assert profile.share_of("Shapes.chain") > 0.5


@every_jdk
def test_started_before_the_daemon_stripped_and_in_a_container(idle_rig, jdk):
    library = next(jdk.home.resolve().rglob("server/libjvm.so"))
    stripped = idle_rig.directory / "libjvm.so"
    run("strip", "--strip-all", "-R", ".gnu_debuglink", "-R", ".note.gnu.build-id", "-o", stripped, library)
    script = f'mount --bind {stripped} {library} && exec "$@"'
    command = jdk.command("Shapes", "intrinsics", 60, flags=["-XX:-UsePerfData"])
    idle_rig.spawn("unshare", "-pfm", "--mount-proc", "sh", "-c", script, "sh", *command)
    time.sleep(1)
    profile = idle_rig.start().record("--seconds", 1, "--frequency", 1000)
    assert profile.share(lambda s: "Shapes.main" in s.stack and is_known(s)) > 0.9, profile.failures()
    assert "updateBytesCRC32" in profile.names()


@every_jdk
def test_jvm_command(rig, jdk):
    child = rig.spawn(*jdk.command("Shapes", "exceptions", 60, flags=["-XX:+UseG1GC", "-Xmx64m"]))
    wait_for(lambda: rig.ask("jvm", "--pid", child.pid).returncode == 0)
    wait_for(lambda: rig.json("jvm", "--pid", child.pid).get("collections", 0) > 20)
    child.send_signal(signal.SIGSTOP)
    report = rig.json("jvm", "--pid", child.pid, "--compiled")
    counters = run(jdk.home / "bin/jstat", "-J-Djstat.showUnsupported=true", "-snap", child.pid)
    counters = dict(line.split("=", 1) for line in counters.splitlines() if "=" in line)
    assert (report["collector"], report["heap_limit_bytes"], report["precise"]) == ("G1", 64 << 20, False)
    assert f'"{report["version"]}"' == counters["java.property.java.version"]
    assert report["collectors"][0]["count"] == int(counters["sun.gc.collector.0.invocations"])
    for key, name in ("safepoints", "sun.rt.safepoints"), ("compilations", "sun.ci.totalCompiles"):
        assert report[key] == int(counters[name])
    assert 0 < report["heap_used_bytes"] <= report["heap_committed_bytes"] and report["classes_loaded"] > 300
    assert any(
        row["tier"] == "C2" and "java.lang.Integer.parseInt(Ljava/lang/String;)I" in row["inlined"]
        for row in report["compiled"]
    )
    assert "Shapes.exceptions()V" in rig.ask("jvm", "--pid", child.pid, "--compiled").stdout
    assert "Time in collections" in rig.ask("jvm", "--pid", child.pid).stdout
    assert rig.json("ps", "--pid", child.pid)["rows"][0]["runtime"] == f"HotSpot {jdk.version}"


def test_precise_respects_the_command_line(idle_rig):
    rig = idle_rig.start(config="jvm.precise = yes")
    for flags, expected in ([], True), (["-XX:+UnlockDiagnosticVMOptions", "-XX:-DebugNonSafepoints"], False):
        child = rig.spawn(*DEBIAN.command("Split", 60, flags=flags))
        child.stdout.readline()
        assert rig.json("jvm", "--pid", child.pid)["precise"] == expected
        child.kill()


def test_rubbish_for_tables(fast_rig):
    """It costs that process its Java names, and nothing else."""
    library = shutil.copy(build("false_jvm.c", "-shared", "-fPIC"), fast_rig.directory / "libjvm.so")
    child = fast_rig.spawn("env", f"LD_PRELOAD={library}", build("jit.c"))
    address = child.stdout.readline().strip()
    path = f"/tmp/perf-{child.pid}.map"
    try:
        with open(path, "w") as file:
            print(address, "b from the map", file=file)
        print(file=child.stdin)
        child.stdout.readline()
        assert fast_rig.record().share_of("main", "run_code", "from the map") > 0.8
    finally:
        run("rm", path)
    assert "unknown layout" in fast_rig.json("ps", "--pid", child.pid)["rows"][0]["note"]
    assert "unknown layout" in fast_rig.ask("jvm", "--pid", child.pid).stderr
    assert "no HotSpot JVM" in fast_rig.ask("jvm", "--pid", fast_rig.spawn("sleep", 60).pid).stderr


def test_frozen_jvm(fast_rig):
    child = fast_rig.spawn(*DEBIAN.command("Shapes", "chain", 60), below="cold")
    time.sleep(1)
    (fast_rig.cgroup / "cold/cgroup.freeze").write_text("1")
    assert fast_rig.record().share_of("Shapes.chain") > 0.5
    assert fast_rig.json("jvm", "--pid", child.pid)["threads"] > 0


def java_leaf(stack):
    return next((name for name in reversed(stack) if name.startswith(("org.", "java."))), None)


@pytest.mark.full
def test_server_beside_async_profiler(rig, figure):
    """Both watch one run of H2, each with a timer of its own."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "-Dh2.bindAddress=127.0.0.1"]
    server = rig.spawn(*DEBIAN.command("org.h2.tools.Server", "-tcp", "-tcpPort", port, "-ifNotExists", flags=flags))
    server.stdout.readline()
    rig.spawn(*DEBIAN.command("Clients", port)).stdout.readline()
    time.sleep(20)
    tell_async_profiler(server.pid, "start,event=cpu,interval=1003us,cstack=vm")
    ours = rig.record("--pid", server.pid, "--seconds", 20, "--frequency", 1000)
    tell_async_profiler(server.pid, f"stop,collapsed,file={rig.directory}/theirs")
    # Of the server's own threads, so that attaching and compiling do not count.
    root = "org.h2.server.TcpServerThread.run"
    theirs = [(stack, count) for stack, count in read_collapsed(rig.directory / "theirs") if java_leaf(stack)]
    whole, every = collections.Counter(), collections.Counter()
    for stack, count in theirs:
        whole[java_leaf(stack)] += count * (root in stack)
        every[java_leaf(stack)] += count * (root in stack or stack[0].startswith("["))
    # Its walks break off in some methods far more than in others. Those with the same leaf stand in for them.
    totals = collections.Counter()
    for stack, count in theirs:
        if root in stack:
            weight = count * every[java_leaf(stack)] / whole[java_leaf(stack)]
            totals.update({name: weight for name in stack if java_leaf([name])})
    figure("async-profiler's whole stacks", whole.total() / every.total())
    figure("profd's", ours.share(is_known))
    n_theirs, n_ours = totals[root], sum(sample.count for sample in ours.samples if root in sample.stack)
    hottest = [name for name, count in totals.most_common() if count < 0.9 * n_theirs]
    errors = {}
    for name in [name for name, _ in totals.most_common(20)] + hottest[:20]:
        share, our_share = totals[name] / n_theirs, ours.share(lambda s: name in s.stack, lambda s: root in s.stack)
        spread = math.sqrt(max(share * (1 - share), 1 / n_theirs) * (1 / whole.total() + 1 / n_ours))
        errors[name] = abs(our_share - share) / spread
        print(f"{name}: {our_share:.4f}, theirs {share:.4f}, {errors[name]:.1f} errors apart")
    assert min(n_theirs, n_ours) > 10000
    assert figure("worst difference in standard errors", max(errors.values())) < 4
