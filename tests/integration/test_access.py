"""What each user may see and do."""

import contextlib
import json
import os
import pathlib
import resource
import shutil
import subprocess
import time

import pytest
from support.java import classes, jdks
from support.programs import PROFCTL, build
from support.rig import wait_for
from support.wire import Connection

ALICE, BOB, READER, READERS = 60001, 60002, 60003, 60004
QUERY, RECORDING, PROCESSES, JVM, THREADS = 1, 2, 4, 6, 7
KINDS = ["cpu", "alloc", "live", "faults", "wall", "lock", "process", "jvm"]


@pytest.fixture
def rig(idle_rig):
    """Its daemon has a group `profd`, whether the machine has or not."""
    directory = idle_rig.directory
    directory.chmod(0o755)
    (directory / "group").write_text(f"profd:x:{READERS}:\n")
    shutil.copy(PROFCTL, directory)
    shutil.copy(build("chain.c"), directory / "public")
    shutil.copy(build("chain.c", "-DLEAF=secret_leaf"), directory / "secret")
    shutil.copytree(classes(), directory / "classes")
    idle_rig.sandbox = ["unshare", "-m", "sh", "-c", f'mount --bind {directory}/group /etc/group && exec "$@"', "-"]
    return idle_rig.start("--frequency", 500, before=idle_rig.sandbox)


def become(user):
    return ["setpriv", "--reuid", user, "--regid", user, "--groups", READERS if user == READER else user]


def ask(rig, user, command, *arguments):
    words = [*become(user), rig.directory / "profctl", command, "--socket", rig.socket, *arguments]
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=60, preexec_fn=rig.enter)


def pids(rig, user, *arguments):
    rows = json.loads(ask(rig, user, "ps", "--json", *arguments).stdout)["rows"]
    return {row["pid"] for row in rows if row["comm"] in ("public", "secret", "python3") and row["samples"] > 20}


@contextlib.contextmanager
def connection(rig, user):
    os.setegid(user)
    os.seteuid(user)
    try:
        own = Connection(rig.socket)
    finally:
        os.seteuid(0)
        os.setegid(0)
    with own:
        yield own


def test_each_sees_their_own_now_and_in_history(rig):
    alice, bob = (rig.spawn(*become(user), rig.directory / "public", 0.3) for user in (ALICE, BOB))
    root = rig.spawn(rig.directory / "public", 0.3)
    [child.wait() for child in (alice, bob, root)]
    for _ in "from memory", "from disk":
        assert (pids(rig, ALICE), pids(rig, BOB)) == ({alice.pid}, {bob.pid})
        assert pids(rig, READER) == {alice.pid, bob.pid, root.pid}
        rig.stop()
        rig.start(before=rig.sandbox)
    assert (rig.history.stat().st_mode & 0o777, rig.history.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_what_the_kernel_would_hide_is_hidden(rig):
    secret = rig.directory / "secret"
    for name, mode in ("setuid", 0o4755), ("setgid", 0o2755), ("unreadable", 0o711):
        (rig.directory / name).mkdir()
        os.chown(copy := shutil.copy(secret, rig.directory / name), BOB, BOB)
        os.chmod(copy, mode)
    hiding = "import ctypes; prctl = ctypes.CDLL(None).prctl; prctl(4, 0); prctl(15, b'secret'); sum(range(10**7 * 2))"
    commands = [
        [*become(ALICE), "env", rig.directory / name / "secret", 0.2] for name in ("setuid", "setgid", "unreadable")
    ]
    commands += [[*become(ALICE), "--inh-caps=+net_raw", "--ambient-caps=+net_raw", secret, 0.2]]
    commands += [[*become(ALICE), "/usr/bin/python3", "-c", hiding], ["setpriv", "--ruid", ALICE, secret, 0.2]]
    for command in commands:
        rig.run(*command)
    assert len(pids(rig, READER)) == len(commands)
    for user in ALICE, BOB:
        assert "secret" not in ask(rig, user, "ps").stdout + ask(rig, user, "record", "--format", "folded").stdout
    result = ask(rig, ALICE, "record", "--format", "folded", "--", rig.directory / "setuid/secret", 0.2)
    assert result.returncode == 0 and "secret" not in result.stdout


def test_owner_of_a_user_namespace_sees_into_it(rig):
    child = rig.spawn(*become(ALICE), "unshare", "--map-root-user", rig.directory / "public", 0.3)
    child.wait()
    assert (pids(rig, ALICE), pids(rig, BOB)) == ({child.pid}, set())


@pytest.mark.parametrize("spy, victim", [(ALICE, BOB), (BOB, ALICE)])
def test_no_request_tells_of_another_user(rig, spy, victim):
    """Each answer is the one for a process that does not exist."""
    place = f"secret.service/docker-{'5ec2e7' * 10}abcd.scope"
    native = rig.spawn(*become(victim), rig.directory / "secret", 60, below=place)
    java = rig.spawn(
        *become(victim), jdks()[0].java, "-cp", rig.directory / "classes", "Shapes", "exceptions", 60, below=place
    )
    wait_for(lambda: "Shapes.exceptions" in ask(rig, victim, "top", "--kind", "alloc").stdout)
    assert "secret_leaf" in ask(rig, victim, "top", "--container", "5ec").stdout
    cgroup = (rig.cgroup / place).stat().st_ino

    def answers(selection, pid=None):
        with connection(rig, spy) as own:
            for kind in KINDS:
                yield own.answer({QUERY: {1: selection, 2: kind}})
                yield own.answer({QUERY: {1: selection, 2: kind, 3: 1}})
                for extra in {}, {4: 100, 5: 1}:
                    yield own.answer({RECORDING: {1: selection, 2: kind, 3: 20_000_000, **extra}})
            yield own.answer({PROCESSES: {1: selection}})
            if pid:
                yield own.answer({JVM: {1: pid, 2: 1}})
                yield own.answer({THREADS: {1: pid}})
                yield own.answer({RECORDING: {2: "alloc", 3: 20_000_000}}, [os.pidfd_open(pid)])

    def shape(answer, number):
        return answer.replace(str(number).encode(), b"N")[2:] if answer[0] >> 3 == 1 else answer[0]

    thread = max(map(int, os.listdir(f"/proc/{java.pid}/task")))
    for field, number in (1, native.pid), (1, java.pid), (1, thread), (2, thread):
        absent = 4000000
        assert [shape(a, number).split(b"(")[0] if a[0] >> 3 == 1 else a[0] for a in answers({field: number})] == [
            shape(a, absent).split(b"(")[0] if a[0] >> 3 == 1 else a[0] for a in answers({field: absent})
        ]
    selections = [{}, {3: "secret"}, {4: cgroup}, {5: "*"}, {6: "*"}, {6: "5"}]
    everything = [a for selection in selections for a in answers(selection)]
    everything += [a for child in (native, java) for a in answers({1: child.pid}, child.pid)]
    assert [
        a for a in everything if any(word in a for word in (b"secret", b"java", b"Shapes", b"5ec2e7", b"HotSpot"))
    ] == []
    assert not rig.has_breakpoints(native.pid)


def test_readers_may_not_touch(rig):
    native = rig.spawn(rig.directory / "public", 60)
    java = rig.spawn(*jdks()[0].command("Shapes", "exceptions", 60))
    wait_for(lambda: "Shapes.exceptions" in ask(rig, READER, "top", "--kind", "alloc", "--pid", java.pid).stdout)
    assert "leaf" in ask(rig, READER, "top", "--pid", native.pid, "--seconds", 0.3, "--frequency", 500).stdout
    assert ask(rig, READER, "jvm", "--pid", java.pid, "--since", "1m").returncode == 0
    for arguments in (
        ["top", "--kind", "alloc", "--pid", native.pid],
        ["top", "--kind", "live", "--pid", java.pid],
        ["jvm", "--pid", java.pid],
    ):
        assert "not probe it or read its memory" in ask(rig, READER, *arguments).stderr
    assert ask(rig, READER, "jvm", "--pid", java.pid, "--histogram").returncode == 1


def test_users_probe_their_own(rig):
    program = shutil.copy(build("allocate.c"), rig.directory)
    assert "by_malloc" in ask(rig, ALICE, "top", "--kind", "alloc", "--", program, "steady", 0.3).stdout
    java = rig.spawn(*become(ALICE), jdks()[0].java, "-cp", rig.directory / "classes", "Shapes", "chain", 60)
    stale = pathlib.Path(f"/tmp/.java_pid{java.pid}")
    stale.unlink(missing_ok=True)
    stale.touch()
    wait_for(lambda: "is in its way" in ask(rig, ALICE, "jvm", "--pid", java.pid, "--histogram").stderr)
    stale.unlink()
    result = ask(rig, ALICE, "jvm", "--pid", java.pid, "--histogram")
    assert "java.lang.String" in result.stdout, result.stderr


def test_users_see_their_own_waits(rig):
    own, other = (rig.spawn(*become(user), "sleep", 60) for user in (ALICE, BOB))
    wait_for(lambda: "nanosleep" in ask(rig, ALICE, "threads", "--pid", own.pid).stdout)
    assert ask(rig, ALICE, "threads", "--pid", other.pid).returncode == 1
    report = json.loads(ask(rig, ALICE, "top", "--json", "--kind", "wall", "--by", "process", "--seconds", 0.3).stdout)
    assert [row["pid"] for row in report["rows"] if row["name"] == "sleep"] == [own.pid]
    with connection(rig, ALICE) as first:
        first.request({RECORDING: {4: 1900}})
        assert first.response() == b"\x12\x00"
        assert "2000 Hz in all" in ask(rig, ALICE, "top", "--kind", "wall", "--seconds", 0.1).stderr


def test_limits_leave_room_for_others(rig):
    rig.spawn(rig.directory / "secret", 60)
    assert "2000 Hz in all" in ask(rig, ALICE, "top", "--seconds", 1, "--frequency", 2001).stderr
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connection(rig, ALICE)) for _ in range(16)]
        assert "16 connections" in ask(rig, ALICE, "status").stderr
        before = rig.json("status")["samples_unwanted"]
        for own in connections[:4]:
            own.request({RECORDING: {4: 500}})
            assert own.response() == b"\x12\x00"
        assert b"4 recordings" in connections[4].answer({RECORDING: {}})
        assert ask(rig, BOB, "top", "--seconds", 0.5, "--frequency", 2000).returncode == 0
        # Their timers copy nothing of what is not theirs.
        assert rig.json("status")["samples_unwanted"] == before
    time.sleep(0.2)
    assert ask(rig, ALICE, "top", "--seconds", 0.1).returncode == 0


@pytest.mark.parametrize(
    "fields, limit",
    [
        ({RECORDING: {3: 86401 * 10**9}}, b"86400 s at most"),
        ({RECORDING: {4: 10001}}, b"10000 Hz at most"),
        ({QUERY: {1: {1: "\1" * 1025}}}, b"1024 processes at most"),
        ({QUERY: {1: {3: "a" * 65536}}}, b"64 kB at most"),
    ],
    ids=["seconds", "frequency", "processes", "bytes"],
)
def test_request_past_a_limit(idle_rig, fields, limit):
    with Connection(idle_rig.start().socket) as own:
        assert limit in own.answer(fields)


def test_profctl_shows_the_limit_of_a_request(idle_rig):
    result = idle_rig.start().ask(
        "top", *(word for option in ("--unit", "--container") for word in (option, "a" * 130000))
    )
    assert result.returncode == 1 and "64 kB at most" in result.stderr


@pytest.mark.full
def test_limits_that_hold_for_root(idle_rig):
    rig, usual = idle_rig.start(), resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (usual[1], usual[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, usual)
        connections = [stack.enter_context(Connection(rig.socket)) for _ in range(1024)]
        assert "the limit is 1024" in rig.ask("status").stderr
        for own in connections[:32]:
            own.request({RECORDING: {4: 10}})
            assert own.response() == b"\x12\x00"
        assert b"the limit is 32 at once" in connections[32].answer({RECORDING: {4: 10}})
    wait_for(lambda: rig.ask("top", "--seconds", 0.1, "--frequency", 10).returncode == 0)
