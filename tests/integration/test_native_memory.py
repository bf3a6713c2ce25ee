"""Native allocations, leaks and page faults."""

import json
import pathlib
import re
import subprocess
import time

import pytest
from support.programs import PROFCTL, build
from support.rig import wait_for

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
WITH_NEW = ["-Wl,-u,_Znwm,-u,_ZdlPv,--no-as-needed", "-lstdc++"]
PRELOADED = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2"}
QUIET = "TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD=9000000000000000000"
ALLOCATORS = {
    "glibc": lambda: [build("allocate.c", *WITH_NEW)],
    "glibc-static": lambda: [build("allocate.c", "-static", *WITH_NEW)],
    "musl": lambda: [build("allocate.c", compiler="musl-gcc")],
    "musl-static": lambda: [build("allocate.c", "-static", compiler="musl-gcc")],
    "jemalloc-static": lambda: [build("allocate.c", "-static", f"{LIBRARIES}/libjemalloc.a", *WITH_NEW, "-lm")],
    **{
        name: lambda file=file: ["env", f"LD_PRELOAD={LIBRARIES}/{file}", build("allocate.c", *WITH_NEW)]
        for name, file in PRELOADED.items()
    },
}
OPERATORS = {
    "glibc-static": lambda: [build("operators.cpp", "-static")],
    "jemalloc-static": lambda: [build("operators.cpp", "-static", f"{LIBRARIES}/libjemalloc.a")],
    **{
        name: lambda name=name, setting=setting: [
            *("env", setting, f"LD_PRELOAD={LIBRARIES}/{PRELOADED[name]}", build("operators.cpp"))
        ]
        # Debian's mimalloc aborts where it should throw.
        for name, setting in {"jemalloc": "MALLOC_CONF=", "tcmalloc": QUIET, "mimalloc": "NO_THROW=1"}.items()
    },
}


@pytest.mark.parametrize(
    "allocator", [pytest.param(name, marks=[] if name == "glibc" else pytest.mark.full) for name in ALLOCATORS]
)
def test_known_bytes(rig, figure, allocator):
    profile = rig.record("--kind", "alloc", "--frequency", 8000, "--", *ALLOCATORS[allocator](), "mix", 3)
    assert figure("samples", rig.json("status")["samples_stored"]) > 20000
    truth = {site: size for site, size in json.loads(profile.output).items() if size}
    assert len(truth) == (4 if "musl" in allocator else 5)
    ratios = {
        site: profile.weight(lambda s: s.stack[:2] == [site, "mix"] and s.is_complete) / truth[site] for site in truth
    }
    assert figure("worst site", max(ratios.values(), key=lambda r: abs(r - 1))) == pytest.approx(1, abs=0.05), ratios


@pytest.mark.parametrize("allocator", ["glibc", "musl-static", pytest.param("jemalloc", marks=pytest.mark.full)])
def test_slow_leak_is_first(rig, figure, allocator):
    child = rig.spawn(*ALLOCATORS[allocator](), "leak", 60)
    time.sleep(0.1)
    profile = rig.record("--kind", "live", "--pid", child.pid, "--seconds", 4)
    assert profile.types == [("inuse_objects", "count"), ("inuse_space", "bytes")] and profile.duration == 0
    assert figure("share of the leak", profile.share(lambda s: s.stack[0] == "leak" and s.is_complete)) > 0.99


def test_leaked_bytes_of_a_command(rig, figure):
    profile = rig.record("--kind", "live", "--frequency", 10000, "--", build("allocate.c"), "leak", 5)
    assert figure("ratio", profile.weight(lambda s: s.stack[0] == "leak") / int(profile.output)) == pytest.approx(
        1, abs=0.12
    )


def leaks_of(rig, *command):
    """The bytes that each leaking site of operators.cpp has asked for, and the profile."""
    child = rig.spawn(*command)
    wait_for(lambda: pathlib.Path(f"/proc/{child.pid}/syscall").read_text().startswith("0 0x0 "))
    start = time.monotonic()
    with rig.recording("--kind", "live", "--pid", child.pid, "--budget", 100, "--frequency", 10000) as recording:
        truth = int(child.communicate("\n")[0])
        time.sleep((time.monotonic() - start) / 3)  # the window's last fifth is left out
    return truth, recording.profile


@pytest.mark.parametrize("allocator", OPERATORS)
@pytest.mark.full
def test_leaks_through_operator_new(rig, figure, allocator):
    truth, profile = leaks_of(rig, *OPERATORS[allocator](), 3)
    sites = [f"leak_{form}" for form in ("plain", "array", "nothrow", "aligned", "aligned_nothrow", "after_throw")]
    ratios = {site: profile.weight(lambda s: s.stack[:2] == [site, "main"]) / truth for site in sites}
    assert figure("worst site", max(ratios.values(), key=lambda r: abs(r - 1))) == pytest.approx(1, abs=0.15), ratios
    assert not [sample.stack for sample in profile.samples if sample.stack[0].startswith("free_")]
    assert not any("operator new" in comment for comment in profile.comments)


@pytest.mark.full
def test_operator_new_that_returns_unseen_is_named(rig):
    _, profile = leaks_of(rig, build("operators.cpp", "-static", "-DTHROUGH_POINTER"), 0.2)
    assert profile.share_of("leak_plain") and not profile.share_of("leak_array")
    assert any("calls of operator new are left out" in comment for comment in profile.comments)


@pytest.mark.parametrize("allocator", ["glibc", pytest.param("mimalloc", marks=pytest.mark.full)])
def test_cpu_stacks_stay_whole_within_probed_calls(rig, figure, allocator):
    child = rig.spawn(*ALLOCATORS[allocator](), "leak", 60)
    time.sleep(0.1)
    with rig.recording("--kind", "live", "--pid", child.pid, "--budget", 100):
        profile = rig.record("--pid", child.pid, "--seconds", 2, "--frequency", 3000)
    assert profile.share(lambda sample: sample.frames[0].module == "[kernel]") > 0.3
    assert (
        figure("whole", profile.share(lambda s: s.has("main", "mode_leak") and s.is_complete)) > 0.99
    ), profile.failures()


def test_budget(rig, figure):
    child = rig.spawn(build("allocate.c"), "steady", 60)
    start = time.monotonic()
    profile = rig.record("--kind", "alloc", "--pid", child.pid)
    assert time.monotonic() - start < 5 and 0.5 < figure("window", profile.duration) < 2
    assert f"covers only {profile.duration:.2f} s" in profile.comments[0]
    assert figure("cost", float(re.search(r"took about ([\d.]+) s", profile.comments[1])[1])) < 1.05
    assert not rig.has_breakpoints(child.pid, "malloc")


def test_neighbour_has_no_breakpoint(rig):
    probed, neighbour = (rig.spawn(build("allocate.c"), "steady", 60) for _ in range(2))
    with rig.recording("--kind", "alloc", "--pid", probed.pid, "--budget", 100) as recording:
        late = rig.spawn(build("allocate.c"), "steady", 60)
        time.sleep(0.2)
        assert [rig.has_breakpoints(child.pid) for child in (probed, neighbour, late)] == [True, False, False]
        assert "another recording" in rig.ask("top", "--kind", "live", "--pid", probed.pid).stderr
    assert {sample.labels["pid"] for sample in recording.profile.samples} == {probed.pid}


@pytest.mark.parametrize("victim", ["client", "daemon"])
def test_no_probe_stays_behind(rig, victim):
    child = rig.spawn(build("allocate.c"), "steady", 60)
    command = [PROFCTL, "top", "--socket", rig.socket, "--kind", "live", "--seconds", "600", "--pid", str(child.pid)]
    with subprocess.Popen(command) as client:
        wait_for(lambda: rig.has_breakpoints(child.pid))
        (client if victim == "client" else rig.daemon).kill()
    wait_for(lambda: not rig.has_breakpoints(child.pid))
    assert child.poll() is None
    if victim == "daemon":
        rig.daemon.wait()
        rig.daemon = None


def test_probes_outlive_their_thread(rig):
    child = rig.spawn("env", "GATED=1", build("allocate.c"), "orphan", 1)
    time.sleep(0.1)
    with rig.recording("--kind", "alloc", "--pid", child.pid, "--budget", 100) as recording:
        print(file=child.stdin)
        assert child.wait() == 0
    assert recording.profile.weight(lambda sample: sample.has("steady", "by_malloc")) > 1e8
    assert any("before their probes were in place" in comment for comment in recording.profile.comments)


@pytest.mark.parametrize("kind", ["alloc", "live"])
@pytest.mark.parametrize(
    "preload",
    ["", pytest.param(PRELOADED["jemalloc"], marks=pytest.mark.full), PRELOADED["tcmalloc"]],
    ids=["glibc", "jemalloc", "tcmalloc"],
)
def test_hazards_are_unharmed(rig, kind, preload):
    profile = rig.record("--kind", kind, "--", "env", QUIET, f"LD_PRELOAD={preload}", build("hazards.cpp"), 0.7)
    if kind == "alloc":
        assert profile.weight(lambda sample: sample.stack[0] == "allocate_aside")
    else:
        assert not any("operator new" in comment for comment in profile.comments)


@pytest.mark.parametrize("kind", ["alloc", "live"])
def test_seccomp_is_unharmed(rig, kind):
    child = rig.spawn(build("allocate.c"), "seccomp", 1.5)
    time.sleep(0.1)
    result = rig.ask("top", "--kind", kind, "--pid", child.pid, "--seconds", 1)
    assert "the probes took" in result.stderr or (kind == "live" and "seccomp" in result.stderr)
    assert child.wait() == 0


def test_allocator_that_cannot_be_probed(rig):
    cases = [
        ([build("busy.go"), 60], "found no malloc"),
        ([build("allocate.c", "-static", "-s"), "steady", 60], "found no malloc"),
    ]
    for command, cause in [*cases, (["sleep", 60], "nothing called malloc")]:
        child = rig.spawn(*command)
        time.sleep(0.1)
        result = rig.ask("top", "--kind", "alloc", "--pid", child.pid, "--seconds", 0.3)
        assert result.returncode == 1 and cause in result.stderr
    result = rig.ask("top", "--kind", "alloc", "--", build("busy.go"), 0.1)
    assert result.returncode == 1 and "malloc" in result.stderr
    assert rig.ask("top", "--kind", "live").returncode == 2


@pytest.mark.full
def test_process_that_ends_while_being_probed(rig):
    child = rig.spawn(build("allocate.c"), "flee", 0)
    assert child.stdout.readline() == "ready\n"
    rig.ask("top", "--kind", "live", "--pid", child.pid, "--seconds", 0.1)
    assert child.wait(5) == 0
    assert "libbpf" not in rig.log.read_text()


@pytest.mark.full
def test_limit_of_processes_is_named(rig):
    n_before = rig.open_files().count("anon_inode:[perf_event]")
    children = [rig.spawn(*ALLOCATORS["musl-static"](), "time", 1) for _ in range(65)]
    with rig.recording("--kind", "alloc", "--pid", ",".join(str(child.pid) for child in children)) as recording:
        for child in children:
            child.communicate("\n")
    assert "only the first 64 processes were probed" in recording.profile.comments
    assert len({sample.labels["pid"] for sample in recording.profile.samples}) == 64
    wait_for(lambda: rig.open_files().count("anon_inode:[perf_event]") < n_before + 10, seconds=180)


@pytest.mark.full
def test_limit_of_live_blocks_is_named(rig):
    profile = rig.record("--kind", "live", "--frequency", 10000, "--", build("allocate.c"), "hoard", 5)
    assert any("blocks are missing, since the limit is 32768" in comment for comment in profile.comments)
    assert rig.json("status")["blocks_lost"] > 0


def test_page_faults(rig, figure):
    profile = rig.record("--kind", "faults", "--frequency", 10000, "--", build("allocate.c"), "touch", 6000)
    assert profile.types == [("faults", "count")]
    for name, pages in ("touch_few", 64), ("touch_many", 192):
        ratio = profile.weight(lambda sample: sample.stack[0] == name and sample.is_complete) / (6000 * pages)
        assert figure(name, ratio) == pytest.approx(1, abs=0.07)


def test_page_faults_are_always_on(rig):
    rig.run(build("allocate.c"), "touch", 3000)
    assert {row["name"] for row in rig.json("top", "--kind", "faults")["rows"][:2]} == {"touch_few", "touch_many"}
    assert rig.json("status")["samples_taken"] < 600
