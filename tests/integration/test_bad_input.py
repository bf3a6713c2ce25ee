"""Each mistake gets a message with its cause, and the daemon goes on."""

import contextlib
import ctypes
import gzip
import os
import pathlib
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time

import pytest
from support.health import check_a_bystander
from support.java import jdks
from support.programs import PROFCTL, PROFD, build, run
from support.rig import profctl, status_of, wait_for
from support.wire import encode, varint


def attempt(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=30, **options)
    return result.returncode, result.stderr


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["top", "--pid", 4000000], 1, "no process 4000000"),
        (["top", "--seconds", 1, "--tid", 4000000], 1, "no thread 4000000"),
        (["top"], 0, "no samples"),
        (["top", "--until", "3h"], 1, "nothing from that time"),
        (["top", "--cgroup", "/etc"], 1, "not a cgroup v2 directory"),
        (["top", "--", "/no/such/program"], 1, "cannot run /no/such/program"),
        (["record", "--seconds", 600, "-o", "/no/such/file"], 1, "cannot write /no/such/file"),
        (["record", "-o", "/dev/full"], 1, "No space left"),
        (["top", "--pid", "twelve"], 2, "--pid must be a whole number"),
        (["top", "--since", "soon"], 2, "cannot read 'soon' as a time"),
        (["top", "--since", "1m", "--until", "2m"], 2, "is not before"),
        (["top", "--seconds", 1, "--frequency", 1000000], 2, "from 1 to 10000"),
        (["top", "--seconds", 1, "--since", "1m"], 2, "one or the other"),
        (["top", "--by", "colour"], 2, "--by takes function"),
        (["top", "--unit", "nonesuch"], 1, "the unit 'nonesuch' has no samples"),
        (["top", "--container", "nonesuch"], 1, "no container 'nonesuch'"),
        (["top", "--unit", " "], 2, "--unit is empty"),
        (["jvm", "--pid", 1, "--since", "1m"], 1, "no timeline of a JVM"),
        (["jvm", "--pid", 1, "--compiled", "-n", 5], 2, "--limit goes with --histogram"),
        (["top", "--colour"], 2, "--colour"),
        (["paint"], 2, "no command 'paint'"),
    ],
)
def test_wrong_request(rig, arguments, status, cause):
    result = rig.ask(*arguments)
    assert result.returncode == status and cause in result.stderr


def test_no_daemon(idle_rig):
    result = profctl("top", env={"PROFD_SOCKET": idle_rig.socket})
    assert result.returncode == 1 and f"no daemon answers at {idle_rig.socket} (start profd" in result.stderr


def test_no_privileges(rig):
    rig.directory.chmod(0o755)
    status, message = attempt(shutil.copy(PROFD, rig.directory), "--cgroup", rig.cgroup, user=65534)
    assert status == 1 and "run profd with sudo" in message


def test_no_btf(idle_rig):
    script = f"mount -t tmpfs none /sys/kernel/btf && {PROFD} --cgroup {idle_rig.cgroup} --socket {idle_rig.socket}"
    status, message = attempt("unshare", "-m", "sh", "-c", script)
    assert status == 1 and "CONFIG_DEBUG_INFO_BTF" in message


def test_second_daemon_and_stale_socket(rig):
    status, message = attempt(PROFD, "--cgroup", rig.cgroup, "--socket", rig.socket)
    assert status == 1 and "another profd" in message and rig.json("status")["pid"] == rig.daemon.pid
    rig.kill()
    assert rig.start().json("status")["pid"] == rig.daemon.pid


def test_configuration(idle_rig):
    assert idle_rig.start(config="\ufeff# rate\r\n\r\n  frequency=97  # prime\r\n").json("status")["frequency_hz"] == 97
    path = idle_rig.directory / "wrong"
    causes = {"frequency = fast": "whole number", "rate = 1": "no setting", "frequency": "name = value"}
    for line, cause in {**causes, "history.age = 30": "with its unit", "history = maybe": "on or off"}.items():
        path.write_text(f"\n{line}\n")
        status, message = attempt(PROFD, "--cgroup", idle_rig.cgroup, "--config", path)
        assert status == 1 and f"{path}:2: " in message and cause in message


def test_configuration_that_arrives_in_parts():
    script = f"(echo frequency = 7; sleep 0.2; echo rate = 1) | {PROFD} --check --config /dev/stdin"
    status, message = attempt("sh", "-c", script)
    assert status == 1 and ":2: there is no setting 'rate'" in message


def test_damaged_pprof_file(rig):
    whole = rig.profile(build("chain.c"), 0.1).path.read_bytes()
    path = rig.directory / "damaged"
    dangling = gzip.decompress(whole) + b"\x12\x07\x0a\x01\x7f\x12\x02\x01\x01"
    for contents in b"", b"main;leaf 1\n", whole[:-30], gzip.decompress(whole)[:-7], dangling:
        path.write_bytes(contents)
        result = profctl("top", "-i", path)
        assert result.returncode == 1 and f"cannot read {path}: " in result.stderr


def connect(rig):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(rig.socket))
    return client


@pytest.mark.full
def test_clients_that_misbehave(rig):
    rig.spawn(build("chain.c"), 60)
    for rubbish in b"GET / HTTP/1.0\r\n\r\n", struct.pack(">I", 3) + b"\xff\xff\xff", bytes(4):
        with connect(rig) as client:
            client.sendall(rubbish)
            assert b"use the profctl that came with this daemon" in client.recv(1000)
    with connect(rig) as deaf, connect(rig) as halting:
        deaf.sendall(b"\0\0\0\x02\x2a\x00" * 5000)
        halting.sendall(b"\0\0")
        assert rig.record("--seconds", 0.5).share_of("leaf") > 0.8
        wait_for(lambda: rig.json("status")["clients_dropped"] == 5)
    assert "stopped reading" in rig.log.read_text()


def test_killed_client_ends_its_recording(rig):
    command = [PROFCTL, "top", "--socket", rig.socket, "--seconds", "600", "--frequency", "1000"]
    before = rig.open_files().count("anon_inode:[perf_event]")
    with subprocess.Popen(command) as client:
        wait_for(lambda: rig.json("status")["recordings"] == 1)
        client.kill()
    wait_for(lambda: rig.json("status")["recordings"] == 0)
    assert rig.open_files().count("anon_inode:[perf_event]") == before


def test_full_ring_is_counted_and_keeps_the_time(fast_rig):
    fast_rig.daemon.send_signal(signal.SIGSTOP)
    fast_rig.run(build("shapes.c"), "deep", 0.3, 8000)
    fast_rig.daemon.send_signal(signal.SIGCONT)
    profile = fast_rig.record()
    assert profile.weight() / 1e9 == pytest.approx(fast_rig.cpu_seconds(), rel=0.15)
    dropped = sum(sample.count for sample in profile.samples if sample.stack[-1] == "[incomplete: stack dropped]")
    assert fast_rig.json("status")["stacks_lost"] >= dropped > 0


def test_stuck_file_stalls_nobody_else(idle_rig):
    """Opening the file waits for a permission that never comes."""
    fan_class_content, fan_mark_add, fan_open_perm = 4, 1, 0x10000
    libc = ctypes.CDLL(None)
    program = shutil.copy(build("chain.c", "-DLEAF=stuck"), idle_rig.directory)
    stuck = idle_rig.spawn(program, 60)
    guard = libc.fanotify_init(fan_class_content | 1, os.O_RDONLY)
    try:
        assert libc.fanotify_mark(guard, fan_mark_add, ctypes.c_uint64(fan_open_perm), -1, program.encode()) == 0
        rig = idle_rig.start("--frequency", 200)
        wait_for(lambda: f"process {stuck.pid} has stalled" in rig.ask("top").stderr)
        assert rig.json("status")["stalls"] == 1
        check_a_bystander(rig)
    finally:
        os.close(guard)
    wait_for(lambda: "stuck" in rig.record("--pid", stuck.pid).names())


def test_a_name_that_the_locale_lacks(tmp_path):
    parts = [{1: {1: 1, 2: 2}}, {2: {1: "\1", 2: "\1"}}, {4: {1: 1, 4: {1: 1}}, 5: {1: 1, 2: 3}}]
    texts = "", "samples", "count", "ma\ufffdn"
    (tmp_path / "profile").write_bytes(b"".join(map(encode, parts + [{6: text} for text in texts])))
    assert texts[3] in run(PROFCTL, "top", "-i", tmp_path / "profile", env={"LC_ALL": "C"}, timeout=10)


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def test_stopped_daemon(rig, monkeypatch):
    monkeypatch.setenv("PROFD_TIMEOUT", "0.2")
    with stopped(rig.daemon.pid):
        for command in ["status"], ["top", "--seconds", 600], ["diagnose"], ["jvm", "--pid", 1, "--compiled"]:
            result = rig.ask(*command)
            assert result.returncode == 1 and result.stderr.count("no sign of life for 0.2 s") == 1
    monkeypatch.setenv("PROFD_TIMEOUT", "soon")
    assert "PROFD_TIMEOUT must be a number of seconds" in rig.ask("status").stderr


@pytest.mark.full
@pytest.mark.parametrize("is_private", [False, True])
def test_daemon_stopped_during_a_recording(rig, monkeypatch, is_private):
    monkeypatch.setenv("PROFD_TIMEOUT", "1")
    child = rig.spawn(build("chain.c"), 60)
    command = [PROFCTL, "top", "--socket", f"{rig.socket}{'-absent' * is_private}", "--pid", child.pid, "--seconds", 2]
    assert attempt(*command)[0] == 0
    with subprocess.Popen(map(str, command), stderr=subprocess.PIPE, text=True) as client:
        wait_for(lambda: "SigBlk:\t0000000000004003" in status_of(client.pid))
        children = pathlib.Path(f"/proc/{client.pid}/task/{client.pid}/children").read_text()
        with stopped(int(children) if is_private else rig.daemon.pid):
            assert "no sign of life" in client.communicate(timeout=30)[1] and client.returncode == 1


@contextlib.contextmanager
def slow_daemon(path, delay, answer):
    """It runs, but takes its time over each request."""

    def serve(connection):
        with connection, contextlib.suppress(OSError):
            if connection.recv(1000):
                time.sleep(delay)
                connection.sendall(answer)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    "command, delay, answer, status, cause",
    [
        (["ps"], 1.8, b"\0\0\0\2\x22\0", 0, ""),
        (["ps"], 0, b"\0\0\0\2\x22", 1, "cannot read the daemon's answer"),
        (["jvm", "-p", 1, "--compiled"], 5, b"", 1, "has not answered within the limit of 1.6 s"),
        (["jvm", "-p", 1, "--compiled"], 0, struct.pack(">I", 300 << 20), 1, "limit of 256 MB"),
    ],
    ids=["slow query", "cut short", "endless listing", "huge listing"],
)
def test_daemon_that_runs(tmp_path, monkeypatch, command, delay, answer, status, cause):
    monkeypatch.setenv("PROFD_TIMEOUT", "0.8")
    with slow_daemon(tmp_path / "s", delay, answer):
        result = profctl(*command, "--socket", tmp_path / "s")
    assert result.returncode == status and cause in result.stderr


def test_more_compiled_methods_than_are_listed(tmp_path):
    def field(body):
        return b"\x3a" + varint(len(body)) + body

    answer = field(field(encode({1: 1, 2: "first"})) + field(encode({1: 2, 2: "vast"}) + encode({6: "x"}) * 500000))
    with slow_daemon(tmp_path / "s", 0, struct.pack(">I", len(answer)) + answer):
        result = profctl("jvm", "--pid", 1, "--compiled", "--socket", tmp_path / "s")
    assert "first 1 of 2 compilations are listed: the limit is 500000" in result.stderr
    assert result.stdout.endswith("first\n")


@pytest.mark.full
def test_stopped_jvm(rig, monkeypatch):
    child = rig.spawn(*jdks()[0].command("Allocate", 0))
    assert child.stdout.readline() == "ready\n"
    assert rig.ask("jvm", "--pid", child.pid, "--histogram").returncode == 0
    monkeypatch.setenv("PROFD_TIMEOUT", "2")
    with stopped(child.pid):
        result = rig.ask("jvm", "--pid", child.pid, "--heap-dump", rig.directory / "heap")
    assert result.returncode == 1 and "has not run for 2 s" in result.stderr and "may yet write" in result.stderr


# In a JVM's place: it takes a request to attach, and runs without ever answering, answers without end, or dumps slowly.
LISTENER = """
import os, socket, sys, time
listener = socket.create_server(f"/tmp/.java_pid{os.getpid()}", family=socket.AF_UNIX)
print(flush=True)
connection = listener.accept()[0]
os.unlink(listener.getsockname())
path = connection.recv(1000).split(b"\\0")[2]
while sys.argv[1] == "endless":
    connection.sendall(bytes(1 << 20))
with open(path, "wb", buffering=0) as dump:
    for _ in range(2000):
        dump.write(b"x" * (sys.argv[1] == "slow"))
        time.sleep(0.005)
connection.sendall(b"0\\nHeap dump file created")
"""


@pytest.mark.full
@pytest.mark.parametrize(
    "manner, status, cause", [("busy", 1, "limit of 8 s"), ("endless", 1, "limit of 256 MB"), ("slow", 0, "wrote")]
)
def test_jvm_that_runs(idle_rig, monkeypatch, manner, status, cause):
    child = idle_rig.spawn("/usr/bin/python3", "-c", LISTENER, manner, stderr=subprocess.DEVNULL)
    child.stdout.readline()
    monkeypatch.setenv("PROFD_TIMEOUT", "0.4")
    with slow_daemon(idle_rig.socket, 0, b"\0\0\0\2\x3a\0"):
        result = idle_rig.ask("jvm", "--pid", child.pid, "--heap-dump", idle_rig.directory / "heap")
    assert result.returncode == status and cause in result.stderr


@pytest.mark.parametrize(
    "arguments, limit",
    [
        (["jvm", "--pid", 1, "--baseline", "/dev/zero"], "64 MB"),
        (["serve", "--token-file", "/dev/zero"], "4 kB"),
        (["serve", "--token-file", "token", "--tls-cert", "/dev/zero", "--tls-key", "/dev/zero"], "1 MB"),
    ],
)
def test_endless_file(tmp_path, arguments, limit):
    status, message = attempt(PROFCTL, *arguments, "--socket", "absent", cwd=tmp_path)
    assert status == 1 and f"/dev/zero: it is larger than the limit of {limit}" in message


@pytest.mark.full
def test_endless_inspector(rig):
    path = rig.profile(build("chain.c", "-g"), 0.1).path
    (rig.directory / "profd-inspect").write_text("#!/bin/sh\nexec /bin/cat /dev/zero\n")
    (rig.directory / "profd-inspect").chmod(0o755)
    status, message = attempt(shutil.copy(PROFCTL, rig.directory), "annotate", "leaf", "-i", path)
    assert status == 0 and "larger than the limit of 256 MB" in message
