"""The flight recorder."""

import hashlib
import json
import os
import pathlib
import random
import shutil
import signal
import subprocess
import time

import pytest
from support import stores
from support.health import Awkward
from support.java import jdks
from support.jit import UNKNOWN, Jit
from support.programs import PROFCTL, build, run
from support.rig import status_of, wait_for

FIXTURES = pathlib.Path(__file__).parents[1] / "fixtures"


def contents(profile):
    """All that a profile says, whatever its ids and order. Start times move with the clock."""
    rows = [
        (
            sample.frames,
            sorted(pair for pair in sample.labels.items() if pair[0] != "started_ms"),
            sample.count,
            sample.weight,
        )
        for sample in profile.samples
    ]
    return sorted(json.dumps(row) for row in rows)


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f"{seconds % 1:.3f}"[1:] + "Z"


def await_write(rig):
    """One has begun and ended since the call."""
    since = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    wait_for(lambda: stores.edit(rig, "SELECT max(last_ns) FROM runs")[0][0] > since)


@pytest.mark.full
def test_jit_name_that_comes_after_its_samples_are_written(fast_rig):
    rig, jit = fast_rig, Jit(fast_rig)
    jit.append("1000 10 other\n")
    assert jit.name() == UNKNOWN
    await_write(rig)
    jit.append(jit.line("late"))
    assert jit.name() == "late"
    jit.child.communicate()
    before = rig.record("--since", "10m")
    rig.stop()
    assert UNKNOWN not in before.names() and contents(rig.start().record("--since", "10m")) == contents(before)


def test_same_profile_after_a_restart(fast_rig):
    rig, start = fast_rig, time.time()
    program = shutil.copy(build("chain.c"), rig.directory)
    rig.run(program, 0.3, below=f"shop.service/{'a' * 64}")
    os.unlink(program)
    rig.run(*jdks()[0].javac_loop(3, rig.directory))
    window = "--since", iso(start), "--until", iso(time.time())

    def everything():
        profiles = [rig.record("--kind", kind, *window) for kind in ("cpu", "alloc", "faults")]
        assert all(len(profile.samples) > 20 for profile in profiles)
        tables = [
            rig.json("ps", "--timeline", *window),
            rig.json("ps", *window),
            rig.json("top", "--by", "process", *window),
        ]
        return [(contents(p), p.duration, p.message.number(9), p.modules[1]) for p in profiles], tables

    before = everything()
    await_write(rig)
    rig.kill()
    for _ in "after a crash", "after a clean stop":
        rig.start()
        assert everything() == before
        rig.stop()


def test_version_1_opens_whole(idle_rig):
    rig = idle_rig
    rig.history.parent.mkdir()
    shutil.copy(FIXTURES / "history-1.db", rig.history)
    stores.move_to_the_present(rig)
    rig.start()
    assert summarise(rig) == json.loads((FIXTURES / "history-1.json").read_text())
    assert rig.json("status")["history_blocks_damaged"] == 0


def summarise(rig):
    summary = {}
    for kind in "cpu", "alloc", "faults":
        profile = rig.record("--kind", kind, "--since", "1h")
        digest = hashlib.sha256("".join(contents(profile)).encode()).hexdigest()
        summary[kind] = {"count": profile.count, "weight": profile.weight(), "sha256": digest}
    events = rig.json("ps", "--timeline", "--since", "1h")["rows"]
    summary["events"] = [f"{row['pid']} {row['event']} {row['comm']}" for row in events]
    jvm = rig.json("jvm", "--pid", next(row["pid"] for row in events if row["comm"] == "java"), "--since", "1h")
    summary["pauses"] = [[row["count"], row["pause_ns"]] for row in jvm["collections"]]
    summary["heap"] = [row["heap_used_bytes"] for row in jvm["readings"]]
    return summary


@pytest.mark.parametrize("rounds", [3, pytest.param(200, marks=pytest.mark.full)])
def test_killed_at_random(idle_rig, figure, rounds):
    """With a short age and a small size, it is packing or pruning at many of those moments."""
    rig, chance, worst = idle_rig, random.Random(rounds), 0
    rig.spawn(*jdks()[0].javac_loop(3000, rig.directory))
    for number in range(rounds):
        rig.start("--frequency", 500, config="history.age = 2m\nhistory.size_mb = 2")
        started = time.time()
        rig.json("status")
        # Just after the start it packs and prunes, and it writes five seconds later.
        time.sleep(
            chance.uniform(10, 12)
            if number % 50 == 0
            else chance.uniform(4.9, 5.4)
            if number % 8 == 1
            else chance.expovariate(10)
        )
        killed = time.time()
        rig.kill()
        rig.start("--frequency", 1, config="history.age = 2m") if killed - started > 7 else None
        if rig.daemon:
            assert rig.record("--since", iso(killed - 7.5), "--until", iso(killed - 7)).count > 100
            rig.kill()
        assert "damaged" not in rig.log.read_text()
        ((last,),) = stores.edit(rig, "SELECT max(last_ns + offset_ns) FROM blocks, boots WHERE kind = 'cpu'")
        worst = max(worst, killed - max(last / 1e9, started))
    assert figure("most seconds lost", worst) <= 10
    assert stores.edit(rig, "PRAGMA integrity_check") == [("ok",)]
    assert rig.start().record("--since", "2m").count and rig.json("status")["history_blocks_damaged"] == 0
    assert not list(rig.history.parent.glob("*damaged*"))


def test_gaps_are_told(rig):
    rig.spawn(build("chain.c"), 60)
    time.sleep(0.3)
    rig.stop()
    time.sleep(1)
    rig.start("--frequency", 10000)
    assert "there is a gap of 1." in rig.record("--since", "1m").comments[1]
    status = rig.json("status")
    assert status["history_gaps"] == 1 and status["history_ns"] > 1.3e9 and status["history_bytes"] > 0
    time.sleep(0.3)
    assert rig.record("--since", "0.2s").comments == []
    rig.daemon.send_signal(signal.SIGSTOP)
    time.sleep(1)
    rig.daemon.send_signal(signal.SIGCONT)
    assert "fell behind" in rig.record("--since", "0.5s", "--until", "0.3s").comments[0]


def test_reused_pid(fast_rig):
    first = fast_rig.spawn(build("chain.c"), 0.1)
    first.wait()
    pathlib.Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
    second = fast_rig.spawn(build("chain.c"), 0.1)
    assert second.wait() == 0 and second.pid == first.pid
    assert "was reused" in fast_rig.ask("top", "--pid", first.pid).stderr
    assert len({row["started_ms"] for row in fast_rig.json("top", "--by", "process")["rows"]}) == 2
    assert len(fast_rig.json("ps")["rows"]) == 2


def test_timeline(rig):
    log = rig.directory / "gc.log"
    child = rig.spawn(
        *jdks()[0].command("Allocate", 0.3, flags=["-XX:+UseSerialGC", "-Xmx256m", f"-Xlog:gc:{log}:timemillis"])
    )
    child.stdout.readline()
    for _ in range(3):
        print(file=child.stdin)
        child.stdout.readline()
    time.sleep(1.2)
    child.terminate(), child.wait()
    report = rig.json("jvm", "--pid", child.pid, "--since", "1m")
    assert [(row["event"], row.get("status")) for row in report["events"]] == [("exec", None), ("exit", 143)]
    pauses = [line for line in log.read_text().splitlines() if "Pause" in line]
    assert sum(row["count"] for row in report["collections"]) == len(pauses) > 10
    logged = sum(float(line.split()[-1][:-2]) for line in pauses)
    assert sum(row["pause_ns"] for row in report["collections"]) / 1e6 == pytest.approx(logged, rel=0.3)
    assert report["collections"][-1]["time_ns"] / 1e6 == pytest.approx(int(pauses[-1][1:14]), abs=150)
    last = report["readings"][-1]
    assert (
        0 < last["heap_used_bytes"] <= last["heap_committed_bytes"]
        and last["threads"] > 3
        and last["classes_loaded"] > 400
    )
    assert last["compilations_ns"] > 0 and "the sum of" in rig.ask("jvm", "--pid", child.pid, "--since", "1m").stdout


def test_concurrent_work_is_no_pause(rig):
    child = rig.spawn(*jdks()[0].command("Allocate", 0.5, flags=["-XX:+UseShenandoahGC", "-Xmx256m"]))
    child.stdout.readline()
    print(file=child.stdin)
    child.stdout.readline()
    stopped_ns = rig.json("jvm", "--pid", child.pid)["safepoints_ns"]
    wait_for(lambda: rig.ask("jvm", "--json", "--pid", child.pid, "--since", "1m").stdout)
    pauses = wait_for(lambda: rig.json("jvm", "--pid", child.pid, "--since", "1m")["collections"])
    assert 0 < sum(row["pause_ns"] for row in pauses) < 1.5 * stopped_ns


@pytest.mark.full
@pytest.mark.full
def test_oldest_goes_first(idle_rig):
    rig = idle_rig
    stores.simulate(rig, 20, times=6)
    size = rig.history.stat().st_size
    rig.start(config=f"history.size_mb = {size * 2 // 3 >> 20}")
    status = rig.json("status")
    assert size / 4 < status["history_bytes"] < size * 0.7 and 30e9 < status["history_ns"] < 90e9
    total = rig.json("top", "--since", "1h")["total"]
    assert total == pytest.approx(64 * status["history_ns"], rel=0.05)
    rig.reload("history.age = 10s")
    wait_for(lambda: rig.json("status")["history_ns"] < 35e9)
    wait_for(lambda: rig.json("status")["history_bytes"] < 100_000)


@pytest.mark.full
def test_long_query_costs_no_samples_and_little_memory(idle_rig, figure):
    rig = idle_rig
    stores.simulate(rig, 30, times=20)
    rig.start("--frequency", 999).spawn(build("chain.c"), 60)
    run(PROFCTL, "record", "--socket", rig.socket, "--since", "1h", "-o", rig.directory / "all")
    assert rig.json("top", "-i", rig.directory / "all", "--comm", "service")["samples"] == 600 * 64 * 49
    status = rig.json("status")
    assert status["samples_lost_ring"] == status["stacks_lost"] == 0
    if "sanitized" not in str(PROFCTL):
        assert figure("peak MB", int(status_of(rig.daemon.pid).split("VmHWM:")[1].split()[0]) / 1000) < 200


@pytest.fixture
def small_disk(idle_rig):
    idle_rig.history.parent.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=8m", "none", idle_rig.history.parent)
    yield idle_rig.history.parent
    idle_rig.stop()
    run("umount", idle_rig.history.parent)


@pytest.mark.parametrize("fault", ["full", "floor", "read-only"])
@pytest.mark.full
def test_disk_faults_heal(idle_rig, small_disk, fault):
    rig, config = idle_rig, f"history.min_free_mb = {4 if fault == 'floor' else 0}"
    rig.start("--frequency", 999, config=config).run(build("chain.c", "-DLEAF=before"), 0.1)
    if fault == "read-only":
        rig.stop()
        run("mount", "-o", "remount,ro", small_disk)
        rig.start("--frequency", 999, config=config)
    else:
        subprocess.run(
            f"head -c {'5M' if fault == 'floor' else '9M'} /dev/zero >{small_disk}/filler",
            shell=True,
            capture_output=True,
        )
    rig.run(build("chain.c", "-DLEAF=during"), 0.1)
    wait_for(lambda: rig.json("status")["history_fault"])
    assert "kept in memory only" in rig.ask("status").stdout and "kept in memory only" in rig.log.read_text()
    assert {"before", "during"} <= rig.record().names()

    run("mount", "-o", "remount,rw", small_disk)
    (small_disk / "filler").unlink(missing_ok=True)
    wait_for(lambda: not rig.json("status")["history_fault"])
    rig.kill()
    assert {"before", "during"} <= rig.start(config=config).record().names()


@pytest.mark.parametrize("offset", [0, 4096 * 2, None], ids=["header", "table", "block"])
def test_damage_is_set_aside(fast_rig, offset):
    rig = fast_rig
    rig.run(build("chain.c"), 0.2)
    rig.stop()
    if offset is None:
        stores.edit(rig, "UPDATE pieces SET data = substr(data, 1, 20) || x'55' || substr(data, 22)")
        assert "blocks of" in rig.start().ask("top").stderr and rig.json("status")["history_blocks_damaged"]
        return
    with rig.history.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 16000)
    damaged = rig.history.read_bytes()
    rig.start("--frequency", 999).run(build("chain.c", "-DLEAF=after"), 0.1)
    rig.stop()
    assert "set aside" in rig.log.read_text()
    assert damaged in [path.read_bytes() for path in rig.history.parent.glob("history.db.damaged-*")]
    assert "after" in rig.start().record().names()


@pytest.mark.full
def test_what_is_written_leaves_memory(idle_rig):
    rig = idle_rig.start("--frequency", 5000)
    target = Awkward(rig, "wander", 0.5)
    wait_for(lambda: target.work() and rig.json("status")["recent_bytes"] > 12 << 20)
    before = rig.json("top", "--since", "1h", "--limit", 0)
    wait_for(lambda: time.sleep(1) or rig.json("status")["recent_bytes"] < 8 << 20, 100)
    after = rig.json("top", "--since", "1h", "--limit", 0)
    assert (after["samples"], after["rows"]) == (before["samples"], before["rows"])


def test_newer_store_is_left_untouched(rig):
    rig.json("status")
    rig.stop()
    stores.edit(rig, "PRAGMA user_version = 2")
    before = rig.history.read_bytes()
    assert "newer release" in rig.start().json("status")["history_fault"]
    rig.run(build("chain.c"), 0.2)
    assert "leaf" in rig.record("--since", "1h").names()
    rig.stop()
    assert os.listdir(rig.history.parent) == ["history.db"] and rig.history.read_bytes() == before
