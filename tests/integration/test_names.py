"""A frame gets its true name, or its file and offset."""

import re
import shutil

import pytest
from support.programs import build, run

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
