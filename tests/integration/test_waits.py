"""Wall time, locks, thread dumps and deadlocks."""
import json
import re
import time

import pytest

from support import stores
from support.gateway import Gateway
from support.health import is_sanitized, status_number
from support.java import jdks
from support.programs import build, run

SYNC = "java.util.concurrent.locks.ReentrantLock$NonfairSync"
each_jdk = pytest.mark.parametrize("jdk", jdks(), ids=repr)


def start(rig, mode, number=0, jdk=None, flags=(), before=(), program=None, **options):
    command = jdk.command("Waits", mode, number, flags=flags) if jdk else [program or build("waits.c"), mode, number]
    child = rig.spawn(*before, *command, cwd=rig.directory, **options)
    assert "ready\n" in child.stdout
    return child


def record_work(rig, child, kind="wall"):
    """Returns the profile, and what the child then prints."""
    with rig.recording("--kind", kind, "--pid", child.pid, "--frequency", 1000) as recording:
        print(file=child.stdin)
        line = child.stdout.readline()
    return recording.profile, line


def threads_of(report):
    return {each["name"]: {**each, "stack": group["stack"]} for group in report["groups"] for each in group["threads"]}


def cycles_of(report):
    return sorted(sorted((each["name"], each["lock"]["holder"]) for each in cycle) for cycle in report["deadlocks"])


@pytest.mark.parametrize("jdk", [None, pytest.param(jdks()[0], marks=pytest.mark.full)], ids=["C", "Java"])
def test_split(rig, figure, jdk):
    profile, line = record_work(rig, start(rig, "split", 11 if jdk else 8, jdk))
    truth, prefix = [float(word) for word in line.split()], "Waits." if jdk else ""
    parts = [
        [each for each in profile.samples if each.has(prefix + name)]
        for name in ("computing", "sleeping", "reading", "locking")
    ]
    assert figure("samples", sum(sample.count for part in parts for sample in part)) >= 5000
    weights = [sum(sample.weight for sample in part) / 1e9 for part in parts]
    assert figure("worst error", max(abs(ours - true) for ours, true in zip(weights, truth)) / sum(truth)) < 0.03
    for part, weight, state in zip(parts, weights, ("running", "sleeping", "sleeping", "lock")):
        assert sum(each.weight for each in part if each.labels["state"] == state) / 1e9 > 0.75 * weight, state
    assert figure("complete", profile.share(lambda sample: sample.is_complete)) > 0.99


@pytest.mark.full
def test_short_waits_weigh_what_they_last(rig, figure):
    profile, _ = record_work(rig, start(rig, "lengths", 5))
    short = profile.weight(lambda sample: sample.has("short_wait") or sample.has("other_short_wait"))
    assert figure("samples", profile.count) >= 5000
    assert figure("short over long", short / profile.weight(lambda each: each.has("long_wait"))) == pytest.approx(
        1, abs=0.1
    )
    assert profile.weight() / 1e9 == pytest.approx(profile.duration, rel=0.001)
    for sample in profile.samples:
        if not sample.is_complete:
            assert sample.stack[-1] == "[incomplete: woke while read]" and "main" not in sample.stack
        assert sample.has("short_wait") == sample.has("first_caller", "short_wait")
        assert sample.has("other_short_wait") == sample.has("second_caller", "other_short_wait")


def test_states(idle_rig):
    rig = idle_rig.start()
    child = start(rig, "states")
    profile = rig.record("--kind", "wall", "--pid", child.pid, "--seconds", 2, "--frequency", 200)

    def share(thread, *states):
        return profile.share(lambda each: each.labels["state"] in states, lambda each: each.labels["thread"] == thread)

    for thread in "read socket", "epoll socket", "poll socket":
        assert share(thread, "network") == 1
    assert share("poll pipe", "sleeping") == share("rwlock", "lock") == share("flock", "lock") == 1
    assert share("compute", "running", "runnable") == 1 and share("sync", "disk") > 0.1
    # Each began before the window, and none ends.
    for row in rig.json("top", "-i", profile.path, "--by", "thread")["rows"]:
        assert row["self"] / 1e9 == pytest.approx(profile.duration, rel=0.001)
    threads = threads_of(rig.json("threads", "--pid", child.pid))
    assert threads["rwlock"]["lock"] == {"class": "pthread_rwlock_t", "holder": "waits", "holder_tid": child.pid}
    assert threads["flock"]["lock"] == {"class": "file lock", "holder": None, "holder_tid": None}
    assert threads["compute"]["cpu_percent"] > 20 and "computing" in str(threads["compute"]["stack"])
    assert threads["poll pipe"]["cpu_percent"] == 0


@pytest.mark.full
def test_epoll_that_watches_very_many(rig):
    """A file stays watched under each number that it has had, so this takes few descriptors."""
    script = """if True:
        import os, select, socket
        epoll, files = select.epoll(), [end for _ in range(300) for end in socket.socketpair()]
        for file in files:
            for number in range(620, 1020):
                epoll.register(os.dup2(file.fileno(), number), select.EPOLLIN)
        print("ready", flush=True)
        epoll.poll()"""
    child = rig.spawn("/usr/bin/python3", "-c", script)
    assert child.stdout.readline() == "ready\n"
    rig.json("status")
    before_kb = status_number(rig.daemon.pid, "VmHWM")
    profile = rig.record("--kind", "wall", "--pid", child.pid, "--seconds", 1)
    assert profile.share(lambda sample: sample.labels["state"] == "network") > 0.9
    # Its list has 20 MB.
    assert status_number(rig.daemon.pid, "VmHWM") - before_kb < 8 << 10 or is_sanitized(rig)


def test_threads_that_share_a_cpu_are_runnable_in_turn(rig):
    pids = [rig.spawn("taskset", "-c", 0, build("chain.c"), 30).pid for _ in range(2)]
    with rig.recording("--kind", "wall", "--pid", f"{pids[0]},{pids[1]}", "--frequency", 200) as recording:
        before = rig.cpu_seconds()
        time.sleep(3)
        running = (rig.cpu_seconds() - before) / (2 * 3)
    profile = recording.profile
    assert profile.share(lambda sample: sample.labels["state"] == "runnable") == pytest.approx(1 - running, abs=0.1)
    assert profile.share_of("leaf") > 0.95


def test_a_command_and_its_children(rig):
    rows = rig.json("top", "--kind", "wall", "--by", "process", "--", "sh", "-c", "sleep 0.5; true")["rows"]
    assert {row["name"]: row["self"] / 1e9 for row in rows[:2]} == pytest.approx({"sh": 0.5, "sleep": 0.5}, abs=0.1)


def test_who_blocks_whom(rig):
    child = start(rig, "split", 2)
    profile, line = record_work(rig, child, "lock")
    assert profile.weight() / 1e9 == pytest.approx(float(line.split()[3]), rel=0.25)
    assert profile.share_of("locking") > 0.99
    row = rig.json("top", "-i", profile.path, "--by", "holder")["rows"][0]
    assert (row["name"], row["class"], row["waiter"][0]["name"]) == ("holder", "pthread_mutex_t", "waits")
    assert row["self_percent"] > 90 and row["holder_doing"][0]["name"].startswith("sleeping in usleep < holding")
    assert "sleeping in usleep < holding" in rig.ask("top", "-i", profile.path, "--by", "holder").stdout


@pytest.mark.full
def test_holder_that_has_let_go_is_not_described(rig, figure):
    child = start(rig, "turns", 6)
    profile = rig.record("--kind", "lock", "--pid", child.pid, "--seconds", 2, "--frequency", 500)

    def share_in(*names):
        return profile.share(lambda sample: any(name in sample.labels.get("holder_doing", "") for name in names))

    assert figure("right", share_in("with_the_lock")) > 0.2
    assert figure("wrong", share_in("without_the_lock", "lock in ")) < 0.02


JVMS = [(jdk, []) for jdk in jdks()] + [
    pytest.param(jdk, flags.split(), marks=pytest.mark.full)
    for jdk in jdks()
    for flags, versions in [
        ("-XX:+UseG1GC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers", range(8, 26)),
        ("-XX:+UseParallelGC -Xmx8g", range(8, 26)),
        ("-XX:+UseZGC", range(17, 26)),
        ("-XX:+UseZGC -XX:+ZGenerational", [21]),
        ("-XX:+UseCompactObjectHeaders", [25]),
    ]
    if jdk.version in versions
]


@pytest.mark.parametrize("jdk, flags", JVMS, ids=str)
def test_java_locks(rig, jdk, flags):
    child = start(rig, "blocked", jdk=jdk, flags=flags, before=["unshare", "--pid", "--fork"])
    profile = rig.record("--kind", "lock", "--comm", "java", "--seconds", 0.5)
    found = {(each.labels["waiter"], each.labels["class"], each.labels["holder"]) for each in profile.samples}
    assert found == {
        ("waits for the monitor", "Waits$Ledger", "the holder of the monitor ☃"),
        ("waits for the lock", SYNC, "the holder of the lock ☃"),
    }
    assert profile.weight() / 1e9 == pytest.approx(2 * profile.duration, rel=0.1)
    for sample in profile.samples:
        assert sample.is_complete and sample.has("Waits.with")
        assert sample.labels["holder_doing"].startswith("sleeping in java.lang.Thread.sleep < Waits.dawdle")
    assert child.poll() is None


@each_jdk
def test_java_deadlocks_older_than_the_daemon(idle_rig, jdk):
    child = start(idle_rig, "deadlock", jdk=jdk)
    report = idle_rig.start().json("threads", "--pid", child.pid)
    text = run(jdk.home / "bin/jcmd", child.pid, "Thread.print")
    theirs = [re.findall(r'"(.*)":\n.*\n +which is held by "(.*)"', part) for part in text.split("Found one Java")[1:]]
    assert len(theirs) == 3 and cycles_of(report) == sorted(map(sorted, theirs))
    assert all("Waits.with" in str(member["stack"]) for cycle in report["deadlocks"] for member in cycle)
    assert f"both left ({threads_of(report)['both left']['tid']}) waits for {SYNC}, held by both right" in (
        idle_rig.ask("threads", "--pid", child.pid).stdout
    )


@pytest.mark.parametrize("kind, flags", [(0, ()), (1, ()), (2, ()), (0, ("-static", "-s"))])
def test_native_deadlock(idle_rig, kind, flags):
    child = start(idle_rig, "deadlock", kind, program=build("waits.c", *flags))
    report = idle_rig.json("threads", "--pid", child.pid)
    assert cycles_of(report) == [[("left", "right"), ("right", "left")]]
    assert threads_of(report)["bystander"]["lock"]["holder"] == "left"


def test_what_is_no_deadlock(rig):
    timed = rig.json("threads", "--pid", start(rig, "deadlock", 3).pid)
    assert timed["deadlocks"] == [] and threads_of(timed)["left"]["lock"]["holder"] == "right"
    musl = rig.json(
        "threads", "--pid", start(rig, "deadlock", program=build("waits.c", "-static", compiler="musl-gcc")).pid
    )
    assert threads_of(musl)["left"]["lock"] == {"class": "pthread_mutex_t", "holder": None, "holder_tid": None}
    idle = start(rig, "idle", 20)
    assert [len(group["threads"]) for group in rig.json("threads", "--pid", idle.pid)["groups"]] == [1, 20]
    assert rig.record("--kind", "lock", "--pid", idle.pid, "--seconds", 0.3).count == 0


@pytest.mark.parametrize("seconds", [3, pytest.param(600, marks=pytest.mark.full)])
def test_contention_is_no_deadlock(rig, figure, seconds):
    children = [start(rig, "contention", 16), start(rig, "contention", 16, jdks()[-1], ["-Xmx32m"])]
    end, n_waits, n_dumps = time.monotonic() + seconds, 0, 0
    while time.monotonic() < end:
        report = rig.json("threads", "--pid", children[(n_dumps := n_dumps + 1) % 2].pid)
        n_waits += json.dumps(report).count('"holder": "rival"')
        assert report["deadlocks"] == []
    assert figure("waits with a holder", n_waits) > figure("dumps", n_dumps)


@pytest.mark.full
def test_kept_for_chosen_units(idle_rig):
    rig = idle_rig.start(config="wall.units = shop")
    kept, other = start(rig, "deadlock", below="shop.service"), start(rig, "idle", 1, below="other.service")
    time.sleep(2)
    since = time.time()
    window = [time.strftime("%FT%T", time.gmtime(moment)) + "Z" for moment in (since + 1, since + 2)]
    window = ["--since", window[0], "--until", window[1]]
    time.sleep(7)

    def seconds(kind):
        return rig.record("--kind", kind, "--unit", "shop", *window).weight() / 1e9

    assert (seconds("wall"), seconds("lock")) == (4, 3)
    began = time.monotonic()
    assert rig.record("--kind", "lock", "--pid", kept.pid).count > 10 and time.monotonic() - began < 5
    assert "wall.units" in rig.ask("top", "--kind", "wall", "--pid", other.pid, "--since", "1m").stderr
    with Gateway(rig) as gateway:
        first, second = (gateway.profile("mutex?unit=shop").weight() for _ in range(2))
        assert 20e9 < first < second < gateway.profile("block?unit=shop").weight()
    rig.kill()
    rig.start()
    assert (seconds("wall"), seconds("lock")) == (4, 3)


@pytest.mark.full
def test_an_unchanged_wait_is_stored_once(idle_rig):
    def size_after(seconds):
        idle_rig.start(config="wall.units = shop")
        time.sleep(seconds)
        idle_rig.stop()
        ((size,),) = stores.edit(
            idle_rig, "SELECT length(data) FROM blocks, pieces WHERE kind = 'wall' AND pieces.id >> 16 = blocks.id"
        )
        idle_rig.history.unlink()
        return size

    start(idle_rig, "idle", 1000, below="shop.service")
    assert size_after(7) < size_after(0.5) + 200


def test_bad_calls(rig):
    assert rig.ask("threads").returncode == 2
    assert "there is no process 4000000" in rig.ask("threads", "--pid", 4000000).stderr
    assert "outside" in rig.ask("threads", "--pid", rig.daemon.pid).stderr
