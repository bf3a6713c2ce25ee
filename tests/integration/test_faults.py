"""The daemon runs short of something, or is held up. It says what that cost, and recovers by itself."""

import contextlib
import json
import os
import resource
import shutil
import subprocess
import time

import pytest
from support.health import Awkward, check_a_bystander, check_memory, check_the_books, cpu_seconds_of, stopped
from support.java import jdks
from support.programs import PROFCTL, build, run
from support.rig import wait_for

full = pytest.mark.full


@full
def test_ring_too_full_even_for_heads(idle_rig):
    rig = idle_rig.start("--frequency", 10000)
    with stopped(rig.daemon):
        # The last eighth of the ring is for heads alone, and its size goes by the number of CPUs.
        rig.run(build("shapes.c"), "deep", 1 + os.cpu_count() / 50, 8000)
    status = check_the_books(rig)
    assert status["samples_lost_ring"] > 0 and status["stacks_lost"] > 0
    assert f"lost {status['samples_lost_ring']} of the machine's samples" in rig.ask("top").stderr
    check_a_bystander(rig)


@full
def test_events_lost_are_made_up_for(fast_rig):
    """The target starts while nobody reads the records of its mappings, and those of others fill their buffers."""
    with stopped(fast_rig.daemon):
        for cpu in os.sched_getaffinity(0):
            Awkward(fast_rig, "falling", 3000, ["taskset", "-c", cpu, build("awkward.c")]).work()
        target = Awkward(fast_rig, "plain", 0.2)
    profile = fast_rig.record("--pid", target.work().pid)
    assert profile.share(lambda sample: sample.has("main", "leaf") and sample.is_complete) > 0.9
    check_a_bystander(fast_rig)
    assert fast_rig.json("status")["events_lost"] > 0


@contextlib.contextmanager
def without_descriptors(rig, n_left=0):
    usual = resource.prlimit(rig.daemon.pid, resource.RLIMIT_NOFILE)
    wait_for(lambda: f"{rig.history}-shm" in rig.open_files())
    # Those that it has open for a moment are as good as free.
    taken = set.intersection(*(set(map(int, os.listdir(f"/proc/{rig.daemon.pid}/fd"))) for _ in range(500)))
    free = sorted(set(range(max(taken) + n_left + 2)) - taken)
    resource.prlimit(rig.daemon.pid, resource.RLIMIT_NOFILE, (free[n_left], usual[1]))
    try:
        yield
    finally:
        resource.prlimit(rig.daemon.pid, resource.RLIMIT_NOFILE, usual)


def test_no_descriptors_left(idle_rig):
    rig = idle_rig.start("--frequency", 999, config="exclude.units = secret.service")
    with without_descriptors(rig):
        target = Awkward(rig, "plain", 0.2, below="plain.service").work()
        secret = Awkward(rig, "plain", 0.2, below="secret.service").work()
        result = subprocess.run([PROFCTL, "status", "--socket", rig.socket], capture_output=True, text=True, timeout=20)
        assert result.returncode == 1 and "no file descriptors left" in result.stderr
    check_a_bystander(rig)

    def is_whole(sample):
        return sample.has("main", "leaf") and sample.is_complete and sample.labels.get("unit") == "plain.service"

    wait_for(lambda: rig.record("--pid", target.work().pid).weight(is_whole))
    secret.work()
    assert secret.pid not in {sample.labels["pid"] for sample in rig.record().samples}
    check_the_books(rig)


@full
def test_debug_file_is_looked_for_again_with_descriptors(fast_rig):
    rig, program = fast_rig, shutil.copy(build("awkward.c"), fast_rig.directory / "program")
    run("objcopy", "--only-keep-debug", program, symbols := rig.directory / "symbols")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={symbols}", program)
    target = Awkward(rig, "plain", 0.2, [program])
    wait_for(lambda: str(program) in rig.open_files())
    with without_descriptors(rig):
        target.work()
        time.sleep(0.5)
    assert rig.record("--pid", target.pid).share_of("leaf") < 0.1
    assert rig.record("--pid", target.work().pid).share_of("main", "leaf") > 0.3


@full
@pytest.mark.parametrize("n_left", [0, 2, 20])
def test_few_descriptors_left(idle_rig, n_left):
    """Each request fails at another point. What started meanwhile is profiled in full afterwards."""
    rig = idle_rig.start("--frequency", 999, config="wall.units = *")
    with without_descriptors(rig, n_left):
        jvm = rig.spawn(*jdks()[0].command("Allocate", 0.1), below="java.service")
        assert jvm.stdout.readline() == "ready\n"
        target = Awkward(rig, "plain", 0.05).work()
        requests = [["top"], ["ps"], ["threads", "--pid", jvm.pid], ["jvm", "--pid", jvm.pid]]
        requests += [["top", "--kind", kind, "--seconds", 0.05, "--pid", target.pid] for kind in ("wall", "live")]
        for request in *requests, ["top", "--frequency", 500, "--", "true"]:
            result = rig.ask(*request)
            assert result.returncode in (0, 1) and "there is no" not in result.stderr, (request, result.stderr)

    def has_java(kind):
        print(file=jvm.stdin)
        jvm.stdout.readline()
        return "Allocate.allocate" in rig.ask("record", "--format", "folded", "--kind", kind, "--pid", jvm.pid).stdout

    wait_for(lambda: has_java("cpu") and has_java("alloc"))
    check_a_bystander(rig)
    wait_for(lambda: not rig.json("status")["history_fault"])
    check_the_books(rig)


@full
@pytest.mark.parametrize("options", ["size=4k", "nr_inodes=2", "size=300k"])
def test_disk_that_is_full_from_the_start(idle_rig, options):
    """There is room for no database, for none of its side files, or for a few seconds of samples."""
    rig, disk = idle_rig, idle_rig.history.parent
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", options, "none", disk)
    try:
        target = Awkward(rig.start("--frequency", 5000, config="history.min_free_mb = 0"), "wander", 0.3)
        wait_for(lambda: target.work() and rig.json("status")["history_fault"])
        check_a_bystander(rig)
        run("mount", "-o", "remount,size=64m,nr_inodes=100", disk)
        wait_for(lambda: not rig.json("status")["history_fault"])
        before = rig.json("top", "--since", "10m")["samples"]
        rig.stop()
        assert rig.start().json("top", "--since", "10m")["samples"] == before and "damaged" not in rig.log.read_text()
    finally:
        rig.stop()
        run("umount", disk)


@full
@pytest.mark.parametrize("history", ["on", "off"])
def test_endless_distinct_stacks_reach_the_memory_limit(idle_rig, figure, history):
    rig = idle_rig.start("--frequency", 5000, config=f"recent.memory_mb = 4\nhistory = {history}")
    target = Awkward(rig, "wander", 1)
    wait_for(lambda: target.work() and rig.json("status")["samples_evicted"] > 15000, 120)
    check_a_bystander(rig)
    status = check_the_books(rig)
    assert status["recent_bytes"] <= 4 << 20
    # Either all is there, or the answer says what is not.
    answer = rig.ask("top", "--json", "--since", f"{status['uptime_ns'] / 1e9 - 0.1:.1f}s")
    is_whole = json.loads(answer.stdout)["total"] / 1e9 > 0.9 * rig.cpu_seconds()
    assert is_whole or "go back only to" in answer.stderr or "there is a gap" in answer.stderr
    assert history == "on" or not is_whole
    check_memory(rig, figure, 100)


def test_names_of_cgroups_count_towards_the_memory_limit(fast_rig):
    n_cgroups, parent = 20, "/".join(["a" * 250] * 12)
    for i in range(n_cgroups):
        fast_rig.run(build("chain.c"), 0.01, below=f"{parent}/{i}")
    assert fast_rig.json("status")["recent_bytes"] > n_cgroups * len(parent)


@pytest.mark.parametrize("kind", ["cpu", pytest.param("wall", marks=full), pytest.param("alloc", marks=full)])
def test_stopped_and_continued(fast_rig, kind):
    """The target goes on unharmed, and a recording comes to its end."""
    rig, child = fast_rig, fast_rig.spawn(build("allocate.c"), "steady", 600)
    wait_for(lambda: rig.json("status")["samples_stored"])
    with rig.recording("--kind", kind, "--pid", child.pid, *["--budget", 100] * (kind == "alloc")) as recording:
        for _ in range(10):
            with stopped(rig.daemon):
                before = cpu_seconds_of(child.pid)
                wait_for(lambda: cpu_seconds_of(child.pid) > before + 0.03)
            rig.json("status")
    assert recording.profile.share(lambda sample: "main" in sample.stack and sample.is_complete) > 0.9
    check_a_bystander(rig)
    assert check_the_books(rig)["clients_dropped"] == 0
    assert rig.json("top", "--since", "10m")["total"] / 1e9 == pytest.approx(rig.cpu_seconds(), rel=0.15)
