"""Processes come, change and go, and the daemon sees only those that it may."""

import contextlib
import os
import pathlib
import re
import shutil
import subprocess
import time

import pytest
from support.health import Awkward, check_a_bystander, check_memory, check_the_books
from support.programs import PROFCTL, PROFD, build, run
from support.rig import read_profile, wait_for

CHAIN = ["main", "outer", "middle", "leaf"]


def test_started_before_the_daemon_and_deleted(idle_rig):
    program = shutil.copy(build("chain.c"), idle_rig.directory)
    child = idle_rig.spawn(program, 30)
    os.unlink(program)
    shutil.copy(build("chain.c", "-DLEAF=impostor"), program)
    assert idle_rig.start().record("--pid", child.pid, "--seconds", 0.5).share_of(*CHAIN) > 0.9


def test_first_thread_ended_before_the_daemon(idle_rig):
    child = idle_rig.spawn(build("shapes.c"), "orphan", 30)
    wait_for(lambda: "zombie" in open(f"/proc/{child.pid}/status").read())
    assert idle_rig.start().record("--pid", child.pid, "--seconds", 0.5).share_of("run_thread", "leaf") > 0.9


def test_exec(rig):
    profile = rig.profile(build("shapes.c"), "exec", 0.3, build("chain.c"))
    assert profile.share_of("main", "shape_exec", "leaf") == pytest.approx(0.5, abs=0.1)
    assert profile.share_of(*CHAIN) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("edge", ["thread", "vfork"])
@pytest.mark.full
def test_exec_by_a_task_that_shares_its_memory(rig, edge):
    profile = rig.profile(build("edges.c"), edge, 0.3, build("chain.c"))
    before = profile.share(lambda sample: sample.has("become_the_program", "leaf") and sample.is_complete)
    assert before == pytest.approx(0.5, abs=0.1) and profile.share_of(*CHAIN) == pytest.approx(0.5, abs=0.1)


def test_forked_child_outlives_its_parent(fast_rig):
    fast_rig.run(build("shapes.c"), "fork", 0.4)
    assert fast_rig.record().share_of("main", "shape_fork", "body", "leaf") > 0.9


def test_libraries_that_take_each_other_s_place(rig):
    names = ["alpha", "bravo", "delta"]
    libraries = [str(build("chain.c", "-shared", "-fPIC", f"-DLEAF={name}")) for name in names]
    profile = rig.profile(build("shapes.c"), "libraries", 0.02, ":".join(libraries * 15))
    for name in names:
        assert profile.share_of("shape_libraries", "main", "outer", "middle", name) == pytest.approx(1 / 3, abs=0.06)


def test_program_rewritten_in_place(rig):
    for name in "alpha", "bravo":
        program = shutil.copy(build("chain.c", f"-DLEAF={name}", "-Wl,--build-id=none"), rig.directory)
        assert rig.profile(program, 0.2).share_of("middle", name) > 0.9


def test_short_lives(rig, figure):
    """Every fifth program exists only in a mount namespace that ends with it, and all of those at one path."""
    template = build("chain.c", "-DLEAF=leaf_XX", "-Wl,--build-id=none").read_bytes()
    (rig.directory / "private").mkdir()
    lines = []
    for i in range(50):
        program = rig.directory / f"short{i:02}"
        program.write_bytes(template.replace(b"leaf_XX", b"leaf_%02d" % i))
        program.chmod(0o755)
        hidden = f"mount -t tmpfs none private && cp {program} private/a && cd private && ln -s a {program.name}"
        lines.append(f"{program} 0.02" if i % 5 else f"unshare -m sh -c '{hidden} && exec ./{program.name} 0.02'")
    rig.run("sh", "-ec", "\n".join(lines * 10), cwd=rig.directory)

    def is_short(sample):
        return sample.labels["comm"].startswith("short")

    def is_in_own_leaf(sample):
        return sample.has("main", "outer", "middle", "leaf_" + sample.labels["comm"][5:])

    def is_right(sample):
        """Some of the time goes to exec, the loader and exit."""
        is_named = not any("+0x" in name or name.startswith("[unknown") for name in sample.stack)
        is_in_a_leaf = any(name.startswith("leaf_") for name in sample.stack)
        return sample.is_complete and (is_in_own_leaf(sample) if is_in_a_leaf else is_named)

    profile = rig.record()
    assert profile.count > 300 and profile.share(is_in_own_leaf, among=is_short) > 0.85
    assert figure("right", profile.share(is_right, among=is_short)) >= 0.95


def test_lets_go_of_a_mount(fast_rig):
    mount = fast_rig.directory / "mount"
    mount.mkdir()
    run("mount", "-t", "tmpfs", "none", mount)
    try:
        fast_rig.run(shutil.copy(build("chain.c"), mount), 0.2)
        wait_for(lambda: not any(str(mount) in link for link in fast_rig.open_files()), seconds=0.5)
    finally:
        run("umount", "--lazy", mount)
    assert fast_rig.record().share_of(*CHAIN) > 0.8


@pytest.fixture(params=["btrfs", "overlay"])
def twins(request, idle_rig):
    """Two directories whose files have the same device in `maps` and the same inode numbers, but not in `stat`."""
    top, image = idle_rig.directory / "top", idle_rig.directory / "image"
    if request.param not in pathlib.Path("/proc/filesystems").read_text():
        pytest.skip(f"this kernel has no {request.param}")
    top.mkdir()
    with contextlib.ExitStack() as mounts:

        def mount(*arguments):
            run("mount", *arguments)
            mounts.callback(run, "umount", "--lazy", arguments[-1])

        if request.param == "btrfs":
            run("truncate", "-s", "128M", image)
            run("mkfs.btrfs", "-q", image)
            mount("-o", "loop", image, top)
        for name in "alpha", "bravo":
            if request.param == "btrfs":
                run("btrfs", "subvolume", "create", home := top / name)
            else:
                (layer := idle_rig.directory / name).mkdir()
                mount("-t", "tmpfs", "none", layer)
                (home := layer / name).mkdir()
            shutil.copy(build("chain.c", f"-DLEAF={name}", "-Wl,--build-id=none"), home)
            os.utime(home / "chain", (1e9, 1e9))
        if request.param == "overlay":
            layers = f"{idle_rig.directory}/alpha:{idle_rig.directory}/bravo"
            mount("-t", "overlay", "-o", f"lowerdir={layers},xino=off", "none", top)
        yield {name: top / name / "chain" for name in ("alpha", "bravo")}


@pytest.mark.full
@pytest.mark.parametrize("is_older", [False, True], ids=["after", "before"])
def test_file_systems_with_a_device_for_each_part(idle_rig, twins, is_older):
    alpha, bravo = (program.stat() for program in twins.values())
    assert alpha.st_ino == bravo.st_ino and alpha.st_dev != bravo.st_dev
    rig = idle_rig if is_older else idle_rig.start()
    children = {name: rig.spawn(program, 60) for name, program in twins.items()}
    if is_older:
        rig.start()
    for name, child in children.items():
        assert rig.record("--pid", child.pid, "--seconds", 0.3, "--frequency", 999).share_of("middle", name) > 0.9


def bpf_symbols():
    return set(re.findall(r"bpf_prog_[0-9a-f]{16}_\w+", pathlib.Path("/proc/kallsyms").read_text()))


def test_bpf_programs_that_take_each_other_s_place(fast_rig):
    for name in "alpha", "bravo":
        child = fast_rig.spawn(build("kernel_work.c"), "bpf", 0.2, name)
        assert child.stdout.readline() == "done\n"
        profile = fast_rig.record("--pid", child.pid)
        (symbol,) = {each for each in profile.names() if each.endswith(("_alpha", "_bravo"))}
        assert symbol.endswith(name) and symbol in bpf_symbols() and profile.share_of(symbol) > 0.7
        child.communicate()


def test_workers_of_io_uring_are_counted(fast_rig):
    if fast_rig.spawn(build("kernel_work.c"), "workers", 0.4).wait() == 77:
        pytest.skip("io_uring is switched off")
    profile = fast_rig.record()
    assert profile.share(lambda sample: sample.labels["thread"].startswith("iou-wrk") and sample.is_complete) > 0.8
    assert profile.weight() / 1e9 == pytest.approx(fast_rig.cpu_seconds(), rel=0.15)


@pytest.mark.full
def test_storm_of_forks_from_many_parents(idle_rig, figure):
    """Some of its time is spent in the daemon's own BPF programs, which have functions and BTF."""
    rig = idle_rig.start("--frequency", 999)
    parents = [Awkward(rig, "forks", 15000) for _ in range(8)]
    for parent in parents:
        parent.begin()
    check_a_bystander(rig)
    for parent in parents:
        parent.finish()
    check_a_bystander(rig)
    check_memory(rig, figure, 80)
    functions = {name.split("_", 3)[3] for name in rig.record("--since", "10m").names() & bpf_symbols()}
    assert "on_fork" in functions and any(not name.startswith("on_") for name in functions)
    assert check_the_books(rig)["samples_lost_ring"] == 0
    # One that is sampled after its exit has been reported stays for a minute.
    wait_for(lambda: time.sleep(1) or rig.json("status")["processes"] == 0, 90)


@pytest.fixture
def outsider():
    with subprocess.Popen([build("chain.c", "-DLEAF=outside"), "60"]) as child:
        yield child
        child.kill()


def test_confined_to_a_cgroup(fast_rig, outsider):
    fast_rig.spawn(build("chain.c"), 30, below="some/where")
    profile = fast_rig.record("--seconds", 0.5)
    assert profile.share_of(*CHAIN) > 0.9 and "outside" not in profile.names()
    assert not any(str(outsider.args[0]) in link for link in fast_rig.open_files())
    result = fast_rig.ask("top", "--pid", outsider.pid)
    assert result.returncode == 1 and "outside what the daemon was confined to" in result.stderr


def test_confined_to_a_process_and_its_descendants(idle_rig, outsider):
    shell = idle_rig.spawn("sh", "-c", f"{build('chain.c')} 30 & read line; {build('chain.c', '-DLEAF=later')} 30")
    time.sleep(0.1)
    idle_rig.start(scope=["--pid", shell.pid])
    print(file=shell.stdin)
    names = idle_rig.record("--seconds", 0.5, "--frequency", 500).names()
    assert {"leaf", "later"} <= names and "outside" not in names


def test_confined_to_its_pid_namespace(idle_rig, outsider):
    socket, path = idle_rig.socket, idle_rig.directory / "profile"
    script = f"""
        {build("chain.c")} 30 &
        {PROFD} --socket {socket} --config /dev/null &
        until {PROFCTL} status --socket {socket}; do sleep 0.05; done
        {PROFCTL} record --socket {socket} --seconds 0.5 --frequency 500 -o {path}"""
    idle_rig.run("unshare", "-pf", "--mount-proc", "sh", "-c", script)
    profile = read_profile(path)
    assert "outside" not in profile.names()
    assert {sample.labels["pid"] for sample in profile.samples if "leaf" in sample.stack} == {2}
