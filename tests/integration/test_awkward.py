"""A target that is hard to profile costs its own detail, and nobody else's."""

import contextlib
import os
import pathlib
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support.health import (
    Awkward,
    check_a_bystander,
    check_memory,
    check_the_books,
    cpu_seconds_of,
    is_sanitized,
    stopped,
)
from support.jit import UNKNOWN, Jit
from support.programs import PROFCTL, WORKLOADS, build, run
from support.rig import wait_for

LOADER = "/lib64/ld-linux-x86-64.so.2"

full = pytest.mark.full


@pytest.fixture
def rig(fast_rig):
    yield fast_rig
    check_the_books(fast_rig)


def run_unguarded(rig, path, seconds):
    """The kernel protects a program from writers, but not one that the loader maps, as it does a library."""
    shutil.copy(build("awkward.c"), path)
    target = Awkward(rig, "plain", seconds, [LOADER, path])
    rig.json("status")
    return target


@full
@pytest.mark.parametrize("change", ["truncated", "halved", "rewritten", "noise"])
@pytest.mark.parametrize("was_read", [False, True])
def test_binary_that_changes_before_its_samples_are_unwound(rig, change, was_read):
    path, other = rig.directory / "program", build("awkward.c", "-Dleaf=forged").read_bytes()
    contents = {"truncated": b"", "halved": other[:9000], "rewritten": other, "noise": os.urandom(len(other))}[change]
    target = run_unguarded(rig, path, 0.1)
    if was_read:
        rig.record("--pid", target.work().pid)
    with stopped(rig.daemon):
        target.work().child.send_signal(signal.SIGSTOP)
        path.write_bytes(contents)
    check_a_bystander(rig)
    profile = rig.record("--pid", target.pid)
    assert "forged" not in profile.names() and profile.weight() > 0.08e9 * (1 + was_read)


@full
@pytest.mark.parametrize("copy", [shutil.copyfile, shutil.copy2], ids=["written", "backdated"])
def test_binary_that_is_rewritten_before_it_is_opened(rig, copy):
    path, other = shutil.copy(build("awkward.c"), rig.directory / "program"), build("awkward.c", "-Dleaf=forged")
    with stopped(rig.daemon):
        target = Awkward(rig, "plain", 0.1, [LOADER, path]).work()
        target.child.send_signal(signal.SIGSTOP)
        time.sleep(0.05)  # files are dated by a coarse clock
        copy(other, path)
    profile = rig.record("--pid", target.pid)
    assert "forged" not in profile.names() and profile.share_of("[incomplete: file rewritten]") > 0.8


@full
def test_binary_that_changes_while_it_is_read(rig):
    whole = build("awkward.c").read_bytes()
    for cut in range(64, len(whole), len(whole) // 40):
        target = run_unguarded(rig, path := rig.directory / str(cut), 0.01)
        with stopped(rig.daemon):
            target.work().child.send_signal(signal.SIGSTOP)
        with path.open("r+b", buffering=0) as file:
            for _ in range(100):
                file.truncate(cut)
                os.pwrite(file.fileno(), whole, 0)
    check_a_bystander(rig)


def link_to_a_secret(jit, secret):
    jit.map.symlink_to(secret)


def link_through_proc(jit, secret):
    jit.map.symlink_to(f"/proc/{jit.rig.daemon.pid}/root{secret}")


def link_upwards(jit, secret):
    jit.map.symlink_to(f"{'../' * 20}{secret}")


@pytest.mark.parametrize(
    "make",
    [
        link_to_a_secret,
        pytest.param(link_through_proc, marks=full),
        pytest.param(link_upwards, marks=full),
        pytest.param(lambda jit, secret: os.mkfifo(jit.map), id="pipe"),
        pytest.param(lambda jit, secret: jit.map.mkdir(), marks=full, id="directory"),
        pytest.param(lambda jit, secret: jit.map.symlink_to("/dev/zero"), marks=full, id="device"),
        pytest.param(lambda jit, secret: jit.map.symlink_to(jit.map.name), marks=full, id="circle"),
    ],
)
def test_perf_map_that_is_something_else(rig, make):
    """The secret is in the daemon's /tmp, which the target does not have."""
    jit, secret = Jit(rig), rig.directory / "secret"
    secret.write_text(jit.line("the secret"))
    make(jit, secret)
    assert jit.name() == UNKNOWN and not [link for link in rig.open_files() if "secret" in link or "perf-" in link]
    check_a_bystander(rig)


@full
@pytest.mark.parametrize("filling", ["holes", "lines"])
def test_huge_perf_map(rig, figure, filling):
    jit = Jit(rig)
    with jit.map.open("w") as file:
        if filling == "holes":
            file.truncate(1 << 40)
        for start in range(0, 3000000 if filling == "lines" else 0, 100000):
            file.write("".join(f"{(start + i) * 64:x} 40 function\n" for i in range(100000)))
    print("\n" * 11, file=jit.child.stdin)
    for _ in range(8):
        jit.child.stdout.readline()
    check_a_bystander(rig)
    check_memory(rig, figure, 150)
    assert figure("CPU", cpu_seconds_of(rig.daemon.pid)) < 3 or is_sanitized(rig)


@contextlib.contextmanager
def file_system(rig):
    """Yields its directory, and its server, which answers until it is stopped."""
    directory = rig.directory / "remote"
    directory.mkdir()
    command = ["/usr/bin/python3", WORKLOADS / "one_file_system.py", directory, build("awkward.c")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            yield directory, server
        finally:
            server.kill()
            run("umount", "--lazy", "--no-canonicalize", directory)


@full
def test_file_system_that_stops_answering(idle_rig):
    """Each process that runs from it holds a worker."""
    rig = idle_rig
    with file_system(rig) as (directory, server):
        targets = [Awkward(rig, "plain", 0.01, [directory / str(i)]).work() for i in range(80)]
        server.send_signal(signal.SIGSTOP)
        rig.start("--frequency", 999)
        for target in targets:
            target.work()
        check_a_bystander(rig)
        assert f"process {targets[0].pid} has stalled" in rig.ask("top", "--pid", targets[0].pid).stderr
        server.send_signal(signal.SIGCONT)
        wait_for(lambda: "stalled" not in rig.ask("top").stderr)
        assert rig.record("--pid", targets[-1].work().pid).share_of("main", "leaf") > 0.5
    check_the_books(rig)


@full
def test_file_system_that_is_slow(rig):
    """No one read takes long, but together they take minutes."""
    with file_system(rig) as (directory, server):
        target = Awkward(rig, "itself", 300, [directory / "program"])
        server.send_signal(signal.SIGUSR1)
        target.work()
        assert f"process {target.pid} has stalled" in rig.ask("top").stderr
        check_a_bystander(rig)


@full
def test_daemon_ends_while_a_client_waits_for_a_file_system(idle_rig):
    with file_system(idle_rig) as (directory, server):
        target = Awkward(idle_rig, "plain", 0, [directory / "program"])
        server.send_signal(signal.SIGSTOP)
        rig = idle_rig.start("--frequency", 999)
        with subprocess.Popen([PROFCTL, "threads", "--socket", rig.socket, "--pid", str(target.pid)]) as client:
            try:
                tasks = pathlib.Path(f"/proc/{rig.daemon.pid}/task")
                wait_for(lambda: "request_wait_answer" in run("sh", "-c", f"cat {tasks}/*/wchan; true"))
                check_a_bystander(rig)
                rig.stop()
                assert client.wait(30) == 1
            finally:
                client.kill()
    assert "leaf" in rig.start().record().names()


@pytest.mark.parametrize("mode", ["noise", pytest.param("loop", marks=full), pytest.param("nowhere", marks=full)])
def test_stack_of_rubbish(rig, mode):
    target = Awkward(rig, mode, 0.1 if mode == "nowhere" else 0.4)
    target.begin()
    check_a_bystander(rig)
    assert rig.ask("threads", "--pid", target.pid).returncode == 0
    target.finish()
    spinning = [sample for sample in rig.record("--pid", target.pid).samples if "spin_on" in sample.stack]
    assert sum(sample.count for sample in spinning) > 30
    assert sum(sample.count for sample in spinning if sample.is_complete or "main" in sample.stack) <= 1


@full
@pytest.mark.parametrize(
    "mode, amount",
    [
        ("forks", 10000),
        ("threads", 100000),
        ("crowd", 5000),
        ("rising", 100000),
        ("falling", 200000),
        ("heirs", 100000),
    ],
)
def test_storm(idle_rig, figure, mode, amount):
    rig = idle_rig.start("--frequency", 999, config="wall.units = stormy.service")
    target = Awkward(rig, mode, amount, below="stormy.service")
    target.begin()
    check_a_bystander(rig, 1)
    target.finish()
    check_a_bystander(rig)
    check_memory(rig, figure, 80)
    assert figure("CPU", cpu_seconds_of(rig.daemon.pid)) < 2 + rig.cpu_seconds() / 2 or is_sanitized(rig)
    check_the_books(rig)


def test_more_files_than_the_daemon_has_descriptors(rig):
    resource.prlimit(rig.daemon.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    targets = [Awkward(rig, "files", 2000).work() for _ in range(3)]
    check_a_bystander(rig)
    assert rig.record("--pid", targets[0].pid).share(lambda s: s.is_complete and "main" in s.stack) > 0.9


@full
def test_many_files_with_long_paths(rig, figure):
    resource.prlimit(rig.daemon.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    (deep := rig.directory.joinpath(*["d" * 250] * 15)).mkdir(parents=True)
    target = Awkward(rig, "paths", 40000, cwd=deep).work()
    check_a_bystander(rig)
    assert rig.record("--pid", target.pid).share(lambda s: s.is_complete and "main" in s.stack) > 0.9
    check_memory(rig, figure, 100)


@full
def test_half_a_million_functions(rig, figure):
    source, n_functions = rig.directory / "many.s", 500000
    function = ".type f{0},@function\nf{0}: .cfi_startproc\nmov $300,%eax\n1: dec %eax\njnz 1b\nret\n.cfi_endproc\n"
    source.write_text(
        "".join((function + ".size f{0},.-f{0}\n").format(i) for i in range(n_functions))
        + ".globl main\n.type main,@function\nmain: .cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\n"
        + "mov $20,%ebx\n2:\n"
        + "".join(f"call f{i}\n" for i in range(n_functions))
        + "dec %ebx\njnz 2b\npop %rbx\nxor %eax,%eax\nret\n.cfi_endproc\n.size main,.-main\n"
    )
    run("gcc", "-Wl,-z,noexecstack", "-o", rig.directory / "many", source)
    child = rig.spawn(rig.directory / "many")
    check_a_bystander(rig)
    child.wait()
    profile = rig.record("--pid", child.pid)
    assert profile.share(lambda s: s.is_complete and s.stack[1:2] == ["main"] and s.stack[0][1:].isdigit()) > 0.7
    assert len(profile.names()) > 300
    check_memory(rig, figure, 100)
