"""A frame gets its true name, or its file and offset."""

import os
import re
import shutil

import pytest
from support.health import cpu_seconds_of
from support.programs import build, run
from support.rig import wait_for

CHAIN = ["main", "outer", "middle", "leaf"]


@pytest.fixture
def stripped(rig):
    """A program with no symbols, and beside it the file `symbols` with them."""
    program = shutil.copy(build("chain.c", "-g"), rig.directory / "program")
    run("objcopy", "--only-keep-debug", program, rig.directory / "symbols")
    run("strip", "--strip-all", program)
    return program


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
def test_linkers(rig, linker, layout):
    assert rig.profile(build("chain.c", f"-fuse-ld={linker}", layout), 0.25).share_of(*CHAIN) > 0.9


@pytest.mark.parametrize(
    "flags",
    [
        "-static-pie",
        "-no-pie -Wl,-Ttext-segment=0x10000000,-z,max-page-size=0x200000",
        "-fuse-ld=lld -Wl,--no-rosegment,-z,max-page-size=0x10000",
        "-no-pie -Wl,--section-start=.text=0x800000",
    ],
)
@pytest.mark.full
def test_unusual_layouts(rig, flags):
    assert rig.profile(build("chain.c", *flags.split()), 0.25).share_of(*CHAIN) > 0.9


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
@pytest.mark.full
def test_libraries_and_probes_by_each_linker(rig, linker):
    library = build("chain.c", "-shared", "-fPIC", f"-fuse-ld={linker}")
    assert rig.profile(build("shapes.c"), "libraries", 0.25, library).share_of(*CHAIN) > 0.9
    program = build("allocate.c", "-static", f"-fuse-ld={linker}")
    assert rig.record("--kind", "alloc", "--", program, "steady", 0.3).share_of("by_malloc") > 0.5


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold", "-fcf-protection -Wl,-z,ibtplt"])
@pytest.mark.full
def test_plt_stub(rig, flags):
    profile = rig.profile(build("edges.c", *flags.split()), "plt", 0.3, frequency=5000)
    assert profile.weight(lambda sample: sample.has("main", "edge_plt", "labs@plt"))
    assert profile.share(lambda sample: sample.has("main", "edge_plt") and sample.is_complete) > 0.95


@pytest.mark.full
def test_exported_names_do_not_spread(rig):
    """All that is left of its symbols is `main`, which must not stand for the functions after it."""
    profile = rig.profile(build("chain.c", "-rdynamic", "-s"), 0.25)
    assert profile.share(lambda s: s.stack.count("main") == 1 and s.stack[0].startswith("chain+0x")) > 0.8


@pytest.mark.full
def test_files_that_are_alike_in_all_but_their_contents(rig):
    """Each has the same path, inode, size, time of modification and build id."""
    program = rig.directory / "program"
    for name in "alpha", "bravo":
        shutil.copy(build("chain.c", f"-DLEAF={name}", "-Wl,--build-id=0x0123456789abcdef"), program)
        os.utime(program, (1e9, 1e9))
        assert rig.profile(program, 0.2).share_of("middle", name) > 0.9


@pytest.mark.parametrize("place", ["chroot", "memfd", "line\nbreak", "[vdso]", "program (deleted)"])
@pytest.mark.parametrize("is_older", [False, True], ids=["after", "before"])
@pytest.mark.full
def test_program_that_its_path_does_not_name(idle_rig, place, is_older):
    """It starts after the daemon or before, so that its mappings come from events or from /proc."""
    rig, program = idle_rig, build("chain.c", "-static")
    shutil.copy(build("chain.c", "-static", "-DLEAF=impostor"), rig.directory / "program")
    shutil.copy(program, rig.directory / place)
    script = f"import os; os.write(fd := os.memfd_create('a'), open('{program}', 'rb').read()); "
    commands = {
        "chroot": ["chroot", rig.directory, "/chroot", 60],
        "memfd": ["/usr/bin/python3", "-c", script + "os.execve(fd, ['a', '60'], {})"],
    }
    if not is_older:
        rig.start()
    child = rig.spawn(*commands.get(place, [rig.directory / place, 60]))
    wait_for(lambda: cpu_seconds_of(child.pid) > 0.1)
    if is_older:
        rig.start()
    assert rig.record("--pid", child.pid, "--seconds", 0.3, "--frequency", 999).share_of(*CHAIN) > 0.9


def test_no_symbol_gives_the_start_of_the_function(rig, stripped):
    start = int(re.search(r"(\w+) t leaf", run("nm", rig.directory / "symbols"))[1], 16)
    profile = rig.profile(stripped, 0.25)
    assert profile.share(lambda sample: f"program+{start:#x}" in sample.stack and sample.is_complete) > 0.9


def test_debug_link(rig, stripped):
    run("objcopy", f"--add-gnu-debuglink={rig.directory}/symbols", stripped)
    assert rig.profile(stripped, 0.25).share_of(*CHAIN) > 0.9


def test_debug_file_of_another_build_is_ignored(rig, stripped):
    run("objcopy", f"--add-gnu-debuglink={rig.directory}/symbols", stripped)
    run("objcopy", "--only-keep-debug", build("chain.c", "-g", "-DLEAF=impostor"), rig.directory / "symbols")
    assert not {"impostor", "leaf"} & rig.profile(stripped, 0.25).names()


def test_debug_file_by_build_id_in_the_target_s_root(rig, stripped):
    digits = re.search(r"Build ID: (\w+)", run("readelf", "-n", stripped))[1]
    place = f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
    script = f"mount -t tmpfs none /usr/lib/debug && install -D {rig.directory}/symbols {place} && exec {stripped} 0.4"
    assert rig.profile("unshare", "-m", "sh", "-c", script).share_of(*CHAIN) > 0.8


def test_minidebuginfo(rig, stripped):
    run("strip", "--strip-debug", rig.directory / "symbols")
    run("xz", rig.directory / "symbols")
    run("objcopy", f"--add-section=.gnu_debugdata={rig.directory}/symbols.xz", stripped)
    assert rig.profile(stripped, 0.25).share_of(*CHAIN) > 0.9


def test_demangling(rig):
    assert rig.profile(build("mangled.cpp"), 0.25).share_of("main", "shop::Till<double>::count") > 0.9
    for flags in [], ["-Csymbol-mangling-version=v0"]:
        assert rig.profile(build("busy.rs", *flags), 0.25).share_of("busy::main", "busy::shuffle_text") > 0.9


def test_vdso(rig):
    profile = rig.profile(build("shapes.c"), "vdso", 0.5, frequency=4000)
    assert profile.share(lambda sample: sample.frames[0].module == "[vdso]") > 0.3
    assert profile.share(lambda sample: sample.has("main", "shape_vdso") and sample.is_complete) > 0.99
    assert {"time", "__vdso_time"} & profile.names()


def test_damaged_elf_file(rig):
    program = rig.directory / "damaged"
    contents = bytearray(build("chain.c").read_bytes())
    contents[0x28:0x30] = (1 << 40).to_bytes(8, "little")  # where its sections are listed
    program.write_bytes(contents)
    program.chmod(0o755)
    child = rig.spawn(program, 10)
    profile = rig.record("--seconds", 0.5, "--frequency", 500)
    assert profile.share(lambda sample: sample.is_complete and "damaged+0x" in "".join(sample.stack)) > 0.9
    assert "damaged ELF" in rig.json("ps", "--pid", child.pid)["rows"][0]["note"]
    assert rig.json("status")["files_damaged"] == 1
    assert f"{program} is a damaged ELF file" in rig.log.read_text()
